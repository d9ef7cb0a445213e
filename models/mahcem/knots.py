"""Piecewise-linear curves over time, given by their values at evenly spaced knots."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from models.curves import Floats
from models.panel import Table


@dataclass(frozen=True)
class Knots:
    """Knots sit on a fixed calendar, so yesterday's fit lines up with today's.

    The padded time axis runs from the first knot to just before the last.
    """

    first_period: int
    periods: int
    spacing: int

    @property
    def first(self) -> int:
        return self.first_period // self.spacing

    @property
    def span(self) -> slice:
        """Where the real periods lie on the padded axis."""
        lead = self.first_period % self.spacing
        return slice(lead, lead + self.periods)

    @property
    def count(self) -> int:
        return (self.first_period + self.periods - 1) // self.spacing - self.first + 2

    @property
    def padded(self) -> int:
        return (self.count - 1) * self.spacing

    @cached_property
    def hats(self) -> Table:
        """[period in a segment, its two knots]"""
        right = np.arange(self.spacing, dtype=np.float32) / self.spacing
        return np.stack([1 - right, right], axis=1)

    @cached_property
    def hat_products(self) -> Table:
        left, right = self.hats.T
        return np.stack([left * left, right * right, left * right], axis=1)

    def pad(self, values: NDArray[np.floating]) -> Table:
        padded = np.zeros((*values.shape[:-1], self.padded), np.float32)
        padded[..., self.span] = values
        return padded

    def interpolate(self, level: Floats) -> Table:
        """[series, knot] to [series, period]"""
        return self._spread([level[:, :-1], level[:, 1:]], self.hats)

    def interpolate_variance(self, variance: Table, covariance: Table) -> Table:
        return self._spread([variance[:, :-1], variance[:, 1:], 2 * covariance], self.hat_products)

    def gather(self, values: Table) -> Table:
        """The transpose of `interpolate`: [..., period] to [..., knot]."""
        return self._onto_knots(self._by_segment(values, self.hats))

    def gather_precision(self, weights: Table) -> tuple[Table, Table]:
        """The diagonal and off-diagonal of the knots' precision."""
        sums = self._by_segment(weights, self.hat_products)
        return self._onto_knots(sums), sums[..., 2]

    def _spread(self, ends: Sequence[Floats | Table], basis: Table) -> Table:
        stacked = np.stack(ends, axis=-1, dtype=np.float32)
        return (stacked.reshape(-1, len(ends)) @ basis.T).reshape(len(stacked), -1)

    def _by_segment(self, values: Table, basis: Table) -> Table:
        return (values.reshape(-1, self.spacing) @ basis).reshape(
            *values.shape[:-1], self.count - 1, basis.shape[1]
        )

    def _onto_knots(self, sums: Table) -> Table:
        total = np.empty((*sums.shape[:-2], self.count), np.float32)
        total[..., :-1] = sums[..., 0]
        total[..., -1] = 0
        total[..., 1:] += sums[..., 1]
        return total
