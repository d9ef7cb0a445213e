from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from connectors.records import ORDER_LINES
from connectors.simulated import SCENARIOS, Market, Offers, Scenario, order_lines, simulate
from connectors.simulated.shoppers import SEGMENTS

SMALL = Scenario(skus=30, days=40, late_share=0, experiment_days=20)


@pytest.fixture(scope="module")
def year():
    return simulate(Scenario(), seed=0)


def test_the_default_shop_has_a_heavy_tail_late_launches_and_nudges(year):
    panel, truth = year.panel(), year.truth()
    assert 0.38 < (panel["units"] == 0).mean() < 0.52
    assert 0.2 < (truth["days_listed"] < 365).mean() < 0.4
    assert panel.filter(in_stock=0)["units"].sum() == 0
    assert panel.filter(pl.col("perturbation") != 0)["date"].min() >= year.calendar.date(365 - 150)
    assert abs(panel["perturbation"].mean()) < 1e-3
    assert (truth["exposure_elasticity"] < 0).all()


def test_the_seller_follows_demand_so_history_understates_elasticity(year):
    days = year.panel().filter(in_stock=1, campaign=0, flash=0, bundle_min_qty=0)
    x = pl.col("price").log() - pl.col("price").log().mean().over("sku")
    y = (pl.col("units") / pl.col("units").mean().over("sku")).fill_nan(1.0)
    assert days.select((x * y).sum() / (x * x).sum()).item() > year.truth()["elasticity"].mean() + 0.7


@pytest.mark.parametrize("name", SCENARIOS)
def test_every_scenario_has_its_mean_elasticity_and_hides_its_columns(name):
    scenario = replace(SCENARIOS[name], skus=2000, days=2)
    market = simulate(scenario, seed=1)
    assert market.truth()["elasticity"].mean() == pytest.approx(scenario.elasticity, abs=0.2)
    assert not set(scenario.unrecorded) & set(market.panel().columns)


def test_sales_at_a_held_price_show_the_true_own_and_cross_elasticities():
    quiet = replace(SCENARIOS["no-mechanisms"], skus=9, volume=3000, late_share=0, variation_share=0)

    def sales(change):
        market = Market(quiet, seed=2)
        for _ in range(260):
            market.step(Offers.plain(market.catalogue.usual_price * np.exp(change * (np.arange(9) == 0))))
        return market, market.panel(100).group_by("sku", maintain_order=True).agg(pl.col("units").sum())[
            "units"
        ]

    (market, cheap), (_, dear) = sales(-0.05), sales(0.05)
    slopes = (dear / cheap).log() / 0.1
    cross = market.cross_truth().filter(sku="S00001", other="S00000")["cross_elasticity"].item()
    assert slopes[0] == pytest.approx(market.truth()["elasticity"][0], abs=0.15)
    assert cross > 0
    assert slopes[1] == pytest.approx(cross, abs=0.1)


def test_rank_follows_a_price_rise_over_about_a_week():
    market = Market(replace(SMALL, reference=0), seed=0)
    dear = Offers.plain(market.catalogue.usual_price * 1.1)

    def still_to_lose():
        return market.expected_units(dear).sum() / market.expected_units(dear, settled=True).sum() - 1

    first_day = still_to_lose()
    for _ in range(7):
        market.step(dear)
    assert first_day > 0.02
    assert 0.2 < still_to_lose() / first_day < 0.5


def test_prices_do_not_change_the_demand_shocks():
    ours, theirs = simulate(SMALL, seed=3), simulate(SMALL, seed=3)
    assert_frame_equal(ours.panel(), theirs.panel())
    ours.step(Offers.plain(ours.regular_price * 2))
    theirs.step()
    assert_frame_equal(ours.context(), theirs.context())
    np.testing.assert_array_equal(ours.conditions.reach, theirs.conditions.reach)


def test_changes_override_only_what_they_name():
    market = simulate(SMALL, seed=0)
    plan = market.offers()
    offers = market.offers(pl.DataFrame({"sku": ["S00002", "S00001"], "price": [50, None], "voucher": 0.3}))
    assert offers.price[:3].tolist() == [plan.price[0], plan.price[1], 50]
    assert offers.voucher[:3].tolist() == [plan.voucher[0], 0.3, 0.3]
    assert offers.perturbation[2] == 0


def test_a_shift_moves_every_elasticity_and_keeps_sales_at_the_usual_price():
    market = simulate(SMALL, seed=0)
    usual = Offers.plain(market.catalogue.usual_price)
    market.conditions = market.conditions.ordinary(market.conditions.listed)
    before, units = market.truth()["elasticity"], market.expected_units(usual, settled=True)
    market.shift_elasticities(-1.0)
    np.testing.assert_allclose(market.truth()["elasticity"], before - 1, atol=1e-4)
    np.testing.assert_allclose(market.expected_units(usual, settled=True), units)


def test_no_prices_within_the_bounds_beat_the_oracle():
    market = simulate(SMALL, seed=0)
    market.conditions = market.conditions.ordinary(market.conditions.listed)
    lower, upper = market.regular_price * 0.8, market.regular_price * 1.2
    best = market.best_prices(lower, upper)
    rivals = np.clip(best * np.random.default_rng(0).normal(1, 0.05, (200, 30)), lower, upper)
    profit = market.expected_profit(Offers.plain(np.vstack([best, rivals])), settled=True).sum(1)
    assert ((lower <= best) & (best <= upper)).all()
    assert profit.argmax() == 0


def test_skus_come_and_go():
    market = simulate(replace(SMALL, turnover=0.5), seed=0)
    before = set(market.panel(-1)["sku"])
    for _ in range(200):
        market.step()
    after = set(market.panel(-1)["sku"])
    assert len(before) == 30
    assert before - after
    assert after - before
    assert set(market.truth()["sku"]) == after


def test_lapsed_buyers_respond_most_to_vouchers_and_returning_ones_least():
    market = simulate(SMALL, seed=0)
    plain = Offers.plain(market.regular_price)
    base, helped = (market.expected_purchases(replace(plain, voucher=np.full(30, v))) for v in (0.0, 0.1))
    lift = dict(zip(SEGMENTS, helped.sum((0, 2))[:3] / base.sum((0, 2))[:3], strict=False))
    assert lift["lapsed"] > lift["new"] > lift["returning"] > 1


def test_order_lines_add_up_to_the_panel():
    market = simulate(SMALL, seed=4)
    lines = order_lines(market)
    assert lines.select(ORDER_LINES.names()).schema == ORDER_LINES
    assert not lines.select("order_id", "line_id").is_duplicated().any()
    assert set(lines["status"]) == {"completed", "cancelled", "returned"}
    assert (
        len(lines.unique(["order_id", "status", "buyer_key", "ordered_at"])) == lines["order_id"].n_unique()
    )
    sold = (
        lines.filter(pl.col("status") != "cancelled")
        .group_by("sku", pl.col("price").cast(pl.Float64), date=pl.col("ordered_at").dt.date())
        .agg(units=pl.col("quantity").sum(), bundle_units=pl.col("quantity").filter("in_bundle").sum())
    )
    expected = market.panel().filter(pl.col("units") > 0).select(sold.columns)
    assert_frame_equal(sold, expected, check_row_order=False)
