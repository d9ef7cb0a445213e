import math
from dataclasses import fields
from datetime import timedelta

import polars as pl
import pytest

from agent.cycle.lift import choose_holdout, holdout_lift
from agent.cycle.writing import shops_with_work
from agent.services import costs, experiments, history, identity, pauses, rollback, shops
from agent.services.items import load_items
from agent.store import tables
from connectors.errors import InputError
from connectors.records import WriteOutcome, WriteResult
from policies.experiments import Plan, assign
from tests.agent.world import ANA, SHOP


def nudged(world):
    return {row.sku: row for row in world.rows(tables.assignments, live=True)}


def test_a_draft_nudges_nothing_and_states_its_cost(api_shop):
    plan = experiments.draft(api_shop.agent, SHOP, ANA)
    api_shop.cycle()
    assert "should cost" in plan.preview["summary"] and api_shop.market.sent == []
    with pytest.raises(InputError, match="max_nudge"):
        experiments.draft(api_shop.agent, SHOP, ANA, largest=0.2)


def test_nudges_surround_the_approved_price_and_replay_from_the_stored_plan(api_shop):
    best = api_shop.approve_best()
    stored = api_shop.start_experiment()
    assert (
        api_shop.market.sent[0] == {best.sku: best.price} and api_shop.sku(best.sku).base_price == best.price
    )
    with api_shop.agent.reading(SHOP) as (db, shop):
        plan = Plan(**{field.name: getattr(stored, field.name) for field in fields(Plan)})
        replayed = assign(plan, load_items(db, shop), shop.limits, shop.today).nudges
    assert len(replayed) > 6 and api_shop.market.sent[1] == {nudge.sku: nudge.price for nudge in replayed}
    api_shop.next_day()
    assert len(api_shop.market.sent) == 2


def test_the_panel_records_the_days_that_a_nudge_was_really_live(api_shop):
    base, failed = api_shop.market.prices(), []

    def refuse_one(prices):
        failed.append(min(prices))
        return [
            WriteResult(min(prices), WriteOutcome.REFUSED),
            *api_shop.market.apply(dict(sorted(prices.items())[1:])),
        ]

    api_shop.market.faults = [refuse_one]
    first = api_shop.start_experiment(days=3).starts
    treated = set(nudged(api_shop))
    for _ in range(4):
        api_shop.next_day()
    with api_shop.agent.reading(SHOP) as (db, shop):
        panel = history.with_experiments(db, shop, history.load_history(db, shop).panel)
    rows = panel.filter(pl.col("perturbation") != 0)
    assert set(rows["sku"]) == treated and failed[0] not in treated and rows.height == 3 * len(treated)
    assert rows["date"].min() == first and api_shop.market.prices() == base
    for sku, price, size in rows.select("sku", "price", "perturbation").rows():
        assert math.log(price / float(base[sku])) == pytest.approx(size, abs=0.006)


def test_nudges_end_after_downtime_whatever_pause_holds(api_shop):
    base = api_shop.market.prices()
    api_shop.start_experiment()
    assert api_shop.market.prices() != base
    pauses.pause(api_shop.agent, ANA)
    pauses.pause(api_shop.agent, ANA, SHOP, list(base))
    api_shop.clock.skip(days=7)
    assert "overdue nudge" in api_shop.notices
    api_shop.restart()
    api_shop.write()
    assert api_shop.market.prices() == base and not nudged(api_shop)


def test_an_approval_that_has_to_wait_does_not_keep_a_nudge_live(api_shop):
    base = api_shop.market.prices()
    api_shop.start_experiment()
    best = api_shop.approve_best()
    assert best.sku in nudged(api_shop)
    pauses.pause(api_shop.agent, ANA)
    api_shop.clock.skip(days=3)
    api_shop.write()
    assert api_shop.market.prices() == base and api_shop.fate(best).write_state == "pending"


def test_the_end_of_a_nudge_is_never_given_up(api_shop):
    base, plan = api_shop.market.prices(), api_shop.start_experiment()
    experiments.stop(api_shop.agent, SHOP, plan.id, ANA)
    api_shop.market.faults = [lambda prices: [WriteResult(sku, WriteOutcome.REFUSED) for sku in prices]] * 7
    for _ in range(8):
        api_shop.write()
        api_shop.clock.skip(minutes=5)
    assert api_shop.market.prices() == base


def test_a_nudge_hidden_by_a_sellers_discount_ends_when_the_discount_does(api_shop):
    base = api_shop.market.prices()
    api_shop.start_experiment()
    sku, nudge = next(iter(nudged(api_shop).items()))
    api_shop.market.shown[sku] = {"price": nudge.price - 20, "list_price": nudge.price}
    api_shop.next_day(4)
    assert api_shop.sku(sku).base_price == nudge.price - 20
    del api_shop.market.shown[sku]
    api_shop.next_day()
    assert api_shop.market.prices()[sku] == api_shop.sku(sku).base_price == base[sku]


def test_a_persons_price_outlasts_the_nudge_it_replaced(api_shop):
    api_shop.start_experiment()
    sku, nudge = next(iter(nudged(api_shop).items()))
    api_shop.set_by_person(sku, nudge.price + 1)
    api_shop.next_day(3)
    assert (
        api_shop.market.prices()[sku] == nudge.price + 1 and sku not in nudged(api_shop) and nudged(api_shop)
    )


@pytest.mark.parametrize("upward", [True, False])
def test_a_new_minimum_is_met_by_ending_or_keeping_the_nudge(api_shop, upward):
    base = api_shop.market.prices()
    plan = api_shop.start_experiment()
    sku, nudge = next((sku, row) for sku, row in nudged(api_shop).items() if (row.perturbation > 0) == upward)
    costs.set_cost(api_shop.agent, SHOP, sku, ANA, min_price=max(base[sku], nudge.price))
    if upward:
        experiments.stop(api_shop.agent, SHOP, plan.id, ANA)
    api_shop.write()
    row = api_shop.sku(sku)
    assert api_shop.market.prices()[sku] == row.base_price == max(base[sku], nudge.price)
    assert row.breach is None and sku not in nudged(api_shop)


def test_rollback_ends_nudges_and_draws_no_more(api_shop):
    base = api_shop.market.prices()
    api_shop.start_experiment()
    rollback.roll_back(api_shop.agent, SHOP, ANA)
    api_shop.write()
    assert api_shop.market.prices() == base
    api_shop.next_day(3)
    assert api_shop.market.prices() == base


def test_held_out_listings_get_neither_advice_nor_nudges(api_shop):
    shops.update_shop(api_shop.agent, SHOP, ANA, holdout=0.5)
    api_shop.start_experiment()
    left_alone = {row.sku for row in api_shop.rows(tables.skus, held_out=True)}
    assert left_alone and not left_alone & {*nudged(api_shop), *(row.sku for row in api_shop.queue())}


def test_a_mistyped_cost_does_not_make_a_nudge_permanent(api_shop):
    base = api_shop.market.prices()
    api_shop.start_experiment()
    sku = next(sku for sku, row in nudged(api_shop).items() if row.perturbation > 0)
    costs.set_cost(api_shop.agent, SHOP, sku, ANA, cost=api_shop.sku(sku).cost * 100)
    api_shop.write()
    assert api_shop.market.prices()[sku] == base[sku]


def test_writes_behind_a_lock_leave_the_marketplace_in_peace(api_shop):
    api_shop.start_experiment()
    sku = min(nudged(api_shop))
    api_shop.market.shown[sku] = {"locked": True}
    api_shop.clock.skip(days=3)
    api_shop.write()
    rollback.roll_back(api_shop.agent, SHOP, ANA)
    api_shop.write()
    assert sku in nudged(api_shop) and shops_with_work(api_shop.agent) == set()


def test_lift_is_the_agents_listings_growth_over_the_holdouts(api_shop):
    shops.update_shop(api_shop.agent, SHOP, ANA, holdout=0.5)
    with api_shop.agent.changing(SHOP) as (db, shop):
        shop.save(db, seed=4)  # six listings in each arm
        choose_holdout(db, api_shop.agent.load(db, SHOP))
    rows, today = api_shop.rows(tables.skus), shop.today
    panel = pl.DataFrame(
        {"date": today + timedelta(day), "sku": row.sku, "price": float(row.price), "units": units}
        for row in rows
        for day, units in ((-1, 10), (0, 20 if row.held_out else 22))
    )
    with api_shop.agent.reading(SHOP) as (db, shop):
        assert holdout_lift(db, shop, panel).share == pytest.approx(0.1)


def test_nudged_days_follow_a_merged_code(api_shop):
    api_shop.start_experiment()
    api_shop.next_day()
    old = min(nudged(api_shop))
    identity.merge(api_shop.agent, SHOP, ANA, old, "NEW")
    api_shop.cycle()
    assert history.sku_history(api_shop.agent, SHOP, "NEW")["perturbation"].abs().sum() > 0
