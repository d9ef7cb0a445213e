"""Against the simulated market's truth. The full figures come from benchmarks/estimation."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from connectors.simulated import SCENARIOS, simulate
from models.mahcem import Settings, fit
from models.posterior import FleetPrior


def shop(name, seed=0, **changes):
    return simulate(replace(SCENARIOS[name], **{"skus": 100} | changes), seed)


def errors(posterior, market, column="elasticity"):
    both = posterior.elasticities().join(market.truth(), on="sku", suffix="_true")
    return (both[column] - both[f"{column}_true"]).to_numpy(), both["sd"].to_numpy()


@pytest.mark.parametrize("name", ["confounded", "orders-only", "hidden-promotions", "bundle-totals"])
def test_estimates_are_close_and_intervals_hold_the_truth(name):
    markets = [shop(name, seed) for seed in range(3)]
    error, sd = np.hstack([errors(fit(market.panel()), market) for market in markets])
    assert np.sqrt(np.mean(error**2)) < 0.65
    assert 0.82 < np.mean(np.abs(error) < 1.645 * sd) < 0.97


@pytest.mark.parametrize("name", ["inelastic", "elastic"])
def test_estimates_follow_the_data_far_from_the_prior(name):
    market = shop(name, skus=200)
    assert abs(errors(fit(market.panel()), market)[0].mean()) < 0.4


def test_traffic_splits_the_total_into_conversion_and_exposure(posterior, market):
    table = posterior.elasticities()
    assert np.allclose(table["elasticity"], table["conversion_elasticity"] + table["exposure_elasticity"])
    assert abs(errors(posterior, market, "exposure_elasticity")[0].mean()) < 0.25


def test_prices_known_only_on_days_with_a_sale_do_not_bias_the_estimate():
    market = shop("clean", skus=300)
    sold = pl.col("units") > 0
    orders = market.panel().select(
        "date", "sku", "category", "units", price=pl.when(sold).then("price"), price_source=pl.lit("orders")
    )
    assert abs(errors(fit(orders), market)[0].mean()) < 0.3
    naive = orders.filter(sold).drop("price_source")
    assert errors(fit(naive), market)[0].mean() > 0.4


def test_the_experiment_corrects_a_misleading_history():
    market = shop("hidden-promotions", skus=200)
    blind = fit(market.panel().drop("perturbation"))
    assert errors(blind, market)[0].mean() < -0.4 < errors(fit(market.panel()), market)[0].mean() < 0.4


def test_old_evidence_fades_after_elasticities_move():
    market = shop("thick", skus=60)
    market.shift_elasticities(-1.0)
    for _ in range(90):
        market.step()
    rigid = Settings(without=frozenset({"drift_recent", "drift_season", "drift_older", "own_drift"}))
    stale = errors(fit(market.panel(), settings=rigid), market)[0].mean()
    assert abs(errors(fit(market.panel()), market)[0].mean()) < 0.3 < stale


def test_a_new_shop_starts_from_the_others():
    fleet = FleetPrior.pool(fit(shop("elastic", seed).panel()) for seed in (1, 2, 3))
    new = shop("elastic", skus=10)
    first_days = new.panel(-3)
    alone, helped = (errors(fit(first_days, prior=prior), new) for prior in (None, fleet))
    assert abs(helped[0].mean()) < 0.6 < abs(alone[0].mean())
    assert helped[1].mean() < alone[1].mean()


def test_shops_in_one_panel_pool_but_keep_their_own_level():
    markets = {"a": shop("inelastic", skus=80), "b": shop("elastic", skus=80)}
    panel = pl.concat([market.panel().with_columns(shop=pl.lit(name)) for name, market in markets.items()])
    means = dict(fit(panel).elasticities().group_by("shop").agg(pl.mean("elasticity")).rows())
    for name, market in markets.items():
        assert means[name] == pytest.approx(market.truth()["elasticity"].mean(), abs=0.5)


def test_every_orange_juice_brand_is_plausible(shared):
    panel = pl.read_csv(shared / "data" / "orange-juice.csv.gz", try_parse_dates=True)
    medians = fit(panel).elasticities().group_by("sku").agg(pl.median("elasticity"))["elasticity"]
    assert len(medians) == 11
    assert medians.is_between(-4.5, -0.5).all()


@pytest.mark.system
def test_the_variational_fit_agrees_with_nuts():
    from models.mahcem.reference import compare_with_nuts

    panel = shop("orders-only", skus=6, days=70, experiment_days=40, late_share=0.0).panel()
    both = compare_with_nuts(panel, draws=1200)
    assert ((both["elasticity"] - both["nuts_elasticity"]) / both["nuts_sd"]).abs().max() < 0.2
    assert (both["sd"] / both["nuts_sd"]).is_between(0.85, 1.15).all()


def test_shop_wide_discounts_among_wild_days_are_neither_slow_nor_overconfident():
    rng = np.random.default_rng(0)
    days, skus = 120, 25
    change = np.repeat(rng.normal(0, 0.1, days // 5), 5)
    units = rng.poisson(np.exp(3 - 3.5 * change + rng.normal(0, 1.5, days)), (skus, days))
    panel = pl.DataFrame(
        {
            "date": pl.Series(np.tile(20_000 + np.arange(days), skus), dtype=pl.Int32).cast(pl.Date),
            "sku": np.repeat(np.arange(skus), days).astype(str),
            "price": np.tile(100 * np.exp(change), skus),
            "units": units.ravel(),
        }
    )
    posterior = fit(panel)
    table = posterior.elasticities()
    assert posterior.report.passes < 25
    assert (table["sd"] > 0.9).all()
    assert ((table["lower"] < -3.5) & (table["upper"] > -3.5)).all()


def test_many_small_categories_still_pool_and_warm_start_from_few():
    market = shop("orders-only", skus=300, days=120)
    few = market.panel()
    many = few.with_columns(category=pl.col("category") + (pl.col("sku").rank("dense") % 15).cast(pl.String))
    assert many["category"].n_unique() > 60
    posterior = fit(many, fit(few))
    assert posterior.report.warm
    assert errors(posterior, market)[0].std() < market.truth()["elasticity"].std()
    assert fit(few, posterior).report.warm
