from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from models.errors import FitFailed
from models.mahcem import Settings, fit, likelihood, solver


def largest_gap(posterior, reference):
    ours, theirs = posterior.elasticities(), reference.elasticities()
    assert ours["sku"].equals(theirs["sku"])
    assert np.allclose(ours["sd"], theirs["sd"], rtol=0.03)
    return ((ours["elasticity"] - theirs["elasticity"]) / theirs["sd"]).abs().max()


def test_daily_updates_end_where_a_cold_fit_does_and_compile_nothing(panel, posterior):
    compiled = likelihood._expected_derivatives._cache_size()
    warm = None
    for days_ago in range(20, -1, -1):
        warm = fit(panel.filter(pl.col("date") <= posterior.last_date - timedelta(days_ago)), warm)
    assert largest_gap(warm, posterior) < 0.1
    assert warm.report.warm
    assert warm.report.passes < posterior.report.passes / 2
    assert likelihood._expected_derivatives._cache_size() == compiled


def test_the_same_day_twice_counts_once(panel, posterior):
    assert largest_gap(fit(panel, fit(panel, posterior)), posterior) < 0.05


def test_a_late_cancellation_revises_an_old_day(panel, posterior):
    cheap = pl.col("perturbation") < 0
    inflated = fit(panel.with_columns(units=pl.when(cheap).then(pl.col("units") * 2).otherwise("units")))
    assert inflated.elasticities()["elasticity"].mean() < posterior.elasticities()["elasticity"].mean() - 1
    assert largest_gap(fit(panel, inflated), posterior) < 0.1


def test_a_sliding_window_and_new_columns_still_warm_start(panel, posterior):
    short = Settings(history_days=200)
    before = fit(panel.drop("impressions", "voucher"), settings=Settings(history_days=300))
    assert largest_gap(fit(panel, before, short), fit(panel, settings=short)) < 0.1


def test_a_sku_launched_today_takes_after_its_category(panel, posterior):
    category = panel["category"][0]
    row = pl.DataFrame(
        {"date": [posterior.last_date + timedelta(1)], "sku": "NEW", "category": category, "price": 99.0}
    )
    updated = fit(pl.concat([panel, row], how="diagonal_relaxed"), posterior)
    table = updated.elasticities()
    new = table.filter(sku="NEW").row(0, named=True)
    assert updated.last_date == posterior.last_date
    assert new["elasticity"] == pytest.approx(table.filter(category=category)["elasticity"].mean(), abs=0.1)
    assert new["evidence"].startswith("prior-led")
    assert new["usual_price"] == 99
    assert 0.1 < updated.forecast(row)["mean"][0] < 20


def test_a_poisoned_warm_start_falls_back_to_a_cold_fit(panel, posterior):
    purchases = posterior.equations["purchases"]
    poisoned = replace(purchases, shape=purchases.shape * np.nan)
    recovered = fit(panel, replace(posterior, equations=posterior.equations | {"purchases": poisoned}))
    assert not recovered.report.warm
    assert largest_gap(recovered, posterior) == 0


def test_a_fit_that_does_not_settle_raises(panel, monkeypatch):
    monkeypatch.setattr(solver, "MAX_PASSES", 2)
    with pytest.raises(FitFailed, match="did not settle"):
        fit(panel)
