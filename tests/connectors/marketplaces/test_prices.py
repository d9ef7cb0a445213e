import json
from copy import deepcopy
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from connectors.errors import NotPermitted, TryLater
from connectors.marketplaces.shopee.catalogue import _number
from connectors.marketplaces.transport import ATTEMPTS
from connectors.records import Promotion, PromotionKind, WriteOutcome
from tests.connectors.marketplaces.fakes import FakeTikTok, connector_of, consented_account, serving
from tests.connectors.marketplaces.fakes.server import Fault
from tests.connectors.marketplaces.fakes.shop import DAY, Discount

ACCEPTED, LOCKED, REFUSED, UNKNOWN = WriteOutcome


def write(connector, **prices):
    return [
        result.outcome
        for result in connector.write_prices({sku: Decimal(price) for sku, price in prices.items()})
    ]


@pytest.fixture
def plain(shop):
    return shop.add_variant("PLAIN", 100)


@pytest.fixture
def discounted(shop):
    return shop.add_variant("SALE", 200, discount=shop.standing_discount(120))


@pytest.mark.parametrize("variations", [1, 2])
def test_a_write_changes_the_price_that_buyers_pay_and_no_other_field(
    shop, plain, discounted, connector, variations
):
    if variations > 1:
        shop.add_variant("PLAIN-L", 110, plain, variation="L")
        shop.add_variant("SALE-L", 210, discounted, variation="L", discount=shop.standing_discount(130))
    expected = deepcopy(shop.variants)
    expected[plain.id].list_price, expected[discounted.id].discount.price = 105, 126

    assert write(connector, PLAIN="105.0000", SALE=126) == [ACCEPTED, ACCEPTED]
    assert list(map(asdict, shop.variants.values())) == list(map(asdict, expected.values()))


def test_a_discounted_listing_shows_both_prices_and_when_the_discount_ends(discounted, connector):
    (listing,) = connector.listings()

    assert (listing.price, listing.list_price, listing.locked) == (120, 200, False)
    assert listing.discount_ends_at == datetime.fromtimestamp(discounted.discount.end, UTC)


def test_the_list_price_is_never_raised_to_make_room_for_a_discount(shop, discounted, connector):
    assert write(connector, SALE=200) == [REFUSED]
    assert shop.price_writes == []


def test_once_a_discount_has_lapsed_the_list_price_is_written(shop, discounted, connector):
    connector.listings()
    discounted.discount.end = shop.now - 60
    connector.listings(["SALE"])

    assert write(connector, SALE=190) == [ACCEPTED]
    assert discounted.list_price == connector.listings(["SALE"])[0].price == 190


@pytest.mark.parametrize("event", ["discount lapses", "discount starts", "person reprices"])
def test_a_price_decided_on_a_reading_that_no_longer_holds_is_not_written(shop, discounted, connector, event):
    running = discounted.discount
    discounted.discount = running if event == "discount lapses" else None
    connector.listings()
    if event == "person reprices":
        discounted.list_price = Decimal(260)
    else:
        discounted.discount = running if event == "discount starts" else None

    assert write(connector, SALE=126) + write(connector, SALE=126) == [UNKNOWN, UNKNOWN]
    assert shop.price_writes == []


def test_shopee_counts_an_unavailable_variation_as_withdrawn(shop, plain):
    shop.add_variant("PLAIN", 450, plain, variation="old", on_sale=False)
    with serving("shopee", shop) as (_, connector):
        assert [(each.price, each.locked) for each in connector.listings()] == [(100, False)]


@pytest.mark.parametrize("on_discount", [False, True])
def test_one_locked_variation_fails_alone(shop, connector, on_discount):
    first = None
    for code in "ABCDE":
        discount = shop.standing_discount(100) if on_discount else None
        first = shop.add_variant(
            code,
            200 if on_discount else 100,
            first,
            variation=code,
            discount=discount,
            hidden_lock=code == "B",
        )

    assert write(connector, **dict.fromkeys("ABCDE", 104)) == [ACCEPTED, LOCKED, ACCEPTED, ACCEPTED, ACCEPTED]
    assert [listing.price for listing in connector.listings()] == [104, 100, 104, 104, 104]


@pytest.mark.parametrize("fault", [Fault.LOST_ANSWER, Fault.STALLED, Fault.BROKEN, Fault.BUSY])
def test_a_write_that_may_have_been_applied_is_not_repeated(plain, fake, connector, fault, monkeypatch):
    connector.listings()
    if fault is Fault.STALLED:
        monkeypatch.setattr("connectors.marketplaces.transport._TIMEOUT", httpx.Timeout(0.3))
    fake.fail(fake.price_write, fault)

    assert write(connector, PLAIN=105) == [UNKNOWN]
    assert fake.count(fake.price_write) == 1
    assert connector.listings(["PLAIN"])[0].price == (
        105 if fault in (Fault.LOST_ANSWER, Fault.STALLED) else 100
    )


def test_a_write_that_surely_did_nothing_is_repeated(shop, plain, fake, connector):
    fake.fail(fake.price_write, Fault.THROTTLED)
    fake.fail(fake.price_write, Fault.EXPIRED_TOKEN)

    assert write(connector, PLAIN=105) == [ACCEPTED]
    assert shop.price_writes == [("PLAIN", 105)]


def test_an_outage_raises_before_the_first_write_and_reports_each_sku_after_it(shop, fake, connector):
    prices = {shop.add_variant(f"S{index}", 100).code: 105 for index in range(22)}
    fake.fail(fake.price_write, Fault.THROTTLED, times=ATTEMPTS)
    with pytest.raises(TryLater):
        write(connector, **prices)
    assert shop.price_writes == []

    fake.fail(fake.price_write, Fault.THROTTLED, times=ATTEMPTS, after=1)
    outcomes, written = write(connector, **prices), len(shop.price_writes)
    assert 0 < written < 22
    assert outcomes == [ACCEPTED] * written + [UNKNOWN] * (22 - written)


@pytest.mark.parametrize("name", ["shopee", "tiktok"])
def test_without_the_discount_permission_list_prices_are_still_written(shop, plain, discounted, name):
    with serving(name, shop) as (fake, connector):
        fake.denied.add("discounts")

        assert write(connector, SALE=125, PLAIN=105) == [REFUSED, ACCEPTED]


def test_writes_stop_once_the_marketplace_has_gone_silent(shop):
    prices = {shop.add_variant(f"S{index}", 100).code: 105 for index in range(6)}
    with serving("shopee", shop) as (fake, connector):
        fake.fail(fake.price_write, Fault.BROKEN, times=6)

        assert write(connector, **prices) == [UNKNOWN] * 6
        assert fake.count(fake.price_write) == 3


@given(st.decimals(min_value="0.01", max_value=10**12, places=2))
def test_shopee_is_sent_the_exact_digits_of_a_price(price):
    assert Decimal(json.dumps(_number(price))) == price


def test_a_code_on_two_variations_is_never_written(shop, plain, connector):
    shop.add_variant("PLAIN", 450)

    assert [(listing.sku, listing.locked) for listing in connector.listings()] == [("PLAIN", True)]
    assert connector.shared_skus == ["PLAIN"]
    assert write(connector, PLAIN=105) == [REFUSED]
    assert shop.price_writes == []


def test_a_withdrawn_listing_has_no_stock_and_yields_its_code_to_one_on_sale(shop, plain, connector):
    shop.add_variant("PLAIN", 450, on_sale=False)
    shop.add_variant("OLD", 70, on_sale=False)

    assert [(listing.sku, listing.price, listing.stock) for listing in connector.listings()] == [
        ("PLAIN", 100, 40),
        ("OLD", 70, 0),
    ]
    assert write(connector, PLAIN=105) == [ACCEPTED]
    assert plain.list_price == 105


def test_a_variation_without_a_code_can_be_priced(shop, connector):
    first = shop.add_variant("", 100, variation="S")
    second = shop.add_variant(" ", 110, first, variation="L")
    skus = [listing.sku for listing in connector.listings()]

    assert write(connector, **{skus[1]: 115}) == [ACCEPTED]
    assert (first.list_price, second.list_price) == (100, 115)


@pytest.mark.parametrize("deleted", [False, True])
def test_a_code_moved_to_another_listing_is_followed(shop, plain, discounted, connector, deleted):
    connector.listings()
    plain.code, plain.deleted = "RENAMED", deleted
    heir = shop.add_variant("PLAIN", 100)

    assert write(connector, PLAIN=105) == [ACCEPTED]
    assert (plain.list_price, heir.list_price) == (100, 105)


@pytest.mark.parametrize("name", ["lazada", "tiktok"])
def test_a_catalogue_past_the_search_cap_is_read_whole(shop, name, monkeypatch):
    monkeypatch.setattr(f"connectors.marketplaces.{name}.catalogue._DEEPEST_ROW", 40)
    codes = {shop.add_variant(f"S{index}", 100).code for index in range(110)}
    with serving(name, shop) as (fake, connector):
        fake.product_cap = 40

        assert {listing.sku for listing in connector.listings()} == codes


def test_shopee_skips_only_the_variation_that_would_break_the_price_ratio(shop, plain):
    shop.add_variant("CASE", 490, plain, variation="case")
    shop.add_variant("PAIR", 190, plain, variation="pair")
    with serving("shopee", shop) as (_, connector):
        assert write(connector, CASE=510, PAIR=195) == [REFUSED, ACCEPTED]
        assert (connector.rules.price_step, connector.rules.max_variation_ratio) == (1, 5)


def test_shopee_bundles_lock_the_list_price_but_not_the_discount(shop, plain, discounted):
    soon = shop.clock() + timedelta(1)
    shop.promotions.append(
        Promotion("b", PromotionKind.BUNDLE, soon, soon + timedelta(7), frozenset({"PLAIN", "SALE"}))
    )
    with serving("shopee", shop) as (_, connector):
        assert [listing.locked for listing in connector.listings()] == [True, False]
        assert write(connector, PLAIN=105, SALE=125) == [LOCKED, ACCEPTED]


@pytest.mark.parametrize(("starts_in", "lasts", "field"), [(None, None, "special"), (DAY, 7 * DAY, "list")])
def test_lazada_keeps_an_endless_or_scheduled_special_price(shop, plain, starts_in, lasts, field):
    start = starts_in and shop.now + starts_in
    plain.discount = Discount(Decimal(80), start, lasts and start + lasts)
    with serving("lazada", shop) as (_, connector):
        assert write(connector, PLAIN="95.50") == [ACCEPTED]

    prices = (100, Decimal("95.5")) if field == "special" else (Decimal("95.5"), 80)
    assert (plain.list_price, plain.discount.price) == prices
    assert (plain.discount.start, plain.discount.end) == (start, lasts and start + lasts)


def test_tiktok_cross_border_shops_use_the_sale_price(shop, plain):
    with FakeTikTok(shop) as fake:
        fake.cross_border = True
        connector = connector_of("tiktok", consented_account(fake), shop.clock)

        assert write(connector, PLAIN=105) == [ACCEPTED]
        assert connector.listings()[0].price == plain.list_price == 105
        connector.close()


@pytest.mark.parametrize(
    ("traits", "terms", "variations", "outcome"),
    [
        ({"activity_type": "DIRECT_DISCOUNT"}, {"discount": "10"}, 1, LOCKED),
        ({"activity_commands": ["IMMUTABLE"]}, {"activity_price": {"amount": "90"}}, 1, LOCKED),
        ({}, {"activity_price": {"amount": "90"}}, 2, LOCKED),
        ({}, {"activity_price": {"amount": "90"}}, 1, ACCEPTED),
    ],
)
def test_tiktok_writes_a_product_wide_discount_only_where_it_moves_one_price(
    shop, plain, traits, terms, variations, outcome
):
    if variations > 1:
        shop.add_variant("PLAIN-L", 100, plain, variation="L")
    products = [
        {"id": str(plain.product), "skus": [], "quantity_limit": -1, "quantity_per_user": -1, **terms}
    ]
    activity = {
        "id": "5",
        "activity_type": "FIXED_PRICE",
        "status": "ONGOING",
        "end_time": 0,
        "products": products,
    }
    with serving("tiktok", shop) as (fake, connector):
        fake.extra_activities.append(activity | traits)

        assert write(connector, PLAIN=92) == [outcome]
        (listing,) = connector.listings(["PLAIN"])

    assert (listing.price, listing.locked) == ((92, False) if outcome is ACCEPTED else (90, True))
    assert listing.list_price == 100


def test_tiktok_shows_no_price_that_an_unseen_discount_could_make_wrong(shop, discounted):
    with serving("tiktok", shop) as (fake, connector), pytest.raises(NotPermitted):
        fake.denied.add("bundles")
        connector.listings()
