"""The views that rest on ICDN, and on the ad and trend model."""

from datetime import UTC, datetime, time, timedelta

import numpy as np
import polars as pl
import pytest

from agent.cycle import retraining
from agent.services import shops
from agent.services.slow_models import ATTRIBUTION, ICDN
from agent.web.app import create_app
from models.attribution.result import Attribution, Band, Changes
from tests.agent.web.clients import signed_in
from tests.agent.world import ANA, SHOP, Inline
from tests.models.icdn.shops import TAKER, VICTIM, shop


def band(*means):
    return Band(np.array(means, float), np.array(means) * 0.5, np.array(means) * 1.5)


def ads_with_a_break():
    dates, level, one = (
        np.arange("2026-05-01", "2026-05-05", dtype="datetime64[D]"),
        band(9, 9, 4, 4),
        np.ones(1),
    )
    changes = Changes(
        dates[2:3], dates[1:2], dates[3:], one * 0.9, one * -500, one, np.array([[0.0, 0, 1, 1]])
    )
    return Attribution(
        outcome="revenue", drivers=("ad_spend",), period_days=1, dates=dates, actual=level.mean,
        fitted=level.mean, level=level, effect=band(4), weights=band([0.2, 0.8]),
        contribution=np.ones((4, 1)), total_contribution=band(4), verdicts=("confounded",),
        reasons=("It follows the outcome.",), follows_p=one, anticipates_p=one, changes=changes,
        later_dates=dates + 4, later=level,
    )  # fmt: skip


def test_ads_have_a_page_and_change_points_stand_beside_drift(app, api_shop, monkeypatch):
    monkeypatch.setattr(retraining, "train_attribution", lambda *_: ads_with_a_break())
    retraining.retrain(api_shop.agent, SHOP, ATTRIBUTION, Inline())
    with api_shop.agent.changing(SHOP) as (db, stored):
        stored.save(db, health={**stored.state.health, "drifting": True})
    mali = signed_in(app, "mali")

    page = mali.get(f"/shops/{SHOP}/ads").text
    assert all(words in page for words in ("฿4.00", "be trusted", "1 day later", "It follows revenue."))
    for path in ("/", f"/shops/{SHOP}/trust", f"/shops/{SHOP}/ads"):
        assert "broke around 3 May 2026, with a step of −฿500" in mali.get(path).text
    assert mali.get(f"/api/shops/{SHOP}/ads").json()["change_points"][0]["date"] == "2026-05-03"
    assert "Drifting" in mali.get("/queue").text


@pytest.mark.system
@pytest.mark.parametrize("database", [None])
def test_a_planted_rival_is_shown_as_losing_sales(empty):
    shops.create_shop(empty.agent, SHOP, ANA, seed=1, currency="THB")
    sales = shop(-4.0, days=168, pull=3.0).with_columns(pl.col("price").round(2))
    empty.clock.now = datetime.combine(sales["date"].max() + timedelta(1), time(6), UTC)
    empty.add(sales)
    empty.cycle()
    retraining.retrain(empty.agent, SHOP, ICDN, Inline())
    mali, cheaper = (
        signed_in(create_app(empty.agent), "mali"),
        round(sales.filter(sku=TAKER)["price"].min(), 2),
    )

    assert mali.get(f"/api/shops/{SHOP}/rivals", params={"sku": TAKER}).json()[0]["sku"] == VICTIM
    moved = mali.post(f"/api/shops/{SHOP}/what-if/switching", json={"prices": {TAKER: cheaper}}).json()
    assert min(moved, key=lambda row: row["change"])["sku"] == VICTIM
    for path in (f"product?sku={TAKER}", f"what-if?sku={TAKER}&price={cheaper}"):
        assert f"product?sku={VICTIM}" in mali.get(f"/shops/{SHOP}/{path}").text
