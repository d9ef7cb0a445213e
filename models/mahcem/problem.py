"""One equation to fit, and its data laid out for the solver."""

from dataclasses import dataclass, replace

import numpy as np

from models.curves import Codes, Floats
from models.mahcem.knots import Knots
from models.mahcem.likelihood import LogLikelihood, expected_derivatives
from models.panel import Grid, Mask, Table
from models.posterior.features import Features
from models.posterior.terms import Terms

MAX_MOVE = 1.5  # of any predictor in one step
BATCH_CELLS = 6_000  # a batch of regressors stays in the processor's cache


@dataclass(frozen=True)
class Problem:
    grid: Grid
    terms: Terms  # the intercept first
    features: Features
    groups: dict[str, Codes]
    likelihood: LogLikelihood
    data: dict[str, Table]
    used: Mask
    shape_parameters: int
    first_guess: Floats  # [series] of the level
    knot_days: int = 7
    daily_step: float = 0.025
    start_scale: float = 1.2


@dataclass(frozen=True)
class Linearised:
    """The expected log likelihood to second order. The last three sum regressors times curvature."""

    slope: Table  # [series, period]
    curvature: Table
    in_shape: Floats  # [shape parameter, slope or curvature, series]
    gradient: Table  # [series, regressor]
    products: Table  # [series, regressor, regressor]
    by_knot: Table  # [series, regressor, knot]
    by_day: Floats  # [shop, regressor, period]


class Design:
    """The regressors that vary, as [series, regressor, period] on the knots' padded time axis."""

    def __init__(self, problem: Problem) -> None:
        grid, features = problem.grid, problem.features
        self.knots = knots = Knots(
            grid.first_period, grid.periods, max(problem.knot_days // grid.period_days, 3)
        )
        self.knot_days = knots.spacing * grid.period_days
        self.shop = grid.groups("shop")
        self.names = tuple(problem.terms)
        varying = [name for name in self.names if name in features and features[name].any()]
        self.active = np.array([self.names.index(name) for name in varying], np.intp)
        self.regressors = np.zeros((len(grid.series), len(varying), knots.padded), np.float32)
        for position, name in enumerate(varying):
            self.regressors[:, position, knots.span] = features[name]

        self.used = knots.pad(problem.used.astype(np.float32))
        self._cells = np.flatnonzero(self.used > 0)
        self._rows = problem.used.sum(axis=1)
        self._likelihood = problem.likelihood
        self._data = {name: values[problem.used] for name, values in problem.data.items()}
        # A level starts near the intercept at the series' first row; a new series starts today.
        self.start_knot = np.where(self._rows > 0, self.used.argmax(axis=1), knots.padded) // knots.spacing

    def predict(self, slopes: Floats, level: Floats) -> Table:
        """The predictor without day effects."""
        return self.combine(slopes[:, self.active]) + self.knots.interpolate(level)

    def combine(self, weights: Floats) -> Table:
        """The regressors summed with [series, regressor] or [regressor] weights."""
        combined: Table = (weights[..., None, :].astype(np.float32) @ self.regressors)[:, 0]
        return combined

    def moved(self, data: Linearised, move: Table) -> Linearised:
        """The same quadratic, taken from a predictor that has moved."""
        slope = data.slope - data.curvature * move
        return replace(data, slope=slope, gradient=(self.regressors @ slope[:, :, None])[:, :, 0])

    def linearise(self, mean: Table, variance: Table, shape: Floats) -> Linearised:
        slope, curvature = np.zeros((2, *mean.shape), np.float32)
        by_series = np.zeros((2 * len(shape), len(mean)))
        if len(self._cells):
            in_slope, in_curvature, *by_row = expected_derivatives(
                self._likelihood,
                mean.ravel()[self._cells],
                variance.ravel()[self._cells],
                [np.repeat(values.astype(np.float32), self._rows) for values in shape],
                self._data,
            )
            slope.reshape(-1)[self._cells] = in_slope
            curvature.reshape(-1)[self._cells] = np.maximum(in_curvature, 0)
            present = self._rows > 0
            for sums, rows in zip(by_series, by_row, strict=True):
                sums[present] = np.add.reduceat(rows, (self._rows.cumsum() - self._rows)[present])
        in_shape = by_series.reshape(len(shape), 2, len(mean))
        return Linearised(slope, curvature, in_shape, *self._weighted_sums(slope, curvature))

    def _weighted_sums(self, slope: Table, curvature: Table) -> tuple[Table, Table, Table, Floats]:
        count, width, periods = self.regressors.shape
        products, by_knot = (
            np.zeros((count, width, width), np.float32),
            np.zeros((count, width, self.knots.count), np.float32),
        )
        gradient = np.zeros((count, width), np.float32)
        by_day = np.zeros((self.shop[-1] + 1, width, periods))
        size = max(BATCH_CELLS // periods, 1)
        # Series come sorted by shop, and no batch spans two.
        starts = np.union1d(np.arange(0, count, size), np.flatnonzero(np.diff(self.shop)) + 1)
        for batch in map(slice, starts, [*starts[1:], count]):
            weighted = self.regressors[batch] * curvature[batch, None]
            products[batch] = self.regressors[batch] @ weighted.mT
            gradient[batch] = (self.regressors[batch] @ slope[batch, :, None])[:, :, 0]
            by_knot[batch] = self.knots.gather(weighted)
            by_day[self.shop[batch.start]] += weighted.sum(axis=0)
        return gradient, products, by_knot, by_day
