"""`connect` and `doctor` as an operator uses them, with the test as the browser."""

import re
from decimal import Decimal

import pytest
import typer
from typer.testing import CliRunner

from agent.cli import app, session
from agent.credentials import KEY_FILE
from agent.cycle.run import run_cycle
from agent.services import pauses, shops
from agent.store.tables import PauseCause, credentials
from connectors.errors import InputError, PauseShop
from connectors.marketplaces.transport import Transport
from tests.agent.world import ANA, SHOP, Inline
from tests.connectors.marketplaces.fakes import FAKES, give_consent
from tests.connectors.marketplaces.fakes.server import APP_KEY, APP_SECRET, CALLBACK
from tests.connectors.marketplaces.fakes.shop import Sale

every_marketplace = pytest.mark.parametrize("marketplace", FAKES)


@pytest.fixture
def cli(rig, monkeypatch):
    monkeypatch.setattr(session, "open_agent", lambda config: rig.agent)
    monkeypatch.setattr(Transport, "_pause", lambda *_: None)
    echo, prompt, shown = typer.echo, typer.prompt, []

    def invoke(line, *answers, browser=give_consent, code=0):
        def ask(text, **options):
            if text.startswith("Paste"):
                return browser(re.search(r"http\S+", shown[-1])[0])
            return prompt(text, **options)

        monkeypatch.setattr(typer, "echo", lambda text="", **more: shown.append(text) or echo(text, **more))
        monkeypatch.setattr(typer, "prompt", ask)
        result = CliRunner().invoke(
            app, line.split(), "".join(f"{a}\n" for a in answers), catch_exceptions=False
        )
        assert result.exit_code == code, result.output
        return result.output

    return invoke


@pytest.fixture
def connect(rig, cli):
    def first_time(*more, options="", shop=SHOP, secret=APP_SECRET, **browser):
        line = f"connect {shop} --api-url {rig.fake.url} {options}"
        return cli(line, rig.fake.name, APP_KEY, secret, CALLBACK, *more, **browser)

    return first_time


@every_marketplace
def test_connect_creates_the_shop_and_doctor_finds_it_well(rig, cli, connect):
    rig.shop.add_order(Sale(*rig.shop.variants.values(), 1, Decimal(100)))

    said, report = connect(), cli("doctor")

    shop = rig.agent.shop(SHOP)
    assert (shop.marketplace, shop.currency, shop.zone.key) == (rig.fake.name, "THB", "Asia/Bangkok")
    assert not [secret for secret in [APP_SECRET, *rig.fake.issued] if secret in said + report]
    assert re.findall(r"^  (\w+) +(\w+)", report, re.MULTILINE) == [
        ("ok", subject) for subject in ("consent", "orders", "listings", "promotions", "traffic")
    ]
    assert rig.shop.price_writes == []


@every_marketplace
def test_doctor_names_each_missing_permission_and_the_cycle_goes_on_without_them(rig, cli):
    rig.connect()
    rig.shop.add_order(Sale(*rig.shop.variants.values(), 1, Decimal(100)))
    rig.fake.denied |= {"traffic", "fees", "vouchers"}

    report = cli(f"doctor {SHOP}")

    assert set(re.findall(r"^  off +(\w+)", report, re.MULTILINE)) == rig.fake.denied
    assert run_cycle(rig.agent, SHOP, Inline()) is None


def test_doctor_points_out_codes_and_discounts_that_need_attention(rig, cli):
    rig.connect()
    for code in ("MUG", ""):
        rig.shop.add_variant(code, 100)
    ending = rig.shop.add_variant("SALE", 200, discount=rig.shop.standing_discount(120))
    ending.discount.end = rig.shop.now + 86_400
    shops.create_shop(rig.agent, "by-file", ANA)

    report = cli("doctor")

    for expected in ("never repriced: MUG", "known by ID: id:", "ends within 14 days: SALE", "Works by file"):
        assert expected in report


def test_a_lapsed_consent_fails_doctor_pauses_the_shop_and_is_cured_by_connect(rig, cli):
    rig.connect()
    rig.shop.clock.advance(days=31)
    assert "pricepilot connect shop" in cli("doctor", code=1)
    assert "pricepilot connect shop" in run_cycle(rig.agent, SHOP, Inline())

    assert "Partner key" not in cli(f"connect {SHOP} --callback {CALLBACK}")

    with rig.agent.reading(SHOP) as (db, shop):
        assert PauseCause.MARKETPLACE not in pauses.shop_pauses(db, shop)
    assert run_cycle(rig.agent, SHOP, Inline()) is None


@pytest.mark.parametrize(
    ("browser", "cause"),
    [
        (lambda url: CALLBACK, "no code"),
        (lambda url: "http://[oops", "no code"),
        (lambda url: give_consent(url).replace("state=", "state=x"), "another attempt"),
        (lambda url: give_consent(url).replace("shop_id", "main_account_id"), "main account"),
        (lambda url: give_consent(url).replace("code=", "code=0"), "invalid_code"),
    ],
)
def test_a_wrong_address_is_explained_and_stores_nothing(rig, connect, browser, cause):
    with pytest.raises((InputError, PauseShop), match=cause):
        connect(browser=browser)

    assert rig.agent.shops() == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--timezone Mars/Olympus", "time zone"),
        ("--currency baht", "currency code"),
        ("--currency MYR", "a shop in MYR"),
        ("--api-url http://127.0.0.1:port", "not an address"),
        ("--api-url ftp://127.0.0.1", "https://HOST"),
    ],
)
def test_a_wrong_option_is_explained_and_stores_nothing(rig, connect, options, cause):
    with pytest.raises(InputError, match=cause):
        connect(options=options)

    assert rig.rows(credentials) == []


def test_a_shop_is_never_tied_to_another_sellers_account_or_marketplace(rig, cli):
    rig.connect()
    rig.fake.seller_id += 1

    with pytest.raises(InputError, match="is shop 7654321"):
        rig.connect()
    with pytest.raises(InputError, match="is a shopee shop"):
        cli(f"connect {SHOP} --marketplace lazada")


@pytest.mark.parametrize("loss", ["key", "disconnect"])
def test_nor_is_it_once_its_tokens_are_gone(rig, cli, loss):
    rig.connect()
    (rig.config.data_dir / KEY_FILE).unlink() if loss == "key" else cli(f"disconnect {SHOP}")
    rig.fake.seller_id += 1

    with pytest.raises(InputError, match="is shop 7654321"):
        rig.connect()


def test_one_marketplace_shop_is_never_run_under_two_names(rig):
    rig.connect()

    with pytest.raises(InputError, match="connected already, as shop"):
        rig.connect("twin")

    assert [shop.id for shop in rig.agent.shops()] == [SHOP]


@pytest.mark.parametrize("marketplace", ["tiktok"])
def test_the_operator_chooses_among_several_shops(rig, connect):
    rig.fake.other_shops.append({"id": "2", "name": "Mugs Malaysia", "region": "MY"})

    said = connect("7", "2")

    assert "1. Mugs Malaysia (MY, shop 2)" in said
    assert rig.connector().listings()
