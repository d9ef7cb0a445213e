import copy
import subprocess
import sys
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from agent import Pricer
from agent.learning import update
from agent.panel_items import price_step
from connectors.errors import InputError
from connectors.simulated import Scenario, simulate
from models.errors import FitFailed, NotEnoughData
from models.mahcem import fit
from policies.monitoring import Scorecard

SHOP = Scenario(skus=30, days=100, volume=5, late_share=0, experiment_days=60)


@pytest.fixture(scope="module")
def trained():
    market, pricer = simulate(SHOP, seed=0), Pricer(seed=0, max_drift=0.12)
    pricer.observe(market.panel())
    return market, pricer


@pytest.fixture
def shop(trained):
    return copy.deepcopy(trained)


def later(market, days):
    for _ in range(days):
        market.step()
    return market.panel(-days)


def regular_prices(market):
    ordinary = market.panel().filter(campaign=0, flash=0)
    last = ordinary.group_by("sku").agg((pl.col("price") / pl.col("perturbation").exp()).last())
    return last.sort("sku")["price"].to_numpy()


def test_closed_loop_keeps_its_limits_and_earns_more(shop):
    market, pricer = shop
    start, decided = regular_prices(market), []
    for day in range(12):
        decided.append(pricer.decide(market.today))
        market.step(market.offers(decided[-1]))
        if day % 6 == 5:
            pricer.observe(market.panel(-6))
    assert decided[0].columns == ["sku", "price", "perturbation"]
    price, nudge = (np.array([frame[name] for frame in decided]) for name in ("price", "perturbation"))
    base = np.vstack([start, price / np.exp(nudge)])
    steps = np.abs(np.diff(np.log(base), axis=0))

    assert np.abs(price / start - 1).max() <= 0.12 + 1e-9
    assert steps[::3].max() <= 0.055  # 5%, and a pair of rounded prices is not centred exactly
    assert steps[1::3].max() == steps[2::3].max() == 0
    assert 0.03 <= np.abs(nudge[nudge != 0]).min() <= np.abs(nudge).max() <= 0.05
    assert (nudge[0] != 0).mean() > 0.9
    assert (price % 1 == 0).all()
    before, after = (
        market.expected_profit(
            market.offers(pl.DataFrame({"sku": market.skus, "price": at})), settled=True
        ).sum()
        for at in (start, base[-1])
    )
    assert after > 1.02 * before
    assert pricer.health().scored_days == 12


def test_pandas_and_repeated_calls_give_the_same_prices(shop):
    market, pricer = shop
    twin = Pricer(seed=0, max_drift=0.12)
    twin.observe(
        pd.DataFrame(market.panel().reverse().with_columns(pl.col("date").cast(str)).to_dict(as_series=False))
    )
    first = pricer.decide(market.today)
    assert_frame_equal(first, twin.decide(str(market.today)))
    assert_frame_equal(first, pricer.decide(pd.Timestamp(market.today)))


def test_days_are_scored_once_however_they_arrive(shop):
    market, pricer = shop
    assert (pricer.health().scored_days, pricer.health().drifting) == (0, False)
    rows = later(market, 10)
    pricer.observe(rows)
    health, estimates = pricer.health(), pricer.elasticities()
    assert health.scored_days == 10
    assert 0.8 < health.coverage < 0.97

    pricer.observe(market.panel())
    assert pricer.health() == health
    assert pricer.elasticities()["sd"].to_numpy() == pytest.approx(estimates["sd"].to_numpy(), rel=0.03)

    pricer.observe(rows.with_columns(units=0, bundle_units=0))
    assert pricer.health() == health
    assert pricer.elasticities()["units_per_period"].sum() < estimates["units_per_period"].sum()


def test_context_brings_new_skus_and_stops_nudges(shop):
    market, pricer = shop
    context = pl.DataFrame(
        {
            "sku": ["new", "unpriced", "S00000", "S00001"],
            "price": [250, None, None, None],
            "unit_cost": [100, None, None, None],
            "flash": [0, 0, 1, 0],
            "in_stock": [1, 1, 1, 0],
        }
    )
    rows = {sku: rest for sku, *rest in pricer.decide(market.today, context).iter_rows()}
    assert len(rows) == 32
    assert rows["new"][0] in (238, 262)
    assert rows["unpriced"] == [None, 0]
    assert rows["S00000"][1] == rows["S00001"][1] == 0
    assert "new" in pricer.decide(market.today + timedelta(1))["sku"]


def test_a_higher_cost_lifts_the_price_at_once_and_a_mistyped_one_moves_nothing(shop):
    market, pricer = shop
    start, today = regular_prices(market), market.today
    twin = copy.deepcopy(pricer)
    pricer.decide(today)
    dearer = pl.DataFrame(
        {"sku": market.skus, "unit_cost": start * 0.88 * 1.09, "voucher": 0, "bundle_min_qty": 0}
    )
    ratio = pricer.decide(today + timedelta(1), dearer)["price"].to_numpy() / start
    assert 1.09 - 1e-9 <= ratio.min() <= ratio.max() <= 1.12

    mistyped = pl.DataFrame({"sku": market.skus, "unit_cost": market.catalogue.unit_cost / 100})
    assert_frame_equal(copy.deepcopy(twin).decide(today, mistyped), twin.decide(today))


def test_without_costs_prices_stay(trained):
    market, pricer = trained[0], Pricer()
    pricer.observe(market.panel(-20).select("date", "sku", "units", price=100))
    assert pricer.decide(market.today).select("price", "perturbation").unique().rows() == [(100, 0)]


def test_mistakes_are_named_and_lose_nothing(shop):
    market, pricer = shop
    with pytest.raises(NotEnoughData, match="observe"):
        Pricer().decide("2026-01-01")
    with pytest.raises(ValueError, match="max_drift"):
        Pricer(max_drift=20)
    with pytest.raises(InputError, match="not a date"):
        pricer.decide("tomorrow")
    with pytest.raises(InputError, match="units"):
        pricer.observe(market.panel(-1).drop("units"))
    with pytest.raises(InputError, match="one shop"):
        pricer.observe(market.panel(-1).with_columns(shop=pl.col("category") + pl.col("sku")))
    assert pricer.decide(market.today).height == 30


def test_a_failed_fit_keeps_the_last_posterior_and_scores_no_day_twice(shop):
    market, _ = shop
    posterior = fit(market.panel())
    later(market, 2)

    def failing(panel, previous):
        raise FitFailed("It did not converge.")

    failed = update(market.panel(), posterior, Scorecard(), 0, failing)
    assert (failed.posterior, failed.failure, failed.scorecard.days.height) == (
        posterior,
        "It did not converge.",
        2,
    )
    mended = update(market.panel(), posterior, failed.scorecard, 0)
    assert (mended.failure, mended.scorecard.days.height) == (None, 2)
    assert mended.posterior.last_date == market.today - timedelta(1)


def test_only_the_loops_own_moves_reach_the_model_as_experiment():
    panel = pl.DataFrame(
        {
            "date": [date(2026, 1, day) for day in range(1, 9)],
            "sku": "mug",
            "units": 1,
            "price": [90, 100, 105, 80, 110 * np.exp(0.04), 110, 120, 126],
            "perturbation": [0, 0, 0, 0, 0.04, 0, 0, 0],
            "flash": [0, 0, 0, 1, 0, 0, 0, 0],
            "closed_loop": [False, False, True, True, True, False, False, True],
        },
        strict=False,
    )
    shown = update(
        pl.concat([panel, panel.with_columns(sku=pl.lit("pot"))]), None, Scorecard(), 0, lambda rows: rows
    )
    expected = np.log([1, 1, 1.05, 1.05, 1.1 * np.exp(0.04), 1.1, 1, 1.05])
    assert shown.posterior["perturbation"].to_numpy() == pytest.approx(np.tile(expected, 2))


@pytest.mark.parametrize(
    ("prices", "step"),
    [
        ([129, 45], "1"),
        ([99_000, 150_000], "1000"),
        ([12.9, 5.95], "0.01"),
        ([100], "1"),
        ([0.0312345], "1e-5"),
    ],
)
def test_the_price_step_is_read_from_the_prices(prices, step):
    assert float(price_step(pl.Series(prices, dtype=pl.Float64))) == float(step)


def test_importing_the_package_loads_no_model():
    subprocess.run(
        [sys.executable, "-c", "import agent.cli, sys; assert 'jax' not in sys.modules"], check=True
    )
