import os
import time
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from sqlalchemy import update

from agent.cycle import inbox
from agent.cycle.run import run_cycle
from agent.cycle.workers import Workers
from agent.services import estimates, history, import_log, imports, modes, pauses, shops
from agent.store import tables
from connectors.errors import InputError, NotPermitted, TryLater
from connectors.records import OrderBatch
from models.errors import FitFailed
from tests.agent.world import ANA, SHOP, Inline, plain_lines


def stored_lines(world):
    with world.agent.reading(SHOP) as (db, shop):
        return history.order_lines(db, shop, history.window_start(db, shop))


def force(world, **state):
    with world.agent.changing(SHOP) as (db, shop):
        shop.save(db, **state)


def close_loop(world, **state):
    force(world, health={**world.state.health, "scored_days": 30}, **state)


def test_a_restart_scores_the_new_days_and_updates_the_stored_posterior(api_shop):
    api_shop.cycle()
    assert [row.warm for row in api_shop.rows(tables.posteriors)] == [False]
    api_shop.restart()
    api_shop.next_day(2)
    assert [row.warm for row in api_shop.rows(tables.posteriors)] == [False, True]
    assert api_shop.state.health["scored_days"] == 2
    assert history.sku_history(api_shop.agent, SHOP, api_shop.queue()[0].sku)["mean"].count() == 2


def test_a_backfill_cut_short_resumes_with_no_order_lost_or_doubled(empty):
    empty.by_api, orders = True, empty.market.orders
    shops.create_shop(empty.agent, SHOP, ANA, currency="THB", history_days=71)

    def one_batch(*args):
        yield next(orders(*args))
        raise TryLater("throttled")

    empty.market.orders = one_batch
    assert run_cycle(empty.agent, SHOP, Inline()) == "throttled" and "cycle failed" in empty.notices
    assert 0 < stored_lines(empty).height < plain_lines(empty.market).height
    empty.market.orders = orders
    empty.cycle()
    assert stored_lines(empty)["order_id"].sort().equals(plain_lines(empty.market)["order_id"].sort())


def test_throttled_traffic_is_asked_for_again_and_a_missing_permission_is_shown(api_shop):
    def throttled(first, last):
        asked.append(first)
        raise TryLater("throttled")

    def forbidden(since):
        raise NotPermitted("no voucher scope")

    asked, api_shop.market.traffic, api_shop.market.promotions = [], throttled, forbidden
    api_shop.next_day()
    api_shop.cycle()
    assert asked == [asked[0]] * 2 and "permission" in api_shop.notices


def test_a_failed_fit_keeps_the_last_good_one_and_is_tried_again(api_shop):
    class Broken(Inline):
        def submit(self, *args):
            return super().submit(divmod, 1, 0)

    before = estimates.fit_of(api_shop.agent, SHOP).posterior.last_date
    api_shop.clock.skip(days=1)
    assert run_cycle(api_shop.agent, SHOP, Broken()) is None
    assert "fit failed" in api_shop.notices and api_shop.queue()
    assert estimates.fit_of(api_shop.agent, SHOP).posterior.last_date == before
    api_shop.cycle()
    assert estimates.fit_of(api_shop.agent, SHOP).posterior.last_date > before


def test_a_corrupt_posterior_is_replaced(api_shop):
    with api_shop.agent.store.write() as db:
        db.execute(update(tables.posteriors).values(posterior=b"noise"))
    api_shop.cycle()
    assert estimates.fit_of(api_shop.agent, SHOP).posterior.skus


def test_an_unexplained_spike_pauses_writes_until_a_person_resumes(api_shop):
    rush = stored_lines(api_shop).head(1500)
    noon = api_shop.clock().astimezone(api_shop.market.zone).replace(tzinfo=None)
    rush = rush.with_columns(order_id=pl.format("rush{}", pl.int_range(pl.len())), ordered_at=noon)
    api_shop.market.orders = lambda cursor, *_: iter([OrderBatch(rush, cursor)])
    api_shop.cycle()
    api_shop.approve_best()
    api_shop.cycle()
    assert "order spike" in api_shop.status.paused and api_shop.market.sent == []
    pauses.resume(api_shop.agent, ANA, SHOP)
    api_shop.cycle()
    assert api_shop.status.paused == {} and len(api_shop.market.sent) == 1


def test_the_gate_refuses_a_shop_without_evidence(api_shop):
    with pytest.raises(InputError, match=r"not ready for closed loop.*28 are needed"):
        modes.close_loop(api_shop.agent, SHOP, ANA)
    assert api_shop.status.mode == "advisory"


def test_closed_loop_sets_prices_once_a_block_within_the_step(api_shop):
    before = api_shop.market.prices()
    close_loop(api_shop, closed_loop=True)
    api_shop.cycle()
    api_shop.cycle()
    assert len(api_shop.market.sent) == 1 and api_shop.queue() == []
    assert all(
        0 < abs(price / before[sku] - 1) <= Decimal("0.05") for sku, price in api_shop.market.sent[0].items()
    )


def test_the_closed_loops_own_days_are_marked_for_the_model(api_shop):
    close_loop(api_shop, closed_loop=True)
    api_shop.cycle()
    first = api_shop.agent.shop(SHOP).today
    modes.make_advisory(api_shop.agent, SHOP, ANA)
    api_shop.next_day()
    rows = history.sku_history(api_shop.agent, SHOP, min(api_shop.market.sent[0]))
    assert rows.filter("closed_loop")["date"].to_list() == [first]


def test_a_name_too_long_for_an_index_still_gets_advice(api_shop):
    sku = api_shop.queue()[0].sku
    name = "".join(map(chr, np.random.default_rng(0).integers(0x4E00, 0x9FFF, 2000)))
    api_shop.market.shown[sku] = {"name": name}
    api_shop.cycle()
    assert [row.name for row in api_shop.queue() if row.sku == sku] == [name]


def test_a_category_in_closed_loop_leaves_the_rest_to_people(api_shop):
    category = api_shop.queue()[0].category
    close_loop(api_shop, loop_categories=[category])
    api_shop.cycle()
    assert {api_shop.sku(sku).category for sku in api_shop.market.sent[0]} == {category}
    assert api_shop.queue() and category not in {row.category for row in api_shop.queue()}


def test_drift_returns_a_shop_to_advisory_before_it_writes(api_shop):
    close_loop(api_shop, closed_loop=True)
    force(api_shop, health={**api_shop.state.health, "drifting": True, "reason": "Buyers changed."})
    api_shop.cycle()
    assert (api_shop.status.mode, api_shop.market.sent) == ("advisory", []) and "drift" in api_shop.notices
    assert [entry.detail for entry in api_shop.audited("closed loop off")] == ["Drift: Buyers changed."]


def test_the_drop_folder_reads_each_file_once_and_retries_a_refused_one_with_new_options(empty, monkeypatch):
    monkeypatch.setattr(inbox, "SETTLE_SECONDS", 0)
    (folder := empty.config.inbox / SHOP).mkdir(parents=True)
    (folder / "odd.csv").write_text("order_id,date,Ding,quantity,unit_price\n1,2025-03-01,A,1,5\n")
    (folder / "more.csv.part").write_text("order_id,da")
    inbox.discover_shops(empty.agent)
    inbox.take_files(empty.agent, SHOP)
    assert "refused file" in empty.notices and not inbox.with_news(empty.agent, empty.agent.shops())

    shops.update_shop(empty.agent, SHOP, ANA, columns={"sku": "Ding"})
    inbox.take_files(empty.agent, SHOP)
    (taken,) = import_log.listing(empty.agent, SHOP)
    assert "refused file" not in empty.notices and stored_lines(empty)["sku"].to_list() == ["A"]

    imports.undo(empty.agent, SHOP, taken.id, ANA)
    os.utime(folder / "odd.csv", (1, 1))
    inbox.take_files(empty.agent, SHOP)
    assert stored_lines(empty).is_empty()


@pytest.mark.system
def test_workers_are_recycled_and_outlive_a_death_and_a_hang():
    with Workers(1, timeout_seconds=3, tasks_per_process=2) as workers:
        first, second, third = (workers.submit(os.getpid).result() for _ in range(3))
        assert os.getpid() != first == second != third
        with pytest.raises(FitFailed, match="died"):
            workers.submit(os._exit, 1).result()
        with pytest.raises(FitFailed, match="more than"):
            workers.submit(time.sleep, 60).result()
        assert workers.submit(abs, -1).result() == 1
