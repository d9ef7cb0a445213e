"""Day effects: a calendar, a trend and a shock for each shop and period."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from models.curves import Floats
from models.mahcem.pooling import scale_step
from models.mahcem.problem import Design
from models.panel import Grid, Table
from models.posterior.calendar import calendar_features
from models.posterior.equation import Days, Levels

CALENDAR_SCALE = 0.3
PRIOR_SCALES = np.array([0.01, 0.06])  # a day's step of the trend; a shock


class DayEffects:
    def __init__(self, grid: Grid, design: Design) -> None:
        self.knots = knots = design.knots
        self.shop = shop = grid.groups("shop")
        self.knot_days = design.knot_days
        self.sum_shops = csr_array((np.ones(len(shop), np.float32), (shop, np.arange(len(shop)))))
        self.calendar = knots.pad(calendar_features(grid.dates, grid.period_days).T).astype(float)
        self.basis = np.vstack([self.calendar, knots.interpolate(np.eye(knots.count))])
        steps = np.diff(np.eye(knots.count), axis=0)
        self.roughness = steps.T @ steps / self.knot_days

        # Regressors that all of a shop's series have in common, such as campaign days.
        self.shop_wide: dict[int, Floats] = {}
        rows = np.maximum(self.sum_shops @ design.used, 1)
        for position, term in enumerate(design.active):
            if design.names[term].startswith(("campaign", "voucher", "x_")):
                values = design.regressors[:, position] * design.used
                mean = (self.sum_shops @ values / rows).astype(float)
                if values.any() and np.abs(values - mean.astype(np.float32)[shop] * design.used).max() < 1e-3:
                    self.shop_wide[position] = mean

    def start(self) -> Days:
        shops, knots = self.sum_shops.shape[0], self.knots
        calendar, trend, shock = (
            np.zeros((shops, n)) for n in (len(self.calendar), knots.count, knots.padded)
        )
        return Days(knots.first * knots.spacing, calendar, trend, shock, PRIOR_SCALES)

    def effect(self, days: Days) -> Table:
        """[shop, period]"""
        effect: Table = (np.hstack([days.calendar, days.trend]) @ self.basis + days.shock).astype(np.float32)
        return effect

    def step(self, days: Days, slope: Table, curvature: Table, start_gap: Floats, start_scale: float) -> Days:
        """A Newton step with everything else held still; the shocks are eliminated first.

        The trend's mean is bound for the levels, so it answers to the prior on their `start_gap`.
        """
        gradient, weight = (self.sum_shops @ slope).astype(float), (self.sum_shops @ curvature).astype(float)
        # Far from the answer the curvature is no guide: keep a day's move within 1.
        weight = np.maximum(weight, np.abs(gradient) * (np.abs(gradient) > 10))
        shift = gradient + weight * self.effect(days)
        trend_variance, shock_variance = days.scales**2
        kept = 1 / (1 + weight * shock_variance)

        split = len(self.calendar)
        prior = np.diag(np.r_[np.full(split, CALENDAR_SCALE**-2), np.zeros(self.knots.count)])
        prior[split:, split:] += self.roughness / trend_variance
        mean = np.r_[np.zeros(split), np.full(self.knots.count, 1 / self.knots.count)] / start_scale
        prior = prior + np.bincount(self.shop)[:, None, None] * np.outer(mean, mean)
        pull = np.outer(self.sum_shops @ start_gap / start_scale, mean)
        covariance = np.linalg.inv((self.basis * (weight * kept)[:, None]) @ self.basis.T + prior)
        fitted = np.matvec(covariance, (shift * kept) @ self.basis.T - pull)
        shock = shock_variance * kept * (shift - weight * (fitted @ self.basis))
        trend = fitted[:, split:]

        explained = ((covariance @ self.basis) * self.basis).sum(1) * weight * kept
        shock_freedom = (1 - kept) * (1 - explained)
        steps = len(trend) * (self.knots.count - 1)
        trend_freedom = steps - (covariance[:, split:, split:] * self.roughness).sum() / trend_variance
        energy = np.array([((trend @ self.roughness) * trend).sum(), (shock**2).sum()]) / days.scales**2
        score = energy - [trend_freedom, shock_freedom.sum()]
        information = np.array([0.7 * energy[0], (shock_freedom * shock**2).sum() / shock_variance])
        scales = scale_step(days.scales, PRIOR_SCALES, score, information)
        return replace(days, calendar=fitted[:, :split], trend=trend, shock=shock, scales=scales)

    def common_drift(self, days: Days, levels: Levels) -> Floats:
        """[shop, knot]: the part of the series' levels that is cheaper to carry in the shop's trend.

        Moving it changes no prediction, so alternating steps would take very long to find it.
        """
        step_precision = 1 / (np.exp(levels.log_step) * self.knot_days)
        trend_precision = 1 / (days.scales[0] ** 2 * self.knot_days)
        pull = (
            self.sum_shops @ (np.diff(levels.mean) * step_precision[:, None])
            - np.diff(days.trend) * trend_precision
        )
        steps = pull / (self.sum_shops @ step_precision + trend_precision)[:, None]
        drift = np.pad(steps.cumsum(axis=1), ((0, 0), (1, 0)))
        centred: Floats = drift - (days.trend + drift).mean(axis=1, keepdims=True)
        return centred

    def hand_over(self, days: Days, regressor: Floats, effect: float, scale: float) -> tuple[Days, float]:
        """Likewise, move to a shop-wide regressor's slope the day effects that are cheaper to carry there.

        `effect` is how far the slope now is from its prior mean, and `scale` its prior sd.
        """
        shock_variance = days.scales[1] ** 2
        ridge = (
            self.calendar @ self.calendar.T + np.eye(len(self.calendar)) * shock_variance / CALENDAR_SCALE**2
        )
        as_calendar = regressor @ np.linalg.solve(ridge, self.calendar).T
        as_shock = regressor - as_calendar @ self.calendar
        pull = (days.shock * as_shock).sum() / shock_variance + (
            days.calendar * as_calendar
        ).sum() / CALENDAR_SCALE**2
        owed = (pull - effect / scale**2) / ((regressor * as_shock).sum() / shock_variance + scale**-2)
        return replace(
            days, calendar=days.calendar - owed * as_calendar, shock=days.shock - owed * as_shock
        ), owed
