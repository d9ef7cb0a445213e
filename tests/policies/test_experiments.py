import math
from dataclasses import replace
from datetime import date, timedelta
from decimal import Decimal as D

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies.draws import draw_groups, uniform
from policies.experiments import Plan, assign, draft_plan, preview
from policies.holdout import held_out, measure_lift
from policies.limits import Limits
from tests.policies.shops import WHOLE, curves, item

START = date(2026, 1, 1)


def plan_of(items, seed=0):
    return Plan(tuple(each.sku for each in items), START, START + timedelta(899), seed)


def blocks(items, count, limits=WHOLE):
    days = (START + timedelta(3 * block) for block in range(count))
    return [assign(plan_of(items), items, limits, day).nudges for day in days]


def test_each_block_is_balanced_and_independent_of_the_last():
    signs = np.sign([[each.perturbation for each in block] for block in blocks([*map(item, range(20))], 100)])
    assert not signs.sum(1).any()
    assert abs((signs[1:] * signs[:-1]).mean()) < 0.1


def test_a_block_replays_whatever_is_live_or_sold_out():
    items = [*map(item, range(10))]
    first = assign(plan_of(items), items, WHOLE, START).nudges
    later = [
        replace(each, live_price=nudge.price, changes_today=2)
        for each, nudge in zip(items, first, strict=True)
    ]
    later[0] = replace(later[0], stock=0)
    assert assign(plan_of(items), later[::-1], WHOLE, START + timedelta(2)).nudges[::-1] == first[1:]
    assert assign(plan_of(items, seed=1), items, WHOLE, START).nudges != first


def test_stored_seeds_keep_their_meaning():
    assert uniform(7, 3, 0) == pytest.approx(0.017031009)


@given(st.integers(20, 3000), st.integers(85, 120), st.sampled_from([(), (D(9),), (D(0), D(5))]))
def test_nudges_have_mean_zero_after_rounding_and_limits(price, anchor, endings):
    items = [item(price=price, cost=price / 2, anchor=D(price * anchor) / 100)]
    sides = {nudge for block in blocks(items, 8, replace(WHOLE, endings=endings)) for nudge in block}
    assert len(sides) in (0, 2)
    assert sum(side.perturbation for side in sides) == 0
    assert len({round(math.log(side.price) - side.perturbation, 9) for side in sides}) <= 1
    assert all(0.03 - 1e-9 <= abs(side.perturbation) <= 0.05 for side in sides)


def test_a_nudge_shrinks_to_fit_under_a_limit():
    sides = {nudge.price for (nudge,) in blocks([item(max_price=D("103.5"))], 8, Limits())}
    assert sides == {D("103.5"), D("96.62")}


def test_variations_and_packs_share_a_draw():
    items = [
        item("red", product="tea"),
        item("other"),
        item("green", 101, product="tea", family="green"),
        item("green x5", 505, 250, family="green", pack_size=5),
    ]
    assert set(draw_groups(items).values()) == {"green", "other"}
    for red, other, green, five in blocks(items, 8):
        assert red.perturbation * other.perturbation < 0
        assert red.perturbation * green.perturbation > 0 < red.perturbation * five.perturbation
        assert five.price <= 5 * green.price


@pytest.mark.parametrize(
    ("subject", "word"),
    [
        (item(stock=0), "stock"),
        (item(locked=True), "locked"),
        (item(no_rise=True), "promotion"),
        (item(no_cut=True), "promotion"),
        (item(cost=None), "cost"),
        (item(cost=99), "room"),
        (item(price=5, cost=2), "rounding"),
        (item(hold="In the holdout."), "holdout"),
    ],
)
def test_skips(subject, word):
    assignment = assign(plan_of([subject]), [subject], WHOLE, START)
    assert assignment.nudges == []
    assert word in assignment.skipped["0"]


def test_nothing_is_nudged_outside_the_plan():
    items = [item(0), item(1)]
    plan = Plan(("0",), START, START, 0)
    assert [each.sku for each in assign(plan, items, WHOLE, START).nudges] == ["0"]
    assert assign(plan, items, WHOLE, START + timedelta(1)).nudges == []


def test_preview_matches_the_arithmetic():
    shop, items = curves([-2.0] * 50), [*map(item, range(50))]
    seen = preview(draft_plan(shop, items, START, START + timedelta(27), 0), shop, items, Limits())
    assert seen.cost_share == pytest.approx(0.05**2, rel=0.02)  # e (e + 1) z^2 / 2 at the best price
    assert seen.standard_error == pytest.approx((50 * 28 * 0.05**2 * 5 / 1.15) ** -0.5, rel=0.02)
    assert seen.days_to_gate == 28


def test_a_small_shop_is_told_to_nudge_harder():
    shop, items = curves([-2.0] * 8, units=1), [*map(item, range(8))]
    seen = preview(plan_of(items), shop, items, Limits())
    assert seen.days_to_gate is None
    assert "not enough evidence" in seen.summary


def test_the_holdout_keeps_listings_whole_and_ignores_newcomers():
    items = [item(f"{sku:04}", product=str(sku // 2)) for sku in range(1000)]
    chosen = held_out(items, 0.2, seed=1)
    assert 150 < len(chosen) < 250
    assert all(f"{int(sku) ^ 1:04}" in chosen for sku in chosen)
    assert held_out(items[:500], 0.2, seed=1) == {sku for sku in chosen if int(sku) < 500}


def test_lift_intervals_hold_a_known_lift():
    rng, hits = np.random.default_rng(0), []
    for _ in range(200):
        size, held = rng.lognormal(0, 1.2, 300), rng.random(300) < 0.2
        before, after = size * rng.lognormal(0, 0.2, (2, 300))
        columns = {"listing": range(300), "held_out": held, "before": before}
        lift = measure_lift(pl.DataFrame(columns | {"after": after * np.where(held, 1.3, 1.3 * 1.08)}))
        hits.append(lift.lower < 0.08 < lift.upper)
    assert 0.86 <= np.mean(hits) <= 0.96


def test_no_lift_is_claimed_without_a_holdout():
    assert (
        measure_lift(pl.DataFrame({"listing": range(9), "held_out": False, "before": 1.0, "after": 2.0}))
        is None
    )
