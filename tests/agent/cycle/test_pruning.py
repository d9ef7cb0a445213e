from datetime import timedelta

import polars as pl
import pytest

from agent.cycle.pruning import KEPT_DAYS, prune
from agent.services import estimates, history, shops
from agent.store import series, tables
from tests.agent.world import ANA, SHOP


def snapshot_days(world):
    with world.agent.store.read() as db:
        return set(series.read(db, SHOP, series.SNAPSHOTS)["date"])


def add_snapshots(world, *ages):
    with world.agent.changing(SHOP) as (db, shop):
        today = series.read(db, SHOP, series.SNAPSHOTS)
        days = [shop.today - timedelta(age) for age in ages]
        for day in days:
            series.append(db, SHOP, series.SNAPSHOTS, today.with_columns(date=pl.lit(day)))
    return days


@pytest.mark.parametrize(("window", "kept"), [(28, KEPT_DAYS), (700, 700)])
def test_snapshots_go_only_when_no_window_could_want_them(api_shop, window, kept):
    shops.update_shop(api_shop.agent, SHOP, ANA, history_days=window)
    inside, outside = add_snapshots(api_shop, kept, kept + 40)
    prune(api_shop.agent, SHOP)
    assert inside in snapshot_days(api_shop) and outside not in snapshot_days(api_shop)


def test_a_clock_far_ahead_prunes_nothing(api_shop):
    before = snapshot_days(api_shop)
    api_shop.clock.skip(days=3650)
    prune(api_shop.agent, SHOP)
    assert snapshot_days(api_shop) == before


def test_days_of_cycles_leave_few_posteriors_and_segments_and_the_same_history(api_shop):
    for _ in range(estimates.KEPT + 1):
        api_shop.next_day()
    assert len(api_shop.rows(tables.posteriors)) == estimates.KEPT
    assert api_shop.rows(tables.suggestions, state="void")

    api_shop.clock.skip(days=40)
    api_shop.cycle()
    with api_shop.agent.reading(SHOP) as (db, shop):
        lines = history.order_lines(db, shop, history.window_start(db, shop))
    placed = api_shop.market.order_changes(shop.now - timedelta(999), shop.now)
    assert lines.sort("order_id", "line_id").equals(placed.select(lines.columns).sort("order_id", "line_id"))
    past = [
        (s.series, s.month) for s in api_shop.rows(tables.segments) if s.month < shop.today.replace(day=1)
    ]
    assert len(past) == len(set(past))
    assert all(row.decided_at == shop.now for row in api_shop.rows(tables.suggestions, state="void"))
