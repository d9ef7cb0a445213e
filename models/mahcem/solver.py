"""Structured variational inference for one equation, by natural-gradient steps.

Given the shared effects, series are independent, so the precision matrix is an arrow. One pass
linearises the likelihood, eliminates each series' level and then its own slopes, solves for the shared
effects and substitutes back. Day effects, scales and dispersions take a step of their own in each pass.
"""

from dataclasses import dataclass, replace

import numpy as np

from models.curves import Floats
from models.errors import FitFailed
from models.mahcem.days import DayEffects
from models.mahcem.levels import LevelBlock
from models.mahcem.pooling import Evidence, Hierarchy, Pooled, shrunk_step
from models.mahcem.problem import Design, Problem
from models.panel import Table
from models.posterior.equation import Days, Equation, Levels
from models.posterior.terms import SETTLED

# A fit has settled when a pass moves it by less than this: root mean square in posterior sds
# for slopes and levels, and in logs for scales.
TOLERANCE = 0.06
PRICE_TOLERANCE = 0.012
# A first pass from a warm start takes in one day's news. If that is small, one Newton step has it all.
SMALL_NEWS = 8.0  # in tolerances
SMALL_MOVE = 0.6  # of any predictor
MAX_MOVE = 1.5  # of any predictor in one pass
UNDAMPED_PASSES = 30
MAX_PASSES = 200
SHAPE_PRIORS = ((1.5, 0.7), (-2.0, 0.7))  # centre and spread of log concentration and of the mixture's logit
SHAPE_RANGE = (-5.0, 7.0)


@dataclass(frozen=True)
class State:
    """Where the likelihood is linearised."""

    slopes: Floats
    scales: Floats
    shape: Floats
    levels: Levels
    days: Days
    warm: bool = False


@dataclass(frozen=True)
class Pass:
    state: State
    predictor: Table  # without day effects
    block: LevelBlock
    pooled: Pooled
    moved: float  # in tolerances


@dataclass(frozen=True)
class Solution:
    equation: Equation
    predictor: Table
    evidence: Evidence
    surprise: Floats  # [series, own]


class Solver:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.design = Design(problem)
        self.days = DayEffects(problem.grid, self.design)
        self.hierarchy = Hierarchy(problem.terms, problem.groups)
        self.tolerance = np.array(
            [PRICE_TOLERANCE if name in SETTLED else TOLERANCE for name in problem.terms]
        )

    def start(self) -> State:
        problem, knots, count = self.problem, self.design.knots, len(self.problem.first_guess)
        variance = np.zeros((count, knots.count), np.float32)
        levels = Levels(
            first_knot=knots.first,
            mean=np.repeat(problem.first_guess[:, None], knots.count, axis=1),
            variance=variance,
            covariance=variance[:, 1:],
            log_step=np.full(count, 2 * np.log(problem.daily_step)),
            start_scale=problem.start_scale,
        )
        shape = np.outer([centre for centre, _ in SHAPE_PRIORS[: problem.shape_parameters]], np.ones(count))
        slopes = np.tile(self.hierarchy.means, (count, 1))
        return State(slopes, self.hierarchy.priors, shape, levels, self.days.start())

    def solve(self, state: State) -> Solution:
        predictor = self.design.predict(state.slopes, state.levels.mean)
        for passes in range(1, MAX_PASSES + 1):
            # A fit that is still moving late is going round in circles.
            last = self._pass(state, predictor, damping=1.0 if passes <= UNDAMPED_PASSES else 0.5)
            if not np.isfinite(last.moved):
                raise FitFailed("The fit broke down numerically. Check the data for impossible values.")
            if last.moved < 1:
                return self._solution(last, passes)
            state, predictor = last.state, last.predictor
        raise FitFailed(f"The fit did not settle in {MAX_PASSES} passes.")

    def _pass(self, state: State, predictor: Table, damping: float) -> Pass:
        design, shop, levels = self.design, self.days.shop, state.levels
        day_effect = self.days.effect(state.days)
        variance = design.knots.interpolate_variance(levels.variance, levels.covariance)
        slope, curvature, in_shape = design.linearise(predictor + day_effect[shop], variance, state.shape)
        shape = state.shape.copy()
        for values, derivatives, prior in zip(shape, in_shape, SHAPE_PRIORS, strict=False):
            values += damping * (shrunk_step(values, derivatives[0], derivatives[1], *prior) - values)

        start_gap = levels.mean[np.arange(len(shop)), design.start_knot] - state.slopes[:, 0]
        days = self.days.step(state.days, slope, curvature, start_gap, levels.start_scale)
        day_move = (self.days.effect(days) - day_effect)[shop]
        drift = self.days.common_drift(days, levels)
        levels, days = (
            replace(levels, mean=levels.mean - drift[shop]),
            replace(days, trend=days.trend + drift),
        )

        block = LevelBlock(design, levels, state.slopes, slope - curvature * day_move, curvature)
        pooled = self.hierarchy.pool(block.evidence, state.scales)
        slope_move = pooled.slopes.mean - state.slopes
        level_move = block.move(slope_move)

        move = design.predict(slope_move, level_move)
        largest = np.abs((move + day_move) * design.used).max(axis=1)
        share = np.minimum(damping, MAX_MOVE / (largest + 1e-9))[:, None]
        slopes, level = state.slopes + share * slope_move, levels.mean + share * level_move
        predictor = predictor + share.astype(np.float32) * move - design.knots.interpolate(drift)[shop]
        for position, regressor in self.days.shop_wide.items():
            term = design.active[position]
            days, owed = self.days.hand_over(days, regressor, pooled.common[term], state.scales[term, 0])
            slopes[:, term] += owed
            predictor += np.float32(owed) * design.regressors[:, position]

        scales = state.scales ** (1 - damping) * pooled.scales**damping
        levels = block.updated(self.problem, level, slopes[:, 0], damping)
        moved = np.r_[
            np.sqrt(np.mean((slope_move / pooled.sd) ** 2, axis=0)) / self.tolerance,
            np.sqrt(np.mean(level_move**2 / block.variance)) / TOLERANCE,
        ].max()
        if state.warm and largest.max() < SMALL_MOVE:
            moved /= SMALL_NEWS
        rescaled = np.abs(np.log((pooled.scales + 1e-9) / (state.scales + 1e-9))).max(axis=1) / self.tolerance
        state = State(slopes, scales, shape.clip(*SHAPE_RANGE), levels, days)
        return Pass(state, predictor, block, pooled, max(moved, rescaled.max()))

    def _solution(self, last: Pass, passes: int) -> Solution:
        state, shop = last.state, self.days.shop
        equation = Equation(
            names=self.design.names,
            slopes=last.pooled.slopes,
            scales=state.scales,
            shape=state.shape,
            shop=shop,
            levels=state.levels,
            days=state.days,
            present=last.block.present(state.levels.mean + state.days.trend[shop]),
            passes=passes,
        )
        predictor = last.predictor + self.days.effect(state.days)[shop]
        return Solution(
            equation, predictor[:, self.design.knots.span], last.block.evidence, last.pooled.surprise
        )
