"""A shop's items as arrays in the order of its demand curves, and the profit that a price would bring."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from models.curves import DemandCurves, Floats
from policies.economics import Costs
from policies.limits import Item

Flags = NDArray[np.bool_]

RESTOCK_DAYS = 14  # stock on hand is assumed to have to last this long


def column(items: Sequence[Item | None], read: Callable[[Item], Decimal | float | None]) -> Floats:
    """One number for each item; NaN where the item or the number is missing."""
    values = (None if item is None else read(item) for item in items)
    return np.array([np.nan if value is None else float(value) for value in values])


@dataclass(frozen=True)
class Estimate:
    """A posterior mean with its 90% interval."""

    mean: float
    lower: float
    upper: float

    @classmethod
    def of(cls, draws: Floats) -> "Estimate":
        return cls(float(draws.mean()), *np.quantile(draws, [0.05, 0.95]).tolist())

    @classmethod
    def each(cls, draws: Floats) -> list["Estimate"]:
        """Of [draw, sku]."""
        return [
            cls(*row) for row in np.c_[draws.mean(0), np.quantile(draws, [0.05, 0.95], axis=0).T].tolist()
        ]


class Shelf:
    """Results are per day and [draw, sku]; NaN for a SKU with no item, cost or finite posterior."""

    def __init__(self, curves: DemandCurves, items: Sequence[Item], period_days: int = 1) -> None:
        by_sku = {item.sku: item for item in items}
        self.curves, self.period_days = curves, period_days
        self.items = [by_sku.get(sku) for sku in curves.skus]
        self.position = {sku: index for index, sku in enumerate(curves.skus)}
        self.price = column(self.items, lambda item: item.price)
        self.discount = np.nan_to_num(self._costs(lambda costs: costs.discount_share))
        self.kept = self._costs(lambda costs: costs.kept)
        self._margin_at_zero = self._costs(lambda costs: costs.margin(Decimal(0)))
        stock = column(self.items, lambda item: item.stock)
        self.supply = np.where(np.isnan(stock), np.inf, np.maximum(stock, 0) / RESTOCK_DAYS)

    def _costs(self, read: Callable[[Costs], Decimal]) -> Floats:
        return column(self.items, lambda item: read(item.costs) if item.costs else None)

    def margin(self, price: ArrayLike, further_discount: ArrayLike = 0.0) -> Floats:
        paid = np.asarray(price) * (1 - self.discount) * (1 - np.asarray(further_discount))
        margin: Floats = paid * self.kept + self._margin_at_zero
        return margin

    @cached_property
    def scale(self) -> Floats:
        """Turns a SKU's own curve into daily units under today's vouchers and its neighbours' prices."""
        today = self.curves.units(self.price, self.discount)
        return today / self.curves.own_units(self.price) / self.period_days

    def demand(self, price: ArrayLike) -> Floats:
        """Units wanted when each SKU alone moves to `price`."""
        return self.curves.own_units(price) * self.scale

    def profit(self, price: ArrayLike) -> Floats:
        profit: Floats = np.minimum(self.demand(price), self.supply) * self.margin(price)
        return profit

    @cached_property
    def profit_now(self) -> Floats:
        return self.profit(self.price)

    @cached_property
    def spillover(self) -> Floats:
        """Slope of the neighbours' profit in each SKU's log price. A sold-out neighbour gains nothing."""
        responsive = np.where(self.demand(self.price) < self.supply, self.profit_now, 0)
        return self.curves.spillover(np.nan_to_num(responsive, posinf=0, neginf=0))

    def gain(self, price: ArrayLike) -> Floats:
        """The whole shop's gain when each SKU alone moves to `price`."""
        change = np.log(np.asarray(price) / self.price)
        gain: Floats = self.profit(price) - self.profit_now + self.spillover * change
        return gain

    @cached_property
    def elasticity(self) -> Floats:
        """At today's price."""
        change = np.log(self.price / self.curves.usual_price)
        elasticity: Floats = self.curves.elasticity + self.curves.bend * change
        return elasticity
