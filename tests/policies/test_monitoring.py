from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from scipy.stats import kstest

from policies.anomalies import order_spike
from policies.gate import closed_loop_gate
from policies.monitoring import Scorecard
from policies.scoring import randomised_pit, score


def sales(days, skus=300, error=0.0, level=1.0, nudge=0.05, listing_size=1, learning=0.0, seed=0):
    """Counts whose slope differs by `error` from the forecast's, which closes `learning` of the gap."""
    rng = np.random.default_rng(seed)
    day, sku = np.divmod(np.arange(days * skus), skus)
    listing = sku // listing_size
    z = nudge * rng.choice([-1, 1], (days, skus))[day // 3, listing]
    usual, error = rng.lognormal(0.5, 1, skus)[sku], np.broadcast_to(error, days)[day]
    slope = -2 + learning * error
    truth = usual * np.exp((error - 2) * z) * np.broadcast_to(level, days)[day]
    return pl.DataFrame(
        {
            "date": np.datetime64("2026-01-01") + day,
            "sku": sku.astype(str),
            "listing": listing.astype(str),
            "units": rng.negative_binomial(8, 8 / (8 + truth)),
            "perturbation": z,
            "move": 0.0,
            "mean": usual * np.exp(slope * z),
            "dispersion": 8.0,
            "nudge_slope": slope,
        }
    )


def card(rows, width=0.05):
    return score(Scorecard(), rows, width, seed=0)


@pytest.fixture(scope="module")
def sound():
    return card(sales(30))


def after(days, before, then):
    return np.where(np.arange(days) < 16, before, then)


def test_pit_is_uniform_even_when_most_days_sell_nothing():
    rng, mean, dispersion = np.random.default_rng(0), np.full(5000, 0.3), np.full(5000, 2.0)
    pit = randomised_pit(rng.negative_binomial(2, 2 / 2.3, 5000), mean, dispersion, rng)
    assert kstest(pit, "uniform").pvalue > 0.01


def test_sound_forecasts_open_the_gate(sound):
    health, gate = sound.health(), closed_loop_gate(sound)
    assert health.coverage == pytest.approx(0.9, abs=0.01)
    assert (health.drifting, gate.open, gate.wait_days) == (False, True, 0)
    assert sum(sound.pit_histogram()) == 28 * 300


@pytest.mark.parametrize(("error", "word"), [(-1.0, "more"), (1.0, "less")])
def test_nudges_see_a_wrong_elasticity_that_coverage_cannot(error, word):
    scored = card(sales(28, error=error))
    health = scored.health()
    assert health.coverage == pytest.approx(0.9, abs=0.015)
    assert health.elasticity_error == pytest.approx(error, abs=0.4)
    assert health.drifting
    assert f"{word} sensitive" in health.reason
    assert not closed_loop_gate(scored).open


def test_a_model_that_learns_the_change_does_not_hide_it():
    assert card(sales(44, error=after(44, 0, -1.2), learning=1.0)).health().drifting


def test_other_price_moves_raise_the_alarm_but_cannot_open_the_gate():
    scored = card(sales(28, error=-1.0).with_columns(move="perturbation", perturbation=0.0))
    assert scored.health().drifting
    assert np.isnan(scored.health().elasticity_score)


def test_an_error_that_the_posterior_allowed_for_is_no_alarm():
    assert not card(sales(28, error=1.0), width=0.8).health().drifting


def test_variations_that_err_together_count_as_one():
    rows = sales(21, listing_size=10)
    copies = rows.with_columns(pl.col("units", "mean").first().over("date", "listing"))
    assert card(copies).health().standard_error > 2.5 * card(rows).health().standard_error


def test_sales_leaving_their_forecasts_raise_the_alarm_but_one_wild_day_does_not():
    assert "forecasts" in card(sales(22, level=after(22, 1, 3))).health().reason
    assert card(sales(22, level=after(22, 1, 3))).health().drifting
    assert not card(sales(22, level=np.where(np.arange(22) == 17, 10, 1))).health().drifting


def test_days_count_once_and_survive_storage(sound):
    rows = sales(30)
    stored = card(rows.filter(pl.col("date") < date(2026, 1, 1) + timedelta(10))).to_bytes()
    resumed = score(Scorecard.from_bytes(stored), rows, 0.05, seed=0)
    assert resumed.days.equals(sound.days)


@pytest.mark.parametrize("stored", [b"", b"[]", b'{"format": 2}', b'{"format": 1, "days": {}}'])
def test_a_corrupt_scorecard_is_named(stored):
    with pytest.raises(ValueError, match="scorecard"):
        Scorecard.from_bytes(stored)


def test_rows_without_a_forecast_are_left_out():
    rows = sales(1, skus=3).with_columns(mean=pl.Series([1.0, None, np.nan]))
    assert card(rows).days["rows"].to_list() == [1]


def test_the_expected_wait_comes_true():
    rows = sales(70, skus=40)
    wait = closed_loop_gate(card(rows.head(40 * 20))).wait_days
    assert 10 < wait <= 50
    assert card(rows.head(40 * (20 + wait))).health().standard_error == pytest.approx(1 / 2.8, rel=0.15)


@pytest.mark.parametrize(
    ("changes", "advice"), [({"nudge": 0}, "experiment plan"), ({"skus": 4}, "larger nudges")]
)
def test_the_gate_says_when_waiting_will_not_help(changes, advice):
    gate = closed_loop_gate(card(sales(10, **changes)))
    assert (gate.open, gate.wait_days) == (False, None)
    assert any(advice in check.detail for check in gate.checks)


def test_only_an_unexplained_rush_is_a_spike():
    usual = [100, 90, 900, 110, 95, 105, 100, 120, 98]
    marked = [orders == 900 for orders in usual]
    assert order_spike([*usual, 600], [*marked, False])
    assert order_spike([*usual, 600], [*marked, True]) is None
    assert order_spike([*usual, 200], [*marked, False]) is None
    assert order_spike([0, 1, 0, 0, 1, 0, 0, 5], [False] * 8) is None
    assert order_spike([1, 500], [False] * 2) is None
