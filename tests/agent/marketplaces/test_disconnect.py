import re
import threading
from datetime import timedelta
from decimal import Decimal

import polars as pl
import pytest
from sqlalchemy import insert
from typer.testing import CliRunner

from agent.cli import app, session
from agent.cycle.run import run_cycle
from agent.cycle.writing import write_due
from agent.daemon import Daemon
from agent.services import exports, history, imports, intents
from agent.store import tables
from agent.store.database import jsonable
from connectors.errors import InputError
from tests.agent.world import ANA, SHOP, Inline, upload
from tests.connectors.marketplaces.fakes.server import Fault
from tests.connectors.marketplaces.fakes.shop import DAY, Sale


@pytest.fixture
def mug(rig, monkeypatch):
    """In a shop that has synced a month of orders."""
    monkeypatch.setattr(session, "open_agent", lambda config: rig.agent)
    monkeypatch.setattr("agent.cycle.fitting.score_and_update", lambda *_: None)
    (mug,) = rig.shop.variants.values()
    for day in range(30):
        rig.shop.add_order(Sale(mug, 1, Decimal(100)), age=day * DAY + 60)
    rig.connect()
    imports.import_file(rig.agent, SHOP, upload(pl.DataFrame({"sku": ["MUG"], "cost": [40]})), ANA)
    cycle(rig)
    return mug


def cycle(rig):
    assert run_cycle(rig.agent, SHOP, Inline()) is None


def nudge(rig):
    with rig.agent.changing(SHOP) as (db, shop):
        ends = shop.now + timedelta(3)
        plan = {"starts": shop.today, "ends": ends.date(), "approved_at": shop.now, "drawn_block": shop.today}
        terms = {"shop": SHOP, "seed": 1, "skus": ["MUG"], "smallest": 0.03, "largest": 0.05, "preview": {}}
        plan_id = db.scalar(insert(tables.plans).returning(tables.plans.c.id), plan | terms)
        write_id = intents.add(db, shop, tables.Purpose.NUDGE, {"MUG": Decimal(104)}, ANA, ends)["MUG"]
        drawn = {"sku": "MUG", "price": Decimal(104), "perturbation": 0.04, "ends_at": ends}
        db.execute(
            insert(tables.assignments), drawn | {"shop": SHOP, "plan_id": plan_id, "write_id": write_id}
        )
    write_due(rig.agent, SHOP)


def disconnect(*options):
    done = CliRunner().invoke(app, ["disconnect", SHOP, *options], catch_exceptions=False)
    return done.exit_code, done.output


def exported(rig):
    return exports.export_prices(rig.agent, SHOP, ANA).prices.select("sku", "price").rows()


def test_nudges_end_tokens_go_and_the_history_stays_for_files_or_a_new_connection(rig, mug):
    nudge(rig)
    assert mug.list_price == 104

    assert disconnect()[0] == 0
    assert (mug.list_price, rig.rows(tables.credentials)) == (100, [])
    rig.fake.calls.clear()
    cycle(rig)
    assert (rig.fake.count(), rig.agent.shop(SHOP).by_api, exported(rig)) == (0, False, [])
    with rig.agent.reading(SHOP) as (db, shop):
        assert history.closed_day(db, shop) == shop.today - timedelta(1)
        assert history.load_history(db, shop).panel["units"].sum() == 30
    with pytest.raises(InputError, match="not connected"):
        disconnect()

    rig.shop.clock.advance(days=5)
    rig.shop.add_order(Sale(mug, 1, Decimal(100)), age=3 * DAY)
    rig.connect()
    cycle(rig)
    with rig.agent.reading(SHOP) as (db, shop):
        assert (shop.by_api, history.load_history(db, shop).lines.height) == (True, 31)


@pytest.mark.parametrize("obstacle", ["lock", "lapsed consent", "unconfirmed"])
def test_a_nudge_that_cannot_be_ended_keeps_the_tokens_or_else_waits_for_export(rig, mug, obstacle):
    if obstacle == "unconfirmed":
        rig.fake.fail("get_item_base_info", Fault.BROKEN, times=1000, after=2)
    nudge(rig)
    mug.hidden_lock = obstacle == "lock"
    if obstacle == "lapsed consent":
        rig.fake.access_tokens.clear()
        rig.fake.refresh_tokens.clear()

    code, said = disconnect()
    assert (code, len(rig.rows(tables.credentials)), mug.list_price) == (1, 1, 104)
    assert re.search(r"^MUG +104 +100 ", said, re.MULTILINE)

    assert disconnect("--force")[0] == 0
    assert (rig.rows(tables.credentials), exported(rig)) == ([], [("MUG", 100)])


def test_a_nudged_list_price_under_a_new_discount_is_not_forgotten(rig, mug):
    nudge(rig)
    mug.discount = rig.shop.standing_discount(80)

    code, said = disconnect()

    assert code == 1
    assert re.search(r"^MUG +104 +100 ", said, re.MULTILINE)


def test_a_cycle_that_began_with_the_tokens_does_not_leave_the_shop_connected(rig, mug, monkeypatch):
    syncing = threading.Event()

    def once_the_tokens_are_gone(rules):
        syncing.set()
        while rig.rows(tables.credentials) and not daemon.agent.stopping.wait(0.02):
            pass
        return jsonable(rules)

    monkeypatch.setattr("agent.cycle.syncing.jsonable", once_the_tokens_are_gone)
    daemon = Daemon(rig.another_process(), Inline())
    daemon.agent.clock = lambda: rig.shop.clock() + timedelta(hours=2)  # so that a cycle is due
    daemon.start()
    rig.callback(daemon.stop)
    assert syncing.wait(60)

    assert disconnect()[0] == 0
    daemon.stop()
    shop = rig.agent.shop(SHOP)
    assert (shop.by_api, shop.state.cycle_error, rig.rows(tables.pauses)) == (False, None, [])
