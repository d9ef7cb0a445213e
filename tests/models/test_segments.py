from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from connectors.simulated import Scenario, order_lines, simulate
from models.errors import NotEnoughData
from models.segments import fit_segments, label_orders


def test_a_buyer_is_new_then_returning_then_lapsed():
    days = [date(2026, 1, 1) + timedelta(day) for day in (0, 0, 90, 181)]
    labelled = label_orders(pl.DataFrame({"date": days, "buyer_key": "a"})).sort("date")
    assert labelled["segment"].to_list() == ["new", "new", "returning", "lapsed"]


@pytest.fixture(scope="module")
def orders():
    """Long enough to hold the first purchase of those who lapse, and without the true segment."""
    market = simulate(Scenario(skus=60, days=420, volume=4, bundles=False), seed=2)
    lines = order_lines(market).drop("segment").with_columns(date=pl.col("ordered_at").dt.date())
    return lines.join(market.panel().select("date", "sku", "voucher"), on=("date", "sku")).unique(
        "order_id", keep="first"
    )


def test_lapsed_buyers_answer_vouchers_most_and_regulars_least(orders):
    response = fit_segments(orders)
    new, returning, lapsed = response.difference
    assert lapsed < new < returning
    assert response.share @ response.difference == pytest.approx(0)
    assert response.share == pytest.approx([0.6, 0.28, 0.12], abs=0.06)


def test_with_no_voucher_ever_the_segments_stay_alike_and_uncertain(orders):
    response = fit_segments(orders.with_columns(voucher=0.0))
    assert response.difference == pytest.approx(0)
    assert np.sqrt(np.diag(response.covariance)).min() > 0.4


def test_orders_without_buyers_are_not_enough(orders):
    with pytest.raises(NotEnoughData, match="118 days"):
        fit_segments(orders.with_columns(buyer_key=pl.lit(None, pl.String)))
