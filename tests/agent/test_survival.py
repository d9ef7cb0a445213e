"""Whatever goes wrong around it, the daemon recovers or stops clearly, and loses nothing."""

from collections import Counter
from datetime import timedelta

import pytest
from sqlalchemy import event, update

from agent.config import DaemonSettings
from agent.cycle.run import run_cycle
from agent.daemon import Daemon
from agent.services import history
from agent.store import tables
from benchmarks.fleet.kills import kills
from connectors.simulated import order_lines
from tests.agent.world import SCENARIO, SHOP, Inline, World
from tests.servers import postgres_running, until


def assert_nothing_is_lost(world):
    with world.agent.reading(SHOP) as (db, shop):
        stored = history.order_lines(db, shop, SCENARIO.start)
    have, want = (
        Counter(lines.select("order_id", "line_id", "quantity").rows())
        for lines in (stored, order_lines(world.market.market))
    )
    assert have == want and not world.audited("price changed by a person")
    assert shop.state.data_through == shop.today - timedelta(1) and not world.status.paused


def set_clock_off_by(world, **span):
    """The marketplace keeps the true time."""
    world.agent.clock = lambda: world.clock() + timedelta(**span)


@pytest.mark.parametrize("column", ["posterior", "scorecard"])
@pytest.mark.parametrize("spoiled", [1, 2])
def test_a_corrupt_fit_gives_way_to_an_earlier_or_a_new_one(api_shop, column, spoiled):
    api_shop.next_day()
    with api_shop.agent.store.write() as db:
        for row in sorted(api_shop.rows(tables.posteriors), key=lambda row: row.id)[-spoiled:]:
            good = getattr(row, column)
            bad = good[: len(good) // 2] + bytes(600) + good[len(good) // 2 + 600 :]
            db.execute(update(tables.posteriors).filter_by(id=row.id).values({column: bad}))
    api_shop.cycle()
    newest = max(api_shop.rows(tables.posteriors), key=lambda row: row.id)
    assert (newest.id, newest.last_day, newest.warm) == (3, api_shop.state.data_through, spoiled == 1)
    assert api_shop.queue()


def test_after_a_week_down_nudges_end_old_approvals_lapse_and_each_day_is_scored(api_shop):
    base = api_shop.market.prices()
    api_shop.start_experiment(days=3)
    best = api_shop.approve_best()
    api_shop.clock.skip(days=8)
    api_shop.restart()
    api_shop.cycle()
    assert api_shop.market.prices() == base and api_shop.fate(best).write_state == "void"
    assert api_shop.state.health["scored_days"] == 8
    assert_nothing_is_lost(api_shop)


@pytest.mark.parametrize("days", [2, 30, 3650])
def test_a_clock_that_jumps_ahead_and_is_put_right(api_shop, days):
    base = api_shop.market.prices()
    api_shop.start_experiment(days=60)
    set_clock_off_by(api_shop, days=days)
    run_cycle(api_shop.agent, SHOP, Inline())
    if days > 2:
        assert "stale data" in api_shop.status.paused and api_shop.market.prices() == base

    set_clock_off_by(api_shop, days=0)
    api_shop.next_day()
    assert len(api_shop.audited("clock set back")) == 1
    assert all(row.ends_at <= api_shop.clock() + timedelta(3) for row in api_shop.rows(tables.assignments))
    api_shop.next_day()
    assert api_shop.state.health["scored_days"] == 2
    assert_nothing_is_lost(api_shop)
    best = api_shop.approve_best()
    api_shop.write()
    assert api_shop.market.prices()[best.sku] == best.price


def test_a_clock_that_falls_behind_the_shops_orders_stops_the_cycle(api_shop):
    before = api_shop.rows(tables.segments), api_shop.rows(tables.posteriors)
    best = api_shop.approve_best()
    set_clock_off_by(api_shop, days=-20)
    assert "Set the clock" in run_cycle(api_shop.agent, SHOP, Inline())
    assert (api_shop.rows(tables.segments), api_shop.rows(tables.posteriors)) == before
    set_clock_off_by(api_shop, days=0)
    api_shop.next_day()
    assert api_shop.market.prices()[best.sku] == best.price
    assert_nothing_is_lost(api_shop)


def test_a_clock_behind_a_shops_files_rewrites_no_record(file_shop):
    before = file_shop.rows(tables.skus, listed=True)[0].priced_at
    set_clock_off_by(file_shop, days=-20)
    file_shop.cycle()
    assert file_shop.rows(tables.skus, listed=True)[0].priced_at == before


@pytest.mark.parametrize("database", [None])
@pytest.mark.parametrize("spare_pages", [0, 4, 16])
def test_a_full_disk_stops_the_cycle_by_name_and_loses_nothing(api_shop, spare_pages):
    best, engine = api_shop.approve_best(), api_shop.agent.store.engine
    with engine.connect() as db:
        room = db.exec_driver_sql("PRAGMA page_count").scalar() + spare_pages
    engine.dispose()
    event.listen(engine, "connect", lambda db, _: db.execute(f"PRAGMA max_page_count = {room}"))
    api_shop.clock.skip(days=2)
    assert "disk is full" in run_cycle(api_shop.agent, SHOP, Inline())

    api_shop.restart()
    api_shop.cycle()
    assert api_shop.market.sent == [{best.sku: best.price}] and len(api_shop.audited("price live")) == 1
    assert api_shop.state.health["scored_days"] == 2
    assert_nothing_is_lost(api_shop)


@pytest.mark.system
def test_the_database_crashes_just_after_a_price_is_sent(tmp_path):
    with postgres_running() as server:
        quick = DaemonSettings(tick_seconds=0.05, retrain=False)
        world = World(tmp_path, by_api=True, store_url=server.new_database(), daemon=quick)
        world.open_shop()

        def crash_after(prices):
            server.crash()
            return world.market.apply(prices)

        world.market.faults, best = [crash_after], world.approve_best()
        daemon = Daemon(world.agent, Inline())
        daemon.start()
        try:
            until(lambda: world.market.prices()[best.sku] == best.price)
            until(lambda: not daemon.is_busy())
            server.start()
            until(lambda: world.fate(best).write_state == "live")
            world.clock.skip(days=1)
            until(daemon.is_idle)
        finally:
            daemon.stop()
        assert world.market.sent == [{best.sku: best.price}] and len(world.audited("price live")) == 1
        assert_nothing_is_lost(world)
        world.agent.store.close()


@pytest.mark.system
def test_kills_at_random_points_lose_and_double_nothing(other_url):
    assert kills(4, store_url=other_url) == {"approval": 1, "fit": 1, "ingest": 1, "write": 1}
