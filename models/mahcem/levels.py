"""Each series' drifting level: a random walk on knots, whose precision matrix is tridiagonal."""

from dataclasses import replace

import numpy as np

from models.curves import Floats
from models.mahcem.pooling import Evidence, scale_step, shrunk_step
from models.mahcem.problem import Design, Linearised, Problem
from models.panel import Table
from models.posterior.equation import Levels, Present

BATCH_SERIES = 100  # stays in the processor's cache
STEP_SPREAD = 0.7  # of log step variance between series


class Tridiagonal:
    """L D Lᵀ factors of one symmetric tridiagonal matrix for each series. Arrays are [knot, series, ...]."""

    def __init__(self, diagonal: Floats, off_diagonal: Floats) -> None:
        self.pivot = np.array(diagonal, order="C")
        self.ratio = np.array(off_diagonal, order="C")
        for knot, ratio in enumerate(self.ratio):
            self.pivot[knot + 1] -= ratio * ratio / self.pivot[knot]
            ratio /= self.pivot[knot]

    def whiten(self, columns: Floats, series: slice) -> Floats:
        """D^-½ L⁻¹ columns of these series, in place."""
        for knot, ratio in enumerate(self.ratio[:, series, None]):
            columns[knot + 1] -= ratio * columns[knot]
        columns /= np.sqrt(self.pivot[:, series, None])
        return columns

    def solve_whitened(self, whitened: Table) -> Floats:
        """The solution on the last len(whitened) knots, from their whitened right-hand sides."""
        solution = whitened / np.sqrt(self.pivot[-len(whitened) :])[:, :, None]
        for knot in range(-1, -len(whitened), -1):
            solution[knot - 1] -= self.ratio[knot][:, None] * solution[knot]
        return solution

    def inverse_bands(self) -> tuple[Floats, Floats]:
        """Each knot's variance, and its covariance with the next."""
        variance = 1 / self.pivot
        for knot in reversed(range(len(self.ratio))):
            variance[knot] += self.ratio[knot] ** 2 * variance[knot + 1]
        return variance, -self.ratio * variance[1:]


class LevelBlock:
    """One pass's linearised likelihood, with the levels integrated out.

    Its columns are the intercept, the active regressors and, last, the gradient.
    """

    def __init__(self, design: Design, levels: Levels, slopes: Floats, data: Linearised) -> None:
        self.design, self.levels = design, levels
        self.involved = np.r_[0, design.active]
        self.step_precision = 1 / (np.exp(levels.log_step) * design.knot_days)
        diagonal, off_diagonal = (
            bands.T.astype(float) for bands in design.knots.gather_precision(data.curvature)
        )
        level_gradient = design.knots.gather(data.slope).T.astype(float)
        pull = np.diff(levels.mean).T * self.step_precision
        for ends, sign in ((slice(None, -1), 1), (slice(1, None), -1)):
            diagonal[ends] += self.step_precision
            level_gradient[ends] += sign * pull
        # The intercept acts only through the prior on each level's start.
        start, start_precision = np.zeros_like(diagonal), levels.start_scale**-2
        first = (design.start_knot, np.arange(len(slopes)))
        start[first] = start_precision
        gap = levels.mean.T[first] - slopes[:, 0]
        level_gradient -= start * gap

        self.factors = Tridiagonal(diagonal + start, off_diagonal - self.step_precision)
        self.variance, self.covariance = (bands.T for bands in self.factors.inverse_bands())
        self.whitened = np.empty((*diagonal.shape, len(self.involved) + 1), np.float32)
        precision, shift = np.zeros((*slopes.shape, slopes.shape[1])), np.zeros(slopes.shape)
        for offset in range(0, len(slopes), BATCH_SERIES):
            batch = slice(offset, offset + BATCH_SERIES)
            columns = np.empty(self.whitened[:, batch].shape)
            columns[:, :, 0], columns[:, :, -1] = -start[:, batch], level_gradient[:, batch]
            columns[:, :, 1:-1] = data.by_knot[batch].transpose(2, 0, 1)
            self.whitened[:, batch] = self.factors.whiten(columns, batch)
            products = -(columns.transpose(1, 2, 0) @ columns.transpose(1, 0, 2))
            products[:, 0, 0] += start_precision
            products[:, 0, -1] += start_precision * gap[batch]
            products[:, 1:-1, 1:-1] += data.products[batch]
            products[:, 1:-1, -1] += data.gradient[batch]
            precision[batch, self.involved[:, None], self.involved] = products[:, :-1, :-1]
            shift[batch, self.involved] = products[:, :-1, -1]
        self.evidence = Evidence(precision, shift + np.matvec(precision, slopes))

    def move(self, slope_move: Floats) -> Floats:
        """[series, knot]: the levels' step that goes with this step of the slopes."""
        weights = np.c_[-slope_move[:, self.involved], np.ones(len(slope_move))].astype(np.float32)
        return self.factors.solve_whitened(np.vecdot(self.whitened, weights)[:, :, None])[:, :, 0].T

    def present(self, level: Floats) -> Present:
        knots = self.design.knots
        now = knots.hats[(knots.span.stop - 1) % knots.spacing].astype(float)
        gain = np.zeros(self.evidence.shift.shape, np.float32)
        gain[:, self.involved] = np.tensordot(now, self.factors.solve_whitened(self.whitened[-2:, :, :-1]), 1)
        variance = self.variance[:, -2:] @ now**2 + 2 * now.prod() * self.covariance[:, -1]
        return Present(level[:, -2:] @ now, gain, variance)

    def updated(self, problem: Problem, level: Floats, intercept: Floats, damping: float) -> Levels:
        """The levels at their new means, with one step on how far they drift and start apart."""
        old, variance = self.levels, self.variance
        step_variance = (variance[:, 1:] + variance[:, :-1] - 2 * self.covariance).sum(axis=1)
        freedom = level.shape[1] - 1 - step_variance * self.step_precision
        score = (np.diff(level) ** 2).sum(axis=1) * self.step_precision - freedom
        # A random walk's information about its step is about a third of its degrees of freedom.
        log_step = shrunk_step(
            old.log_step, score / 2, 0.35 * freedom, 2 * np.log(problem.daily_step), STEP_SPREAD
        )

        first = (np.arange(len(level)), self.design.start_knot)
        learned = 1 - variance[first] / old.start_scale**2
        energy = ((level[first] - intercept) / old.start_scale) ** 2
        start_scale = scale_step(
            np.array(old.start_scale), problem.start_scale, (energy - learned).sum(), energy @ learned
        )
        return replace(
            old,
            mean=level,
            variance=variance.astype(np.float32),
            covariance=self.covariance.astype(np.float32),
            log_step=old.log_step + damping * (log_step - old.log_step),
            start_scale=float(start_scale),
        )
