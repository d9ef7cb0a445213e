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
from models.mahcem.problem import MAX_MOVE, Design, Problem
from models.panel import Table
from models.posterior.equation import Days, Equation, Levels
from models.posterior.terms import SETTLED

# A fit has settled when a pass moves it by less than this: root mean square in posterior sds
# for slopes and levels, and in logs for scales.
TOLERANCE = 0.06
PRICE_TOLERANCE = 0.012
SMALLEST_SD = 0.2  # a large shop pins shared slopes down more finely than any price needs
# A first pass from a warm start takes in one day's news. If that is small, one Newton step has it all.
SMALL_NEWS = 8.0  # in tolerances
SMALL_MOVE = 0.6  # of any predictor
UNDAMPED_PASSES = 30
MAX_PASSES = 200
SHAPE_PRIORS = ((1.5, 0.7), (-2.0, 0.7))  # centre and spread of log concentration and of the mixture's logit
SHAPE_RANGE = (-5.0, 7.0)


@dataclass(frozen=True)
class State:
    """Where the likelihood is linearised."""

    slopes: Floats
    common: Floats  # [term] the effect that all series share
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
    blur: Floats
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
        return State(
            slopes, np.zeros(slopes.shape[1]), self.hierarchy.priors, shape, levels, self.days.start()
        )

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
            del last  # its arrays would double the next pass's memory
        raise FitFailed(f"The fit did not settle in {MAX_PASSES} passes.")

    def _pass(self, state: State, predictor: Table, damping: float) -> Pass:
        design, levels = self.design, state.levels
        day_effect = self.days.effect(state.days)
        variance = design.knots.interpolate_variance(levels.variance, levels.covariance)
        data = design.linearise(predictor + self.days.of_series(day_effect), variance, state.shape)
        shape = state.shape.copy()
        for values, derivatives, prior in zip(shape, data.in_shape, SHAPE_PRIORS, strict=False):
            values += damping * (shrunk_step(values, derivatives[0], derivatives[1], *prior) - values)

        common, common_scale = state.common[design.active], state.scales[design.active, 0]
        day_step = self.days.step(state.days, data, levels, state.slopes[:, 0], common, common_scale)
        shift = design.combine(day_step.common_move)
        day_move = shift + self.days.of_series(self.days.effect(day_step.days) - day_effect)
        day_share = min(damping, MAX_MOVE / (float(np.abs(day_move * design.used).max()) + 1e-9))
        day_step, shift, day_move = (
            day_step.shortened(state.days, day_share),
            day_share * shift,
            day_share * day_move,
        )
        slopes = state.slopes.copy()
        slopes[:, design.active] += day_step.common_move

        drift = self.days.common_drift(day_step.days, levels)
        days = replace(day_step.days, trend=day_step.days.trend + drift)
        levels = replace(levels, mean=levels.mean - drift[design.shop])
        shift -= design.knots.interpolate(drift)[design.shop]

        block = LevelBlock(design, levels, slopes, design.moved(data, day_move))
        pooled = self.hierarchy.pool(block.evidence, state.scales)
        level_move = block.move(pooled.slopes.mean - slopes)
        move = design.predict(pooled.slopes.mean - slopes, level_move)
        largest = np.abs((move + day_move) * design.used).max(axis=1)
        share = np.minimum(damping, MAX_MOVE / (largest + 1e-9))[:, None]
        slopes += share * (pooled.slopes.mean - slopes)
        predictor = predictor + shift + share.astype(np.float32) * move

        scales = state.scales ** (1 - damping) * pooled.scales**damping
        levels = block.updated(self.problem, levels.mean + share * level_move, slopes[:, 0], damping)
        moved = np.r_[
            np.sqrt(
                np.mean(
                    ((pooled.slopes.mean - state.slopes) / np.maximum(pooled.sd, SMALLEST_SD)) ** 2, axis=0
                )
            )
            / self.tolerance,
            np.sqrt(np.mean(level_move**2 / block.variance)) / TOLERANCE,
        ].max()
        if state.warm and largest.max() < SMALL_MOVE:
            moved /= SMALL_NEWS
        rescaled = np.abs(np.log((pooled.scales + 1e-9) / (state.scales + 1e-9))).max(axis=1) / self.tolerance
        state = State(slopes, pooled.common, scales, shape.clip(*SHAPE_RANGE), levels, days)
        return Pass(state, predictor, block, pooled, day_step.blur, max(moved, rescaled.max()))

    def _solution(self, last: Pass, passes: int) -> Solution:
        state, shop = last.state, self.design.shop
        blur = np.zeros((len(self.design.names),) * 2)
        blur[np.ix_(self.design.active, self.design.active)] = last.blur
        equation = Equation(
            names=self.design.names,
            slopes=replace(last.pooled.slopes, blur=blur),
            common=state.common,
            scales=state.scales,
            shape=state.shape,
            shop=shop,
            levels=state.levels,
            days=state.days,
            present=last.block.present(state.levels.mean + state.days.trend[shop]),
            passes=passes,
        )
        predictor = last.predictor + self.days.of_series(self.days.effect(state.days))
        return Solution(
            equation, predictor[:, self.design.knots.span], last.block.evidence, last.pooled.surprise
        )
