"""The range of prices open to each SKU, so that a policy proposes only what the guard will pass."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from models.curves import Floats
from policies.limits import Item, Limit, Limits
from policies.rounding import PriceGrid
from policies.shelf import column

Bounds = dict[Limit, Floats]  # NaN where a limit does not apply


@dataclass(frozen=True)
class Band:
    floors: Bounds
    ceilings: Bounds

    @property
    def low(self) -> Floats:
        low: Floats = np.fmax.reduce(list(self.floors.values()))
        return low

    @property
    def high(self) -> Floats:
        high: Floats = np.fmin.reduce(list(self.ceilings.values()))
        return high

    def tightest(self, index: int, rising: bool) -> Limit:
        bounds, sign = (self.ceilings, 1) if rising else (self.floors, -1)
        applying = {limit: sign * at[index] for limit, at in bounds.items() if not np.isnan(at[index])}
        return min(applying, key=applying.__getitem__)


def live_band(items: Sequence[Item | None], limits: Limits) -> Band:
    """Where any live price must lie, nudged or not."""
    anchor = column(items, lambda item: item.anchor or item.price)
    subsidy = column(items, lambda item: item.subsidy)
    floors = {
        Limit.MARGIN: column(items, lambda item: item.costs.floor(limits.min_margin) if item.costs else None),
        Limit.MINIMUM: column(items, lambda item: item.min_price) - subsidy,
        Limit.DRIFT: anchor * float(1 - limits.max_drift),
        Limit.PROMOTION: column(items, lambda item: item.price if item.no_cut else None),
    }
    ceilings = {
        Limit.MAXIMUM: column(items, lambda item: item.max_price) - subsidy,
        Limit.DRIFT: anchor * float(1 + limits.max_drift),
        Limit.PROMOTION: column(items, lambda item: item.price if item.no_rise else None),
    }
    if limits.max_variation_ratio is not None:
        price, ratio = column(items, lambda item: item.price), float(limits.max_variation_ratio)
        floors[Limit.VARIATIONS], ceilings[Limit.VARIATIONS] = np.full((2, len(items)), np.nan)
        for members in groups(items, "product"):
            # Half of the slack each way, since the dearest may rise while the cheapest falls.
            slack = np.sqrt(max(1, ratio * price[members].min() / price[members].max()))
            floors[Limit.VARIATIONS][members] = price[members].min() / slack
            ceilings[Limit.VARIATIONS][members] = price[members].max() * slack
    return Band(floors, ceilings)


def base_band(items: Sequence[Item | None], limits: Limits) -> Band:
    """Where a base price may go in one step."""
    live = live_band(items, limits)
    start, step = column(items, lambda item: item.step_from or item.price), float(1 + limits.max_step)
    price, floor = column(items, lambda item: item.price), live.floors[Limit.MARGIN]
    reach = np.where(floor > price, np.fmax(start * step, PriceGrid(limits).up(floor)), start * step)
    return Band(live.floors | {Limit.STEP: start / step}, live.ceilings | {Limit.STEP: reach})


def groups(items: Sequence[Item | None], field: str) -> list[list[int]]:
    """Positions of the items that share a `field` with another, smallest pack first."""
    found = defaultdict(list)
    for index, item in enumerate(items):
        if item is not None and (key := getattr(item, field)) is not None:
            found[key].append((item.pack_size, index))
    return [[index for _, index in sorted(members)] for members in found.values() if len(members) > 1]


def keep_pack_order(prices: Floats, items: Sequence[Item | None], grid: PriceGrid) -> None:
    """Lower, in place, any of `prices[..., sku]` that rounding made newly dearer per unit."""
    now, size = column(items, lambda item: item.price), column(items, lambda item: item.pack_size)
    for members in groups(items, "family"):
        for place, large in enumerate(members):
            for small in members[:place]:
                if size[small] < size[large]:
                    ratio = max(size[large] / size[small], now[large] / now[small])
                    ceiling = prices[..., small] * ratio
                    over = prices[..., large] > ceiling * (1 + 1e-12)
                    prices[..., large] = np.where(over, grid.down(ceiling), prices[..., large])
