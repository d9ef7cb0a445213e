from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from models.errors import NotEnoughData
from models.mahcem import fit
from models.mahcem.checks import run_checks


def one_sku(units, price=100.0, step=1, sku="A"):
    dates = [date(2026, 1, 1) + timedelta(step * day) for day in range(len(units))]
    return pl.DataFrame({"date": dates, "sku": sku, "price": price, "units": units})


STEADY = np.random.default_rng(0).poisson(5, 120)
TWO_PRICES = np.tile(np.repeat([100.0, 110.0], 10), 6)


@pytest.mark.parametrize(
    "panel",
    [
        one_sku(STEADY),
        one_sku([3]),
        one_sku([0] * 120, TWO_PRICES),
        one_sku([0] * 60 + [100_000] + [0] * 59, TWO_PRICES),
        one_sku(STEADY, [None] * 120),
        one_sku(STEADY * 10**6, 25_000_000.0),
        one_sku(STEADY[:6], step=7),
    ],
    ids=["fixed price", "one row", "no sales", "one huge order", "no price", "millions", "six weeks"],
)
def test_no_evidence_gives_a_wide_prior_led_answer(panel):
    posterior = fit(panel)
    row = posterior.elasticities().row(0, named=True)
    assert row["evidence"].startswith("prior-led")
    assert -3.5 < row["elasticity"] < -1
    assert row["upper"] - row["lower"] > 4
    assert np.isfinite(posterior.curves(5).base_units).all()
    assert "pass" not in {check.verdict for check in run_checks(panel, posterior)}


def test_the_currency_unit_changes_nothing(panel, posterior):
    dong = fit(panel.with_columns(pl.col("price", "ad_spend", "competitor_price") * 25_000)).elasticities()
    assert np.allclose(dong["elasticity"], posterior.elasticities()["elasticity"], atol=0.01)


def test_one_huge_order_does_not_move_the_shop(panel, posterior):
    spiked = panel.with_columns(
        units=pl.when(pl.int_range(pl.len()) == panel["perturbation"].arg_min())
        .then(50_000)
        .otherwise("units")
    )
    before, after = posterior.elasticities(), fit(spiked).elasticities()
    assert (after["elasticity"] - before["elasticity"]).abs().max() < 0.3


@pytest.mark.parametrize(("step", "period_days"), [(1, 1), (7, 7), (14, 14)])
def test_the_period_is_told_from_the_dates(step, period_days):
    assert fit(one_sku(STEADY[:20], step=step)).period_days == period_days


def test_months_are_periods_too():
    months = pl.date_range(date(2024, 1, 1), date(2026, 1, 1), "1mo", eager=True)
    panel = one_sku(STEADY[:25] * 20).with_columns(date=months)
    assert fit(panel[:-1]).forecast(panel[-1:])["mean"][0] == pytest.approx(100, rel=0.4)


def test_an_empty_panel_is_refused():
    with pytest.raises(NotEnoughData):
        fit(one_sku([1]).clear())


_ROW = st.tuples(
    st.sampled_from([0, 0, 0, 1, 2, 7, 300, 10**6]),
    st.sampled_from([None, 0.0, 0.01, 9.0, 10.0, 11.0, 1e7]),
    st.sampled_from([None, 0, 5, 10**5]),
)


@settings(max_examples=25, phases=[Phase.generate])
@given(
    st.lists(st.lists(_ROW, min_size=1, max_size=30), min_size=1, max_size=3),
    st.sampled_from(["listed", "orders"]),
)
def test_wild_rows_never_give_nan(histories, source):
    panel = pl.concat(
        [
            one_sku(
                [row[0] for row in rows], pl.Series([row[1] for row in rows], dtype=pl.Float64), sku=str(sku)
            ).with_columns(
                impressions=pl.Series([row[2] for row in rows], dtype=pl.Int64), price_source=pl.lit(source)
            )
            for sku, rows in enumerate(histories)
        ]
    )
    table = fit(panel).elasticities()
    assert len(table) == len(histories)
    assert np.isfinite(table.select("elasticity", "lower", "upper", "prior_share").to_numpy()).all()
