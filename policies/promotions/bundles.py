"""The best "buy n, get a share off" for each SKU."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from models.curves import DemandCurves, Floats
from policies.limits import Item, Limits
from policies.promotions.floor import deepest_discount
from policies.rules import POLICIES, Policy
from policies.shelf import Estimate, Shelf

QUANTITIES = (2, 3, 4)
DISCOUNTS = (0.05, 0.08, 0.1, 0.12, 0.15, 0.2)


@dataclass(frozen=True)
class BundleOffer:
    sku: str
    min_quantity: int
    discount: float
    gain: Estimate  # per day, against no bundle
    chance_of_loss: float
    take_up: float  # share of units that would sell in bundles


def plan_bundles(
    curves: DemandCurves,
    items: Sequence[Item],
    limits: Limits,
    policy: Policy = POLICIES["risk-averse"],
    quantities: Sequence[int] = QUANTITIES,
    discounts: Sequence[float] = DISCOUNTS,
    period_days: int = 1,
) -> list[BundleOffer]:
    """Offers that beat having none, best first. `items` should carry vouchers, but no bundle of their own."""
    if min(quantities, default=0) < 2 or not all(0 < discount < 1 for discount in discounts) or not discounts:
        raise ValueError("a bundle needs at least 2 units, and a discount between 0 and 1")
    shelf, offers = Shelf(curves, items, period_days), list(product(quantities, discounts))
    deepest = deepest_discount(shelf, limits)
    gains, take_up, values = [], [], []
    for quantity, discount in offers:
        gain, share = _outcome(shelf, quantity, discount)
        gains.append(gain.astype(np.float32))
        take_up.append(share)
        values.append(np.where(discount <= deepest, policy.values(gain[None])[0, 0], -np.inf))

    paying = np.flatnonzero(np.max(values, axis=0) > 0)
    best = np.argmax(values, axis=0)[paying]
    gain = np.array(gains)[best, :, paying].T.astype(float)
    losses, taken = (gain < 0).mean(0).tolist(), np.array(take_up)[best, paying].tolist()
    planned = [
        BundleOffer(curves.skus[at], *offers[offer], *figures)
        for at, offer, *figures in zip(paying, best, Estimate.each(gain), losses, taken, strict=True)
    ]
    return sorted(planned, key=lambda offer: -offer.gain.mean)


def _outcome(shelf: Shelf, quantity: int, discount: float) -> tuple[Floats, Floats]:
    single, bundled = shelf.curves.bundle_units(shelf.price, quantity, discount)
    share = bundled / (single + bundled)
    sold = np.minimum((single + bundled) * shelf.scale, shelf.supply)
    return sold * shelf.margin(shelf.price, share * discount) - shelf.profit_now, share.mean(0)
