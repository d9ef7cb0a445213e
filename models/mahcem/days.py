"""Day effects: a calendar, a trend and a shock for each shop and period."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from models.curves import Floats
from models.mahcem.pooling import scale_step
from models.mahcem.problem import MAX_MOVE, Design, Linearised
from models.panel import Grid, Table
from models.posterior.calendar import calendar_features
from models.posterior.equation import Days, Levels

CALENDAR_SCALE = 0.3
PRIOR_SCALES = np.array([0.01, 0.06])  # a day's step of the trend; a shock


@dataclass(frozen=True)
class DayStep:
    days: Days
    common_move: Floats  # [regressor]
    blur: Floats  # the covariance that not knowing the day effects adds to the common slopes

    def shortened(self, start: Days, share: float) -> "DayStep":
        """Only this share of the way from `start`."""
        parts = {
            name: getattr(start, name) + share * (getattr(self.days, name) - getattr(start, name))
            for name in ("calendar", "trend", "shock", "scales")
        }
        return DayStep(replace(self.days, **parts), share * self.common_move, self.blur)


class DayEffects:
    def __init__(self, grid: Grid, design: Design) -> None:
        self.design, knots, count = design, design.knots, len(design.shop)
        self.sum_shops = csr_array((np.ones(count), (design.shop, np.arange(count))))
        self.calendar = knots.pad(calendar_features(grid.dates, grid.period_days).T).astype(float)
        self.basis = np.vstack([self.calendar, knots.interpolate(np.eye(knots.count))])
        steps = np.diff(np.eye(knots.count), axis=0)
        self.roughness = steps.T @ steps / design.knot_days

    def start(self) -> Days:
        shops, knots = self.sum_shops.shape[0], self.design.knots
        calendar, trend, shock = (
            np.zeros((shops, n)) for n in (len(self.calendar), knots.count, knots.padded)
        )
        return Days(knots.first * knots.spacing, calendar, trend, shock, PRIOR_SCALES)

    def effect(self, days: Days) -> Floats:
        """[shop, period]"""
        effect: Floats = np.hstack([days.calendar, days.trend]) @ self.basis + days.shock
        return effect

    def of_series(self, effect: Floats) -> Table:
        return effect.astype(np.float32)[self.design.shop]

    def step(
        self,
        days: Days,
        data: Linearised,
        levels: Levels,
        intercept: Floats,
        common: Floats,
        common_scale: Floats,
    ) -> DayStep:
        """A Newton step on the day effects together with the slopes that all series have in common.

        Campaigns and shop-wide discounts look much like day effects, so separate steps would crawl.
        """
        before = self.effect(days)
        gradient, weight = self.sum_shops @ data.slope, self.sum_shops @ data.curvature
        # Far from the answer the curvature is no guide to the distance.
        weight = np.maximum(weight, np.abs(gradient) / MAX_MOVE)
        shock_variance = days.scales[1] ** 2
        kept = 1 / (1 + weight * shock_variance)
        prior, pull = self._prior(days, levels, intercept)
        covariance = np.linalg.inv((self.basis * (weight * kept)[:, None]) @ self.basis.T + prior)

        # The answer with the slopes held still, then how it gives way to each slope.
        shifts = np.concatenate([(gradient + weight * before)[:, None], data.by_day], axis=1)
        on_basis = (shifts * kept[:, None]) @ self.basis.T
        on_basis[:, 0] -= pull
        fitted = on_basis @ covariance
        shocks = shock_variance * kept[:, None] * (shifts - weight[:, None] * (fitted @ self.basis))
        effects = fitted @ self.basis + shocks
        effects[:, 0] -= before
        taken = (data.by_day @ effects.mT).sum(axis=0)
        precision = data.products.sum(axis=0, dtype=float)
        precision += np.diag(1e-5 * precision.diagonal() + common_scale**-2)
        joint = np.linalg.inv(precision - taken[:, 1:])
        move = joint @ (data.gradient.sum(axis=0, dtype=float) - common / common_scale**2 - taken[:, 0])

        mix, split = np.r_[1, -move], len(self.calendar)
        trend, shock = (mix @ fitted)[:, split:], mix @ shocks
        explained = ((covariance @ self.basis) * self.basis).sum(1) * weight * kept
        scales = self._learn_scales(
            days, trend, covariance[:, split:, split:], shock, (1 - kept) * (1 - explained)
        )
        stepped = Days(days.first_period, (mix @ fitted)[:, :split], trend, shock, scales)
        return DayStep(stepped, move, joint - np.linalg.inv(precision))

    def common_drift(self, days: Days, levels: Levels) -> Floats:
        """[shop, knot]: the part of the series' levels that is cheaper to carry in the shop's trend.

        Moving it changes no prediction, so alternating steps would take very long to find it.
        It leaves the trend with a mean of zero.
        """
        step_precision, trend_precision = np.exp(-levels.log_step), days.scales[0] ** -2
        pull = (
            self.sum_shops @ (np.diff(levels.mean) * step_precision[:, None])
            - np.diff(days.trend) * trend_precision
        )
        steps = pull / (self.sum_shops @ step_precision + trend_precision)[:, None]
        drift = np.pad(steps.cumsum(axis=1), ((0, 0), (1, 0)))
        centred: Floats = drift - (days.trend + drift).mean(axis=1, keepdims=True)
        return centred

    def _prior(self, days: Days, levels: Levels, intercept: Floats) -> tuple[Floats, Floats]:
        """Precision and gradient on each shop's basis weights.

        The trend's mean is bound for the levels, so it answers to the prior on where they start.
        """
        split, knots, shop = len(self.calendar), self.design.knots.count, self.design.shop
        precision = np.diag(np.r_[np.full(split, CALENDAR_SCALE**-2), np.zeros(knots)])
        precision[split:, split:] = self.roughness / days.scales[0] ** 2
        mean = np.r_[np.zeros(split), np.full(knots, 1 / knots)] / levels.start_scale
        gap = (levels.mean[np.arange(len(shop)), self.design.start_knot] - intercept) / levels.start_scale
        return precision + np.bincount(shop)[:, None, None] * np.outer(mean, mean), np.outer(
            self.sum_shops @ gap, mean
        )

    def _learn_scales(
        self, days: Days, trend: Floats, trend_covariance: Floats, shock: Floats, shock_freedom: Floats
    ) -> Floats:
        trend_variance, shock_variance = days.scales**2
        trend_freedom = trend[:, 1:].size - (trend_covariance * self.roughness).sum() / trend_variance
        trend_energy, shock_energy = (
            ((trend @ self.roughness) * trend).sum() / trend_variance,
            shock**2 / shock_variance,
        )
        score = np.array([trend_energy - trend_freedom, (shock_energy - shock_freedom).sum()])
        information = np.array([0.7 * trend_energy, (shock_energy * shock_freedom).sum()])
        return scale_step(days.scales, PRIOR_SCALES, score, information)
