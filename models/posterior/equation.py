"""One fitted equation: log mean = drifting level + day effect + slopes x regressors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from models.curves import Codes, Floats
from models.panel import Table
from models.posterior.calendar import calendar_features
from models.posterior.features import Features
from models.posterior.slopes import Slopes


@dataclass(frozen=True)
class Levels:
    """Each series' random walk."""

    first_knot: int
    mean: Floats  # [series, knot]
    variance: Table  # given the slopes
    covariance: Table  # with the next knot
    log_step: Floats  # [series] log variance of a day's step
    start_scale: float  # how far series start from the intercept


@dataclass(frozen=True)
class Days:
    """What each shop's series have in common on a day."""

    first_period: int
    calendar: Floats  # [shop, calendar feature]
    trend: Floats  # [shop, knot]
    shock: Floats  # [shop, period]
    scales: Floats  # of the trend's steps and of the shocks


@dataclass(frozen=True)
class Present:
    """The level on the last period, the shop's trend included: mean - gain @ slope errors + noise."""

    mean: Floats
    gain: Table
    variance: Floats


@dataclass(frozen=True)
class Equation:
    names: tuple[str, ...]
    slopes: Slopes
    common: Floats  # [term] the effect that all series share
    scales: Floats  # [term, pool]
    shape: Floats  # [parameter, series] the likelihood's own, log concentration first
    shop: Codes
    levels: Levels
    days: Days
    present: Present
    passes: int

    def weights(self, values: Mapping[str, float]) -> Floats:
        """A weight for each term; terms that this equation lacks are passed over."""
        return np.array([values.get(name, 0.0) for name in self.names])

    def mean(self, *names: str) -> Floats:
        """The sum of these slopes in each series."""
        return self.slopes.mean @ self.weights(dict.fromkeys(names, 1.0))

    def variance(self, *names: str) -> Floats:
        weights = self.weights(dict.fromkeys(names, 1.0))
        return self.slopes.variance(np.tile(weights, (len(self.shop), 1, 1)))[:, 0]

    def shared_variance(self, name: str) -> float:
        """The part of a slope's variance that a typical series shares with its peers."""
        position, slopes = self.names.index(name), self.slopes
        covariance = slopes.sharing.cell_covariance(slopes.shared_covariance) + slopes.blur
        return float(covariance[:, position, position].mean())

    def predict(self, features: Features, dates: Sequence[date], period_days: int) -> tuple[Floats, Floats]:
        """Mean and variance of the predictor on the periods that follow the fit."""
        regressors = np.zeros((len(self.shop), len(dates), len(self.names)))
        for position, name in enumerate(self.names):
            regressors[:, :, position] = features.get(name, 0.0)
        calendar = self.days.calendar @ calendar_features(dates, period_days).T
        mean = self.present.mean[:, None] + calendar[self.shop] + np.matvec(regressors, self.slopes.mean)
        trend_step, shock = self.days.scales**2
        drift = np.outer(
            np.exp(self.levels.log_step) + trend_step, np.arange(1, len(dates) + 1) * period_days
        )
        variance = self.slopes.variance(regressors - self.present.gain[:, None])
        return mean, variance + self.present.variance[:, None] + drift + shock
