"""Structured variational inference for one equation, by natural-gradient steps.

Given the shared effects, series are independent, so the precision matrix is an arrow. One pass
linearises the likelihood, eliminates each series' level and then its own slopes, solves for the shared
effects and substitutes back. Scales and dispersions take a step of their own in the same pass.
"""

from dataclasses import dataclass, replace

import numpy as np

from models.curves import Codes, Floats
from models.errors import FitFailed
from models.mahcem.days import DayEffects
from models.mahcem.levels import Knots, Tridiagonal
from models.mahcem.likelihood import LogLikelihood, expected_derivatives
from models.mahcem.pooling import Evidence, Hierarchy, Pooled, scale_step, shrunk_step
from models.panel import Grid, Mask, Table
from models.posterior.equation import Days, Equation, Levels, Present
from models.posterior.features import Features
from models.posterior.terms import SETTLED, Terms

BATCH_CELLS = 12_000  # a batch of regressors stays in the processor's cache
# A fit has settled when a pass moves it by less than this: root mean square, in posterior sds.
TOLERANCE = 0.06
PRICE_TOLERANCE = 0.015
MAX_PASSES = 200
MAX_MOVE = 1.5  # of any predictor in one pass
MAX_VARIANCE = 2.0
SHAPE_PRIORS = ((1.5, 0.7), (-2.0, 0.7))  # centre and spread of log concentration and of the mixture's logit
SHAPE_RANGE = (-5.0, 7.0)
STEP_SPREAD = 0.7  # of log step variance between series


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
class State:
    """Where the likelihood is linearised."""

    slopes: Floats
    scales: Floats
    shape: Floats
    levels: Levels
    days: Days


@dataclass(frozen=True)
class Solution:
    equation: Equation
    predictor: Table
    evidence: Evidence


class Solver:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        grid = problem.grid
        self.knots = Knots(grid.first_period, grid.periods, max(problem.knot_days // grid.period_days, 3))
        self.shop = grid.groups("shop")
        self.hierarchy = Hierarchy(problem.terms, problem.groups)
        self.day_effects = DayEffects(grid, self.knots, self.shop)
        self.names = tuple(problem.terms)
        self.tolerance = np.array([PRICE_TOLERANCE if name in SETTLED else TOLERANCE for name in self.names])

        varies = {name for name in self.names if name in problem.features and problem.features[name].any()}
        self.active = np.array([i for i, name in enumerate(self.names) if name in varies], np.intp)
        self.regressors = np.zeros((len(self.shop), len(self.active), self.knots.padded), np.float32)
        for position, term in enumerate(self.active):
            self.regressors[:, position, self.knots.span] = problem.features[self.names[term]]

        self.used = self.knots.pad(problem.used.astype(np.float32))
        self.cells = np.flatnonzero(self.used)
        self.rows_per_series = problem.used.sum(axis=1)
        self.data = {name: values[problem.used] for name, values in problem.data.items()}
        # A level starts near the intercept at the series' first row; a new series starts today.
        first_row = np.where(self.rows_per_series > 0, self.used.argmax(axis=1), self.knots.padded)
        self.start_knot = first_row // self.knots.spacing
        self.shop_wide = self._shop_wide_regressors()

    def start(self) -> State:
        problem, count = self.problem, len(self.shop)
        slopes = np.tile(self.hierarchy.means, (count, 1))
        variance = np.zeros((count, self.knots.count), np.float32)
        levels = Levels(
            self.knots.first,
            np.repeat(problem.first_guess[:, None], self.knots.count, axis=1),
            variance,
            variance[:, 1:],
            np.full(count, 2 * np.log(problem.daily_step)),
            problem.start_scale,
        )
        shape = np.outer([centre for centre, _ in SHAPE_PRIORS[: problem.shape_parameters]], np.ones(count))
        return State(slopes, self.hierarchy.priors, shape, levels, self.day_effects.start())

    def solve(self, state: State) -> Solution:
        predictor = self._predict(state.slopes, state.levels.mean)
        for passes in range(1, MAX_PASSES + 1):
            # A fit that is still moving late is going round in circles.
            damping = 1.0 if passes <= 25 else 0.5
            state, predictor, pooled, evidence, present, moved = self._pass(state, predictor, damping)
            if not np.isfinite(moved):
                raise FitFailed("The fit broke down numerically. Check the data for impossible values.")
            if moved < 1:
                equation = Equation(
                    self.names,
                    pooled.slopes,
                    state.scales,
                    state.shape,
                    self.shop,
                    state.levels,
                    state.days,
                    present,
                    passes,
                )
                predictor += self.day_effects.effect(state.days)[self.shop]
                return Solution(equation, predictor[:, self.knots.span], evidence)
        raise FitFailed(f"The fit did not settle in {MAX_PASSES} passes.")

    def _predict(self, slopes: Floats, level: Floats) -> Table:
        """The predictor without day effects."""
        weights = slopes[:, None, self.active].astype(np.float32)
        predictor: Table = (weights @ self.regressors)[:, 0] + self.knots.interpolate(level)
        return predictor

    def _pass(
        self, state: State, predictor: Table, damping: float
    ) -> tuple[State, Table, Pooled, Evidence, Present, float]:
        levels, knots = state.levels, self.knots
        day_effect = self.day_effects.effect(state.days)
        slope, curvature, shape = self._linearise(state, predictor + day_effect[self.shop])
        days = self.day_effects.step(state.days, slope, curvature)
        slope -= curvature * (self.day_effects.effect(days) - day_effect)[self.shop]

        step_precision = 1 / (np.exp(levels.log_step) * self.day_effects.knot_days)
        factors, whitened, evidence = self._eliminate_levels(state, slope, curvature, step_precision)
        pooled = self.hierarchy.pool(evidence, state.scales)
        slope_move = pooled.slopes.mean - state.slopes
        involved = np.r_[0, self.active]
        remaining = whitened[:, :, -1] - np.einsum("kst,st->ks", whitened[:, :, :-1], slope_move[:, involved])
        level_move = factors.solve_whitened(remaining[:, :, None])[:, :, 0].T
        variance, covariance = (bands.T for bands in factors.inverse_bands())

        move = self._predict(slope_move, level_move)
        share = np.minimum(damping, MAX_MOVE / (np.abs(move * self.used).max(axis=1) + 1e-9))[:, None]
        slopes, level = state.slopes + share * slope_move, levels.mean + share * level_move
        predictor = predictor + share.astype(np.float32) * move

        drift = self.day_effects.common_drift(days, level, step_precision)
        level -= drift[self.shop]
        predictor -= knots.interpolate(drift)[self.shop]
        days = replace(days, trend=days.trend + drift)
        for position, regressor in self.shop_wide.items():
            term = self.active[position]
            days, owed = self.day_effects.hand_over(
                days, regressor, pooled.common[term], state.scales[term, 0]
            )
            slopes[:, term] += owed
            predictor += np.float32(owed) * self.regressors[:, position]

        now = knots.hats[(knots.span.stop - 1) % knots.spacing].astype(float)
        gain = np.zeros(slopes.shape, np.float32)
        gain[:, involved] = np.tensordot(now, factors.solve_whitened(whitened[-2:, :, :-1]), 1)
        present = Present(
            mean=(level + days.trend[self.shop])[:, -2:] @ now,
            gain=gain,
            variance=variance[:, -2:] @ now**2 + 2 * now.prod() * covariance[:, -1],
        )
        levels = self._learn_level_scales(levels, level, variance, covariance, slopes[:, 0], damping)
        steps = np.sqrt(np.mean((slope_move / pooled.sd) ** 2, axis=0))
        moved = max((steps / self.tolerance).max(), np.sqrt(np.mean(level_move**2 / variance)) / TOLERANCE)
        if DEBUG:
            r = np.sqrt(np.mean((slope_move / pooled.sd) ** 2, axis=0))
            print(
                f"{self.names[r.argmax()]:16}{r.max():.3f} lvl {np.sqrt(np.mean(level_move**2 / variance)):.3f} price {slopes[:, 1].mean():.3f} {pooled.scales[1].round(3)} shape {shape.mean(1).round(3)} step {np.exp(levels.log_step.mean() / 2):.4f} {levels.start_scale:.3f} days {days.scales.round(4)}"
            )
        scales = state.scales ** (1 - damping) * pooled.scales**damping
        shape = state.shape + damping * (shape - state.shape)
        return State(slopes, scales, shape, levels, days), predictor, pooled, evidence, present, float(moved)

    def _linearise(self, state: State, predictor: Table) -> tuple[Table, Table, Floats]:
        """Each cell's slope and curvature, and the likelihood's own parameters after a step."""
        variance = self.knots.interpolate_variance(
            state.levels.variance.astype(float), state.levels.covariance.astype(float)
        )
        slope, curvature = np.zeros((2, *predictor.shape), np.float32)
        if not len(self.cells):
            return slope, curvature, state.shape
        derivatives = expected_derivatives(
            self.problem.likelihood,
            predictor.ravel()[self.cells].clip(-20, 20),
            variance.ravel()[self.cells].clip(0, MAX_VARIANCE),
            [np.repeat(values.astype(np.float32), self.rows_per_series) for values in state.shape],
            self.data,
        )
        slope.reshape(-1)[self.cells] = derivatives[0]
        curvature.reshape(-1)[self.cells] = np.maximum(derivatives[1], 0)
        shape = state.shape.copy()
        for position, values in enumerate(state.shape):
            sums = (self._sum_series(rows) for rows in derivatives[2 + 2 * position : 4 + 2 * position])
            shape[position] = shrunk_step(values, next(sums), next(sums), *SHAPE_PRIORS[position]).clip(
                *SHAPE_RANGE
            )
        return slope, curvature, shape

    def _sum_series(self, rows: Table) -> Floats:
        sums, present = np.zeros(len(self.shop)), self.rows_per_series > 0
        sums[present] = np.add.reduceat(rows, (self.rows_per_series.cumsum() - self.rows_per_series)[present])
        return sums

    def _eliminate_levels(
        self, state: State, slope: Table, curvature: Table, step_precision: Floats
    ) -> tuple[Tridiagonal, Floats, Evidence]:
        """Columns of the whitened array: the intercept, the active regressors, then the gradient."""
        knots, level, count = self.knots, state.levels.mean, len(self.shop)
        width = len(self.active) + 2
        products = np.zeros((count, width, width))
        columns = np.zeros((knots.count, count, width))
        size = max(BATCH_CELLS // knots.padded, 1)
        weighted = np.empty((size, width - 1, knots.padded), np.float32)
        for start in range(0, count, size):
            batch = slice(start, start + size)
            regressors = self.regressors[batch]
            part = weighted[: len(regressors)]
            np.multiply(regressors, curvature[batch, None], out=part[:, :-1])
            part[:, -1] = slope[batch]
            products[batch, 1:-1, 1:] = regressors @ part.mT
            columns[:, batch, 1:] = knots.gather(part).transpose(2, 0, 1)

        diagonal, off_diagonal = (bands.T.astype(float) for bands in knots.gather_precision(curvature))
        pull = np.diff(level).T * step_precision
        for ends, sign in ((slice(None, -1), 1), (slice(1, None), -1)):
            diagonal[ends] += step_precision
            columns[ends, :, -1] += sign * pull
        first, start_precision = (self.start_knot, np.arange(count)), state.levels.start_scale**-2
        gap = level.T[first] - state.slopes[:, 0]
        diagonal[first] += start_precision
        columns[(*first, 0)] = -start_precision
        columns[(*first, -1)] -= start_precision * gap
        products[:, 0, 0], products[:, 0, -1] = start_precision, start_precision * gap

        factors = Tridiagonal(diagonal, off_diagonal - step_precision)
        whitened = factors.whiten(columns)
        products -= whitened.transpose(1, 2, 0) @ whitened.transpose(1, 0, 2)
        involved = np.r_[0, self.active]
        precision = np.zeros((count, len(self.names), len(self.names)))
        precision[:, involved[:, None], involved] = products[:, :-1, :-1]
        shift = np.matvec(precision, state.slopes)
        shift[:, involved] += products[:, :-1, -1]
        return factors, whitened, Evidence(precision, shift)

    def _learn_level_scales(
        self,
        old: Levels,
        level: Floats,
        variance: Floats,
        covariance: Floats,
        intercept: Floats,
        damping: float,
    ) -> Levels:
        prior = np.exp(old.log_step) * self.day_effects.knot_days
        freedom = (1 - (variance[:, 1:] + variance[:, :-1] - 2 * covariance) / prior[:, None]).sum(axis=1)
        score = (np.diff(level) ** 2).sum(axis=1) / prior - freedom
        centre = 2 * np.log(self.problem.daily_step)
        log_step = shrunk_step(old.log_step, score / 2, 0.35 * freedom, centre, STEP_SPREAD)

        first = (np.arange(len(level)), self.start_knot)
        learned = 1 - variance[first] / old.start_scale**2
        score = (((level[first] - intercept) / old.start_scale) ** 2 - learned).sum()
        start_scale = scale_step(
            np.array(old.start_scale), self.problem.start_scale, score, (learned**2).sum()
        )
        return Levels(
            old.first_knot,
            level,
            variance.astype(np.float32),
            covariance.astype(np.float32),
            old.log_step + damping * (log_step - old.log_step),
            float(start_scale),
        )

    def _shop_wide_regressors(self) -> dict[int, Floats]:
        """Regressors that are the same for all of a shop's series, such as campaign days: [shop, period]."""
        rows = np.maximum(self.day_effects.sum_shops @ self.used, 1)
        found = {}
        for position, term in enumerate(self.active):
            if self.names[term] in ("campaign", "voucher", "flash") or self.names[term].startswith("x_"):
                values = self.regressors[:, position] * self.used
                mean = (self.day_effects.sum_shops @ values / rows).astype(float)
                if (rows * mean**2).sum() > 0.9999 * (values**2).sum(dtype=float) > 0:
                    found[position] = mean
        return found


DEBUG = False
