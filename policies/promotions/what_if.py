"""What would happen at prices that a person has in mind."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from models.curves import DemandCurves, Floats
from models.errors import NotEnoughData
from policies.advice import BEYOND_SEEN
from policies.guard import Breach, Write, WriteKind, check_writes
from policies.limits import Item, Limits
from policies.shelf import Estimate, Shelf


@dataclass(frozen=True)
class WhatIfLine:
    """Figures are per day. Profit is None without a cost."""

    sku: str
    price: Decimal
    units_now: Estimate
    units: Estimate
    profit_now: Estimate | None
    profit: Estimate | None
    extrapolated: bool  # far from any price seen, so the interval is too narrow
    breach: Breach | None  # why the guard would refuse this price


@dataclass(frozen=True)
class WhatIf:
    lines: list[WhatIfLine]
    gain: Estimate | None  # to the whole shop; None if a changed SKU has no cost
    chance_of_loss: float | None


def what_if(
    curves: DemandCurves,
    items: Sequence[Item],
    limits: Limits,
    prices: Mapping[str, Decimal],
    period_days: int = 1,
) -> WhatIf:
    """All of `prices` change together, and buyers switch among them and their neighbours."""
    shelf = Shelf(curves, items, period_days)
    new, writes = shelf.price.copy(), []
    for sku, price in prices.items():
        if not (price.is_finite() and price > 0):
            raise ValueError(f"the price of {sku} must be above 0, not {price}")
        at = shelf.position.get(sku)
        if at is None or (item := shelf.items[at]) is None or np.isnan(curves.usual_price[at]):
            raise NotEnoughData(f"There is no demand estimate for SKU {sku!r}.")
        new[at] = float(price)
        writes.append(Write(sku, price, WriteKind.PRICE, item.live))
    breaches = check_writes(writes, items, limits)
    before, after = (
        np.minimum(curves.units(price, shelf.discount) / period_days, shelf.supply)
        for price in (shelf.price, new)
    )
    profit = after * shelf.margin(new)
    unseen = (new < curves.lowest_seen / BEYOND_SEEN) | (new > curves.highest_seen * BEYOND_SEEN)
    lines = [
        WhatIfLine(
            sku,
            prices[sku],
            Estimate.of(before[:, at]),
            Estimate.of(after[:, at]),
            _if_known(shelf.profit_now[:, at]),
            _if_known(profit[:, at]),
            bool(unseen[at]),
            breaches.get(sku),
        )
        for sku, at in ((sku, shelf.position[sku]) for sku in prices)
    ]
    if any(line.profit is None for line in lines):
        return WhatIf(lines, None, None)
    gain = np.nansum(profit - shelf.profit_now, axis=1)
    return WhatIf(lines, Estimate.of(gain), float((gain < -1e-9).mean()))


def _if_known(draws: Floats) -> Estimate | None:
    return Estimate.of(draws) if np.isfinite(draws).all() else None
