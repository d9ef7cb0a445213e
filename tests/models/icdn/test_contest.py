from dataclasses import fields, replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from models.curves import DemandCurves, Neighbours
from models.icdn.contest import compare_cross_effects, with_cross_effects
from tests.models.icdn.shops import PULL, SKUS, TAKER, VICTIM, fitted


def curves(skus=SKUS, draws=1):
    ones = np.ones((draws, len(skus)))
    return replace(
        DemandCurves(**{field.name: 0 * ones for field in fields(DemandCurves)}),
        skus=tuple(skus),
        usual_price=100 * ones[0],
        base_units=25 * ones,
        elasticity=-2.5 * ones,
        neighbours=(Neighbours(np.zeros(len(skus), int), ones[0] / len(skus), 0.1 * ones),),
    )


def scored(days, pull):
    """Forecasts that know nothing of TAKER's pull on VICTIM."""
    rng = np.random.default_rng(0)
    price = 100 * np.exp(rng.normal(0, 0.1, (days, len(SKUS))))
    mean = curves().units(price)
    rate = mean.copy()
    rate[:, SKUS.index(VICTIM)] *= (price[:, SKUS.index(TAKER)] / 100) ** pull
    dates = [fitted(-4.0).last_date + timedelta(day + 1) for day in range(days) for _ in SKUS]
    columns = {"price": price.ravel(), "units": rng.poisson(rate).ravel(), "mean": mean.ravel()}
    return pl.DataFrame({"date": dates, "sku": SKUS * days, "dispersion": 100.0, **columns})


@pytest.mark.parametrize(("days", "pull", "wins"), [(90, PULL, True), (90, 0, False), (12, PULL, False)])
def test_icdn_wins_only_on_enough_held_out_days_that_bear_it_out(days, pull, wins):
    assert compare_cross_effects(fitted(-4.0), curves(), scored(days, pull)).icdn_wins is wins


def test_days_that_icdn_learned_from_are_no_evidence():
    seen = scored(90, PULL).with_columns(pl.col("date") - timedelta(90))
    contest = compare_cross_effects(fitted(-4.0), curves(), seen)
    assert (contest.icdn_wins, contest.days) == (False, 0)


def test_only_cross_effects_change_and_new_skus_keep_theirs():
    skus = ["new", *reversed(SKUS[1:])]
    before = curves(skus, draws=50)
    after = with_cross_effects(before, fitted(-4.0))
    price = np.where(np.array(skus) == TAKER, 90.0, 100.0)
    ratio = dict(zip(skus, (after.units(price) / before.units(price)).mean(0), strict=True))
    assert ratio["new"] == pytest.approx(1) and ratio[TAKER] == pytest.approx(1)
    assert ratio[VICTIM] == pytest.approx(0.9**PULL, rel=0.06)


def test_spillover_is_the_slope_of_the_others_profit():
    after = with_cross_effects(curves(draws=3), fitted(-4.0))
    profit = np.random.default_rng(0).uniform(1, 9, (3, len(SKUS)))
    moves = np.eye(len(SKUS))[:, None]
    expected = (after.neighbours[0].shift(moves) * profit).sum(-1).T
    np.testing.assert_allclose(after.spillover(profit), expected, atol=1e-9)
