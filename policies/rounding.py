"""The prices that a currency's step and a shop's endings allow, for whole arrays at once."""

from decimal import Decimal

import numpy as np

from models.curves import Floats
from policies.limits import Limits

SLACK = 1e-7  # of a cycle: float error must not push a price that is on the grid to its neighbour


class PriceGrid:
    """
    >>> grid = PriceGrid(Limits(price_step=Decimal(1), endings=(Decimal(5), Decimal(9))))
    >>> grid.down(np.array([104.0])), grid.up(np.array([104.0]))
    (array([99.]), array([105.]))
    """

    def __init__(self, limits: Limits) -> None:
        self._step = limits.price_step
        self._cycle = float(limits.ending_cycle)
        self._endings = [float(ending) for ending in limits.endings] or [0.0]

    def down(self, price: Floats) -> Floats:
        options = [np.floor((price - end) / self._cycle + SLACK) * self._cycle + end for end in self._endings]
        highest: Floats = np.max(options, axis=0)
        return highest

    def up(self, price: Floats) -> Floats:
        options = [np.ceil((price - end) / self._cycle - SLACK) * self._cycle + end for end in self._endings]
        lowest: Floats = np.min(options, axis=0)
        return lowest

    def nearest(self, price: Floats) -> Floats:
        below, above = self.down(price), self.up(price)
        return np.where((price - below <= above - price) & (below > 0), below, above)

    def money(self, price: float) -> Decimal:
        """A price on the grid as exact money."""
        return round(price / float(self._step)) * self._step
