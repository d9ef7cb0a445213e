"""Joint posterior draws of one shop's demand curves: all that a policy knows about demand."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Codes = NDArray[np.intp]


@dataclass(frozen=True)
class Neighbours:
    """SKUs that buyers switch between. A SKU's demand follows the others' share-weighted log price."""

    group: Codes  # [sku]
    weight: Floats  # [sku] share of its group's sales
    effect: Floats  # [draw, sku]

    def _others(self, values: Floats) -> Floats:
        totals = np.zeros((self.group.max() + 1, *values.shape[:-1]))
        np.add.at(totals, self.group, np.moveaxis(values, -1, 0))
        return np.moveaxis(totals[self.group], 0, -1) - values

    def shift(self, log_change: Floats) -> Floats:
        """Change in each SKU's log units when the others' log prices change."""
        return self.effect * self._others(self.weight * log_change)

    def spillover(self, profit: Floats) -> Floats:
        """Slope of the others' profit in each SKU's log price."""
        return self.weight * self._others(self.effect * profit)


@dataclass(frozen=True)
class BundleResponse:
    """Slopes on `bundle_terms`, each [draw, sku, term]."""

    orders: Floats  # log of the number of purchases
    take_up: Floats  # logit of the share of purchases that take the bundle


def bundle_terms(min_quantity: ArrayLike, discount: ArrayLike) -> Floats:
    """An offer as (is on, depth beyond 10% off, size beyond two), zero where there is none."""
    size, share = np.broadcast_arrays(np.asarray(min_quantity, float), np.asarray(discount, float))
    on = size >= 2
    terms = [on, on * np.log(0.9 / (1 - share)), np.log(np.maximum(size, 2) / 2)]
    return np.stack(terms, axis=-1)


@dataclass(frozen=True)
class DemandCurves:
    """Settled demand per ordinary period, once search rank has followed the price. Prices are buyers'.

    Arrays are [draw, sku] unless marked. Row d of every array is one joint draw. Price arguments
    broadcast against [draw, sku], so a [candidate, 1, sku] grid gives [candidate, draw, sku].
    """

    skus: tuple[str, ...]
    usual_price: Floats  # [sku]; NaN where no price was ever seen
    lowest_seen: Floats  # [sku]
    highest_seen: Floats  # [sku]
    dispersion: Floats  # [sku] negative-binomial concentration
    base_units: Floats  # at the usual price, with no promotion
    elasticity: Floats  # total, at the usual price
    bend: Floats  # change in elasticity per unit of log price
    voucher: Floats  # slope of log units on log(1 - voucher share)
    campaign: Floats  # log lift
    flash: Floats  # log lift
    bundle: BundleResponse
    neighbours: tuple[Neighbours, ...]

    def own_units(self, price: ArrayLike, voucher: ArrayLike = 0.0) -> Floats:
        """Each SKU's units at `price` while the others stay at their usual prices."""
        change = np.log(np.asarray(price) / self.usual_price)
        response = change * (self.elasticity + self.bend * change / 2)
        units: Floats = self.base_units * np.exp(response + self.voucher * np.log1p(-np.asarray(voucher)))
        return units

    def units(self, price: ArrayLike, voucher: ArrayLike = 0.0) -> Floats:
        """Units when every SKU moves to its `price` at once."""
        change = np.nan_to_num(np.log(np.asarray(price) / self.usual_price))
        switching = sum(group.shift(change) for group in self.neighbours)
        units: Floats = self.own_units(price, voucher) * np.exp(switching)
        return units

    def spillover(self, profit: Floats) -> Floats:
        """Slope of the rest of the shop's profit in each SKU's log price, given each SKU's `profit`."""
        return sum((group.spillover(profit) for group in self.neighbours), np.zeros_like(profit))

    def bundle_units(
        self, price: ArrayLike, min_quantity: ArrayLike, discount: ArrayLike
    ) -> tuple[Floats, Floats]:
        """Units sold singly and units sold in bundles under "buy `min_quantity`, get `discount` off"."""
        terms = bundle_terms(min_quantity, discount)
        purchases = self.own_units(price) * np.exp((self.bundle.orders * terms).sum(-1))
        share = terms[..., 0] / (1 + np.exp(-(self.bundle.take_up * terms).sum(-1)))
        return purchases * (1 - share), purchases * share * np.asarray(min_quantity)
