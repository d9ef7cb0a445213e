"""Every fit here has two drivers and 14 lags, so the sampler compiles once."""

import subprocess
import sys
from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from benchmarks.attribution import LAGS, fred_table, plant
from connectors.simulated import Scenario, simulate
from models.attribution import hamiltonian
from models.attribution.fitting import attribute
from models.attribution.result import MOST_R_HAT, Attribution
from models.attribution.shop import attribute_shop
from models.errors import NotEnoughData

DRIVERS = ["random", "other"]
TRUTH = plant(2, "chases sales")


@pytest.fixture(scope="module")
def result():
    known = pl.when(pl.int_range(pl.len()) < 350).then("sales")
    return attribute(TRUTH.table.with_columns(known), "sales", DRIVERS, LAGS, randomised=["random"])


def test_finds_the_planted_effect_and_lag(result):
    found = result.effects().row(0, named=True)
    assert found["lower"] < TRUTH.effect < found["upper"] < found["lower"] + 1
    assert abs(found["peak_lag"] - TRUTH.peak_lag) <= 2
    spent = TRUTH.table["random"][LAGS:350].sum()
    assert found["contribution"] == pytest.approx(found["effect"] * spent, rel=0.03)
    assert result.contributions().filter(driver="random")["contribution"].sum() == pytest.approx(
        found["contribution"]
    )


def test_finds_the_planted_change_points(result):
    found = result.change_points()["date"]
    assert all(abs((a - b).days) <= 7 for a, b in zip(found, TRUTH.changes, strict=True))
    regimes = result.regimes()
    np.testing.assert_allclose(regimes.group_by("date").sum()["probability"], 1)
    assert regimes.filter(date=TRUTH.changes[0] + timedelta(20), regime=2)["probability"].item() > 0.9


def test_a_driver_that_chases_the_outcome_is_confounded_and_feeds_nothing(result):
    assert result.effects()["verdict"].to_list() == ["experimental", "confounded"]
    assert sum(result.ad_lag_weights("random")) == pytest.approx(1)
    assert result.ad_lag_weights("other") is None


def test_an_effect_feeds_nothing_without_evidence_that_it_converged(result):
    assert result.effects()["r_hat"].max() < MOST_R_HAT
    assert replace(result, r_hat=np.full(2, 1.2)).ad_lag_weights("random") is None
    older = Attribution.from_bytes(replace(result, r_hat=None).to_bytes())
    assert (older.ad_lag_weights("random"), older.effects()["r_hat"].null_count()) == (None, 2)


def test_rows_without_an_outcome_are_forecast_from_their_drivers(result):
    ahead, later = result.forecast(), TRUTH.table[350:]
    assert ahead["date"].equals(later["date"])
    assert later["sales"].is_between(ahead["lower"], ahead["upper"]).mean() > 0.7
    assert (ahead["mean"] - later["sales"]).abs().mean() < 60


def test_a_stored_result_loads_without_jax(result):
    assert_frame_equal(Attribution.from_bytes(result.to_bytes()).change_points(), result.change_points())
    code = (
        "import sys; from models.attribution.result import Attribution;"
        "print(Attribution.from_bytes(sys.stdin.buffer.read()).effects()['verdict'][1], 'jax' in sys.modules)"
    )
    printed = subprocess.run(
        [sys.executable, "-c", code], input=result.to_bytes(), capture_output=True, check=True
    )
    assert printed.stdout.split() == [b"confounded", b"False"]


def test_gaps_spikes_and_large_units_change_little_and_compile_nothing(result):
    truth, compiled = plant(0, "flights", days=200), hamiltonian._trajectory._cache_size()
    row = pl.int_range(pl.len())
    table = truth.table.with_columns(pl.col("sales") * pl.when(row % 50 == 30).then(5e6).otherwise(1e6))
    found = attribute(table.filter(~row.is_between(100, 103)).reverse(), "sales", DRIVERS, LAGS)
    assert found.effects()["effect"][0] == pytest.approx(truth.effect * 1e6, rel=0.35)
    assert len(found.change_points()) <= len(truth.changes)
    assert hamiltonian._trajectory._cache_size() == compiled


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TRUTH.table[:50], "at least 78 dates with every value, and there are 50. Add 28 more"),
        (TRUTH.table[:0], "there are 0"),
        (TRUTH.table.with_columns(other=1.0), "other changes 0 time"),
        (TRUTH.table.with_columns(sales=1.0), "sales never changes"),
        (TRUTH.table.with_columns(pl.when(pl.col("random") > 99).then("random")), "write 0 where"),
        (TRUTH.table.vstack(TRUTH.table[:1]), "2025-01-01 has several rows"),
    ],
)
def test_unusable_tables_say_what_is_needed(table, message):
    with pytest.raises(NotEnoughData, match=message):
        attribute(table, "sales", DRIVERS, LAGS)


def test_a_shop_without_ads_is_told_so():
    with pytest.raises(NotEnoughData, match="ad spend"):
        attribute_shop(simulate(Scenario(skus=5, days=5, ads=False), 0).panel())


@pytest.fixture(scope="module")
def advertising_shop():
    panel = simulate(Scenario(skus=40, ads=False, late_share=0), 0).panel()
    days = panel.group_by("date", maintain_order=True).agg(pl.col("campaign").first())
    spend = np.random.default_rng(0).gamma(2, 2000, len(days)) * (1 + 2 * days["campaign"].to_numpy())
    echo = np.convolve(spend, [0.5, 1, 2, 0.5])[: len(days)]
    advertised = days.with_columns(sku=pl.lit("advertised"), price=1.0, units=echo, ad_spend=spend)
    return attribute_shop(pl.concat([panel, advertised], how="diagonal_relaxed"))


@pytest.mark.system
def test_a_shops_ad_lag_is_recovered_past_its_campaigns(advertising_shop):
    assert np.argmax(advertising_shop.ad_lag_weights()) == 2


@pytest.mark.system
@pytest.mark.xfail(strict=True, reason="Noise in the 11 spare lags makes it 4.9; least squares gives 5.3")
def test_a_shops_return_on_ad_spend_is_recovered_past_its_campaigns(advertising_shop):
    assert advertising_shop.effects()["effect"][0] == pytest.approx(4, abs=0.8)


@pytest.mark.system
def test_rate_rises_seem_to_cut_unemployment_and_are_called_confounded(shared):
    table = fred_table(shared / "data/fred-md.csv")
    result = attribute(table, "UNRATE", ["CPIAUCSL", "FEDFUNDS", "INVEST"], 24, horizon=4)
    rates = result.effects().row(1, named=True)
    assert rates["upper"] < 0
    assert rates["verdict"] == "confounded"
    assert result.forecast()["date"].equals(table["date"].tail(4))
