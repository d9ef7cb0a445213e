import subprocess
import sys
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from scipy import stats

from models.errors import NotEnoughData
from models.mahcem import backtest, fit
from models.mahcem.checks import run_checks
from models.posterior import Posterior


def verdicts(panel, posterior=None):
    return [check.verdict for check in run_checks(panel, posterior or fit(panel))]


def test_it_comes_back_whole_from_bytes_without_jax(posterior, tmp_path):
    assert Posterior.from_bytes(posterior.to_bytes()).elasticities().equals(posterior.elasticities())
    (tmp_path / "stored").write_bytes(posterior.to_bytes())
    code = (
        "import sys; from models.posterior import Posterior;"
        "Posterior.from_bytes(open(sys.argv[1], 'rb').read()).curves(3); assert 'jax' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "stored"], check=True)


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-999], lambda b: b[:9000] + b"x" * 50 + b[9050:]]
)
def test_damaged_bytes_are_refused(posterior, damage):
    with pytest.raises(ValueError, match="can't be read"):
        Posterior.from_bytes(damage(posterior.to_bytes()))


def test_draws_match_the_intervals_and_move_together(posterior):
    table, draws = posterior.elasticities(), posterior.curves(3000, seed=1).elasticity
    assert np.allclose(draws.mean(0), table["elasticity"], atol=0.05)
    assert np.allclose(draws.std(0), table["sd"], rtol=0.07)
    assert draws.mean(1).std() > 2 * table["sd"].mean() / np.sqrt(len(table))
    assert np.allclose(posterior.curves(0).elasticity[0], table["elasticity"])


def test_a_seed_gives_nearly_the_same_draw_a_day_later(panel, posterior):
    yesterday = fit(panel.filter(pl.col("date") < posterior.last_date), posterior)
    assert np.abs(yesterday.curves(20, 5).elasticity - posterior.curves(20, 5).elasticity).mean() < 0.06


def test_curves_give_the_markets_units_with_and_without_a_bundle(posterior, market):
    from connectors.simulated import Offers

    curves = posterior.curves(200)
    listed = market.conditions.listed & market.conditions.in_stock
    places = [curves.skus.index(sku) for sku in np.array(market.skus)[listed]]
    truth = market.expected_units(Offers.plain(market.regular_price))[listed]
    price = curves.usual_price.copy()
    price[places] = market.regular_price[listed]
    assert np.corrcoef(np.log(curves.units(price).mean(0)[places]), np.log(truth))[0, 1] > 0.9
    shallow, deep = (curves.bundle_units(price, 2, discount)[1].sum() for discount in (0.05, 0.15))
    assert 0 < shallow < deep
    assert curves.bundle_units(price, 0, 0)[1].sum() == 0


def test_evidence_shares_sum_to_one_and_credit_no_absent_experiment(panel, posterior):
    assert np.allclose(posterior.shares.sum(1), 1)
    assert posterior.shares[:, 0].mean() > 0.05
    assert np.allclose(fit(panel.drop("perturbation")).shares[:, 0], 0, atol=0.02)


def test_a_forecast_ignores_the_days_own_sales_and_traffic(panel, posterior):
    last = pl.col("date") == posterior.last_date
    before, rows = fit(panel.filter(~last), posterior), panel.filter(last)
    blind = before.forecast(rows.drop("units", "bundle_units", "impressions"))
    assert blind["mean"].equals(before.forecast(rows)["mean"])
    mean, size = blind["mean"].to_numpy(), blind["dispersion"].to_numpy()
    assert np.array_equal(blind["upper"], stats.nbinom.ppf(0.95, size, size / (size + mean)).clip(0))
    assert posterior.forecast(rows)["mean"].is_null().all()


def test_the_backtest_is_unbiased_and_beats_the_recent_mean(panel, posterior):
    forecasts = backtest(panel, posterior.last_date - timedelta(9))
    recent = panel.sort("date").select(
        "date", "sku", naive=pl.col("units").shift().rolling_mean(28, min_samples=1).over("sku")
    )
    both = forecasts.join(recent, on=["date", "sku"]).drop_nulls("naive")
    assert forecasts["mean"].null_count() == 0
    assert both["mean"].sum() == pytest.approx(both["units"].sum(), rel=0.08)
    assert ((both["mean"] - both["units"]) ** 2).mean() < ((both["naive"] - both["units"]) ** 2).mean()
    with pytest.raises(NotEnoughData, match="before and from"):
        backtest(panel, posterior.last_date + timedelta(1))


def test_a_sound_fit_fails_no_check(panel, posterior):
    assert set(verdicts(panel, posterior)) <= {"pass", "review"}


def test_checks_see_what_changed_in_the_held_out_weeks(panel, posterior):
    recent = pl.col("date") > posterior.last_date - timedelta(28)
    cheap = recent & (pl.col("perturbation") < 0)
    assert (
        verdicts(panel.with_columns(units=pl.when(cheap).then(pl.col("units") * 2).otherwise("units")))[0]
        == "fail"
    )
    ignored = panel.with_columns(bundle_units=pl.when(recent).then(0).otherwise("bundle_units"))
    assert verdicts(ignored)[2] == "fail"


def test_skus_unlike_their_category_are_named(panel):
    busiest = panel.group_by("sku").agg(pl.sum("units")).top_k(1, by="units")["sku"][0]
    steep = (pl.col("units") * (pl.col("price") / pl.col("price").median().over("sku")) ** -6).round()
    odd = panel.with_columns(units=pl.when(sku=busiest).then(steep).otherwise("units"))
    assert busiest in run_checks(odd, fit(odd))[1].detail


def test_missing_columns_give_no_evidence(panel):
    nudges, _, bundles, _ = verdicts(panel.select("date", "sku", "price", "units"))
    assert nudges == bundles == "no evidence"
