from datetime import UTC, datetime, time, timedelta

import numpy as np
import polars as pl
import pytest

from agent.cycle import retraining
from agent.daemon import Daemon
from agent.services import estimates, import_log, imports, shops, slow_models
from agent.services.diagnosis import diagnose
from agent.services.slow_models import ATTRIBUTION, ICDN
from models.errors import FitFailed, NotEnoughData
from models.icdn.contest import Rivals
from tests.agent.world import ANA, SHOP, Inline, World
from tests.models.icdn.shops import TAKER, VICTIM, shop


def retrain_all(world):
    for shop_id, model in retraining.due(world.agent):
        retraining.retrain(world.agent, shop_id, model, Inline())


def test_a_shop_with_too_little_is_told_so_and_not_tried_until_it_has_more(file_shop):
    with pytest.raises(NotEnoughData, match="Not worked out yet"):
        slow_models.attribution(file_shop.agent, SHOP)
    retraining.retrain(file_shop.agent, SHOP, ATTRIBUTION, Inline())
    with pytest.raises(NotEnoughData, match="ad spend"):
        slow_models.attribution(file_shop.agent, SHOP)
    assert retraining.due(file_shop.agent) == [(SHOP, ICDN)]
    file_shop.add({"sku": ["S00000"], "cost": [1]}, "more.csv")
    file_shop.cycle()
    assert (SHOP, ATTRIBUTION) in retraining.due(file_shop.agent)


@pytest.mark.system
def test_icdn_is_retrained_every_four_weeks_and_steers_prices_only_after_winning(tmp_path, monkeypatch):
    world = World(tmp_path, by_api=False)
    shops.create_shop(world.agent, SHOP, ANA, seed=1, currency="THB")
    sales = shop(-4.0, days=300, pull=3.0).with_columns(pl.col("price").round(2))
    cut = sales["date"].max() - timedelta(130)

    def add_through(days):
        world.clock.now = datetime.combine(cut + timedelta(days + 1), time(6), UTC)
        world.add(sales.filter(pl.col("date") <= cut + timedelta(days)), f"{days}.csv")
        world.cycle()

    def uses_icdn():
        return isinstance(estimates.outlook(world.agent, SHOP).curves.neighbours[0], Rivals)

    add_through(0)
    retrain_all(world)
    assert slow_models.demand_map(world.agent, SHOP).takes_sales_from(TAKER)["sku"][0] == VICTIM
    assert not uses_icdn()

    add_through(27)
    assert (SHOP, ICDN) not in retraining.due(world.agent)
    add_through(100)
    retrain_all(world)
    assert slow_models.demand_map(world.agent, SHOP).warm and uses_icdn()
    assert "forecast better than" in next(diagnose(world.agent, SHOP)).detail

    def fail(*_):
        raise FitFailed("no luck")

    add_through(130)
    monkeypatch.setattr(retraining, "train_icdn", fail)
    retrain_all(world)
    assert slow_models.demand_map(world.agent, SHOP).last_date == cut + timedelta(100) and not uses_icdn()

    imports.undo(world.agent, SHOP, import_log.listing(world.agent, SHOP)[1].id, ANA)
    with pytest.raises(NotEnoughData):
        slow_models.demand_map(world.agent, SHOP)


def test_retraining_waits_for_a_lull_but_not_for_ever():
    lulls = retraining.Lulls(0)
    ticks = [(10, True), (12, False), (16, False), (300, True), (620, True), (625, True)]
    assert [lulls.allow(*tick) for tick in ticks] == [False, False, True, False, True, False]


def test_the_daemon_retrains_by_itself(file_shop, monkeypatch):
    def too_little(*_):
        raise NotEnoughData("more, please")

    monkeypatch.setattr(retraining, "train_icdn", too_little)
    monkeypatch.setattr(retraining, "LULL_SECONDS", 0)
    daemon = Daemon(file_shop.agent, Inline())
    daemon.start()
    try:
        for _ in range(600):
            if (SHOP, ICDN) in retraining.due(file_shop.agent):
                file_shop.agent.stopping.wait(0.05)
    finally:
        daemon.stop()
    with pytest.raises(NotEnoughData, match="more, please"):
        slow_models.demand_map(file_shop.agent, SHOP)


@pytest.mark.system
def test_a_retrained_ad_model_gives_its_lag_weights_to_the_next_fit(tmp_path):
    world = World(tmp_path, by_api=False)
    shops.create_shop(world.agent, SHOP, ANA, seed=1, currency="THB")
    rng, days = np.random.default_rng(0), 150
    spend = rng.gamma(2, 100, days).round(2)
    dates = [world.clock.now.date() - timedelta(days - day) for day in range(days)]
    sales = pl.concat(
        pl.DataFrame({"date": dates, "sku": sku, "price": 100.0, "ad_spend": spend / 2}).with_columns(
            units=rng.poisson(30 + 0.1 * np.convolve(spend, [0, 0.2, 0, 0.8])[:days])
        )
        for sku in ("TEA", "MUG")
    )

    def weights_in_use():
        return estimates.fit_of(world.agent, SHOP).posterior.context.ad_lag_weights

    world.add(sales.filter(pl.col("date") < dates[-2]), "first.csv")
    world.cycle()
    retraining.retrain(world.agent, SHOP, ATTRIBUTION, Inline())
    learned = slow_models.attribution(world.agent, SHOP).ad_lag_weights()
    assert (np.argmax(learned), weights_in_use()) == (3, ())

    for day in dates[-2:]:  # the second day is forecast from a posterior stored with the weights
        world.add(sales.filter(date=day), f"{day}.csv")
        world.cycle()
        assert weights_in_use() == learned
    assert estimates.fit_of(world.agent, SHOP).posterior.report.warm
