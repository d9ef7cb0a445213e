"""A sale whose discounts go where they sell the most for the least profit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np

from models.curves import Codes, DemandCurves
from policies.band import groups, keep_pack_order
from policies.limits import Item, Limits
from policies.promotions.floor import deepest_discount
from policies.rounding import PriceGrid
from policies.rules import POLICIES, Policy
from policies.shelf import Estimate, Shelf

TIERS = (0.05, 0.1, 0.15, 0.2, 0.3)


@dataclass(frozen=True)
class SaleLine:
    sku: str
    discount: float  # its tier
    price: Decimal
    elasticity: float
    units_change: float
    gain: Estimate  # per day, against the same day at regular prices


@dataclass(frozen=True)
class SalePlan:
    lines: list[SaleLine]  # deepest tier first; SKUs left at their regular price are not listed
    gain: Estimate
    average_discount: float  # over the whole shop, weighted by regular takings


def plan_sale(
    curves: DemandCurves,
    items: Sequence[Item],
    limits: Limits,
    average_discount: float = 0.0,
    tiers: Sequence[float] = TIERS,
    campaign: bool = True,
    policy: Policy = POLICIES["risk-averse"],
    period_days: int = 1,
) -> SalePlan:
    """Give each SKU the tier that pays, then deepen the cheapest until `average_discount` is reached.

    It stops short if the floors allow no more. Gains assume that search rank has followed the price, so a
    sale of a day or two sells somewhat less.
    """
    if not tiers or not all(0 < tier < 1 for tier in tiers) or not 0 <= average_discount < 1:
        raise ValueError("discounts must lie between 0 and 1")
    if campaign:
        curves = replace(curves, base_units=curves.base_units * np.exp(curves.campaign))
    shelf, grid = Shelf(curves, items, period_days), PriceGrid(limits)
    depths, every = np.array([0.0, *sorted(tiers)]), np.arange(len(curves.skus))
    prices = grid.down(shelf.price * (1 - depths[:, None]))
    prices[0] = shelf.price
    keep_pack_order(prices, shelf.items, grid)
    allowed = (prices > 0) & (1 - prices / shelf.price <= deepest_discount(shelf, limits))
    prices = np.where(allowed, prices, shelf.price)
    gains = np.nan_to_num([shelf.gain(price) for price in prices])
    allowed[0] = True
    takings = np.nan_to_num(shelf.demand(shelf.price).mean(0) * shelf.price)
    values, given = np.where(allowed, policy.values(gains)[:, 0], -np.inf), depths[:, None] * takings
    for family in groups(shelf.items, "family"):
        values[:, family], given[:, family] = (
            part[:, family].sum(1, keepdims=True) for part in (values, given)
        )

    def reached(tier: Codes) -> float:
        return float(depths[tier] @ takings / max(takings.sum(), 1e-12))

    # Raise the worth put on each 1 of discount until enough of it is given.
    for worth in (0, *np.geomspace(1e-3, 1e2, 600)):
        tier = (values + worth * given).argmax(0)
        if reached(tier) >= average_discount:
            break

    price, gain = prices[tier, every], gains[tier, :, every].T
    change = shelf.demand(price).mean(0) / shelf.demand(shelf.price).mean(0) - 1
    elasticity, estimates = shelf.elasticity.mean(0), Estimate.each(gain)
    lines = [
        SaleLine(
            curves.skus[at],
            float(depths[tier[at]]),
            grid.money(price[at]),
            float(elasticity[at]),
            float(change[at]),
            estimates[at],
        )
        for at in np.flatnonzero(tier)
    ]
    lines.sort(key=lambda line: (-line.discount, line.elasticity))
    return SalePlan(lines, Estimate.of(gain.sum(1)), reached(tier))
