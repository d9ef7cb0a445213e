"""One SKU in depth: its curves, the evidence behind them, and the room that its limits leave."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from agent.context import Agent
from agent.services import slow_models
from agent.services.estimates import as_input_error, outlook
from models.curves import Floats
from models.errors import NotEnoughData
from policies.band import Band, base_band
from policies.rounding import PriceGrid
from policies.shelf import Estimate, Shelf

POINTS, REACH = 21, 0.2  # the curves' prices, and how far they go each side of today's
RIVAL_CUT = 0.1


@dataclass(frozen=True)
class CurvePoint:
    """Per day. `profit` counts sales that move to or from the shop's other listings; None without a cost."""

    price: float
    units: Estimate
    profit: Estimate | None


@dataclass(frozen=True)
class Bound:
    """The furthest valid prices that one limit allows."""

    limit: str
    lowest: Decimal | None
    highest: Decimal | None


@dataclass(frozen=True)
class Demand:
    elasticity: dict[str, Any]  # its row of `Posterior.elasticities`
    curve: list[CurvePoint]
    lowest_seen: float
    highest_seen: float
    margin: float | None  # of one sale at today's price
    bounds: list[Bound]  # on the next price


def demand(agent: Agent, shop_id: str, sku: str) -> Demand:
    view = outlook(agent, shop_id)
    shelf = Shelf(view.curves, view.items, view.posterior.period_days)
    at = shelf.position.get(sku)
    if at is None or (item := shelf.items[at]) is None or np.isnan(view.curves.usual_price[at]):
        raise NotEnoughData(f"There is no demand estimate for SKU {sku!r} yet: it needs some sales first.")
    margin, limits = shelf.margin(shelf.price)[at], view.shop.limits
    variations = [each for each in view.items if item.product is not None and each.product == item.product]
    return Demand(
        view.posterior.elasticities().filter(sku=sku).row(0, named=True),
        _curve(_alone(shelf, at)),
        float(view.curves.lowest_seen[at]),
        float(view.curves.highest_seen[at]),
        float(margin) if np.isfinite(margin) else None,
        _bounds(base_band([item, *variations], limits), PriceGrid(limits)),
    )


def rivals(agent: Agent, shop_id: str, sku: str) -> list[dict[str, Any]]:
    """What this SKU takes sales from when it is `RIVAL_CUT` cheaper, by ICDN. Units are per day."""
    demand_map = slow_models.demand_map(agent, shop_id)
    with as_input_error():
        table = demand_map.takes_sales_from(sku, cut=RIVAL_CUT)
    return table.with_columns(pl.col("units_lost", "lower", "upper") / demand_map.period_days).to_dicts()


def switching(agent: Agent, shop_id: str, prices: Mapping[str, Decimal]) -> list[dict[str, Any]]:
    """Every SKU's units a day at these prices against its usual ones, by ICDN; the most affected first."""
    demand_map = slow_models.demand_map(agent, shop_id)
    with as_input_error():
        table = demand_map.what_if(prices).drop("shop").sort(pl.col("change").abs(), descending=True)
    daily = pl.col("usual_units", "units", "change", "lower", "upper") / demand_map.period_days
    return table.with_columns(daily).to_dicts()


def _alone(shelf: Shelf, at: int) -> Shelf:
    """One SKU's shelf, which keeps its neighbours' pull, so that a curve costs the same in any shop."""
    arrays = {
        name: each[..., [at]] for name, each in vars(shelf.curves).items() if isinstance(each, np.ndarray)
    }
    curves = replace(shelf.curves, skus=(shelf.curves.skus[at],), neighbours=(), **arrays)  # type: ignore[arg-type]
    alone = Shelf(curves, [item for item in shelf.items[at : at + 1] if item], shelf.period_days)
    alone.scale, alone.spillover = shelf.scale[:, [at]], shelf.spillover[:, [at]]
    return alone


def _curve(alone: Shelf) -> list[CurvePoint]:
    prices = alone.price[0] * np.linspace(1 - REACH, 1 + REACH, POINTS)
    grid = prices[:, None, None]
    units, profits = alone.demand(grid), alone.profit_now + alone.gain(grid)
    return [
        CurvePoint(
            float(price), Estimate.of(sold), Estimate.of(profit) if np.isfinite(profit).all() else None
        )
        for price, sold, profit in zip(prices, units, profits, strict=True)
    ]


def _bounds(band: Band, grid: PriceGrid) -> list[Bound]:
    """Of the band's first SKU."""

    def side(prices: Floats | None, inward: Callable[[Floats], Floats]) -> Decimal | None:
        if prices is None or not 0 < prices[0] < np.inf:
            return None
        return grid.money(inward(prices[:1])[0])

    bounds = (
        Bound(limit, side(band.floors.get(limit), grid.up), side(band.ceilings.get(limit), grid.down))
        for limit in band.floors | band.ceilings
    )
    return [bound for bound in bounds if bound.lowest or bound.highest]
