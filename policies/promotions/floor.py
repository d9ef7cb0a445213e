"""The limits that a promotion must keep."""

import numpy as np

from models.curves import Floats
from policies.band import live_band
from policies.limits import Limit, Limits
from policies.shelf import Shelf, column


def deepest_discount(shelf: Shelf, limits: Limits) -> Floats:
    """The most that may come off each price, on top of today's offers; NaN where no cost can be trusted.

    Step and drift limits concern the regular price, and do not bind a promotion.
    """
    floors = live_band(shelf.items, limits).floors
    trusted = column(shelf.items, lambda item: None if item.cost_doubt or item.hold else 1)
    estimated = np.isfinite(shelf.profit_now).all(0)
    lowest = np.fmax(floors[Limit.MARGIN], floors[Limit.MINIMUM])
    return np.where(estimated, trusted * (1 - lowest / shelf.price), np.nan)
