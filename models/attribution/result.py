"""What the ad carry-over and trend model found, in the table's own units. Needs no JAX."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import polars as pl
from numpy.typing import NDArray

from models import storage
from models.curves import Floats

AD_SPEND = "ad_spend"
MOST_R_HAT = 1.05  # of an effect that counts as converged

_VERSION = 1

Dates = NDArray[np.datetime64]


class Verdict(StrEnum):
    EXPERIMENTAL = "experimental"
    OBSERVED = "observed"
    CONFOUNDED = "confounded"


@dataclass(frozen=True)
class Band:
    """Posterior means with 90% intervals."""

    mean: Floats
    lower: Floats
    upper: Floats

    @classmethod
    def of(cls, draws: Floats) -> "Band":
        return cls(draws.mean(0), *np.quantile(draws, [0.05, 0.95], axis=0))

    def columns(self, name: str) -> dict[str, Floats]:
        return {name: self.mean.ravel(), "lower": self.lower.ravel(), "upper": self.upper.ravel()}


@dataclass(frozen=True)
class Changes:
    """Breaks in the trend that are more likely than not. Arrays are [change], in order of date."""

    date: Dates  # the first period of the new regime
    earliest: Dates
    latest: Dates
    probability: Floats
    jump: Floats  # of the trend's level
    slope_change: Floats  # per period
    passed: Floats  # [change, period] the chance that it has happened by then, given that it is real


@dataclass(frozen=True)
class Attribution:
    outcome: str
    drivers: tuple[str, ...]
    period_days: float
    dates: Dates  # [period]
    actual: Floats  # [period]
    fitted: Floats  # [period]
    level: Band  # [period] the trend, with drivers and controls at their averages
    effect: Band  # [driver] on the outcome, over all lags, of one unit of the driver
    weights: Band  # [driver, lag]
    contribution: Floats  # [period, driver] against that driver at zero
    total_contribution: Band  # [driver]
    verdicts: tuple[str, ...]
    reasons: tuple[str, ...]
    follows_p: Floats  # [driver]
    anticipates_p: Floats  # [driver]
    changes: Changes
    later_dates: Dates
    later: Band
    r_hat: Floats | None = None  # [driver]; older stored results have none

    def effects(self) -> pl.DataFrame:
        """A row for each driver. For revenue and ad spend, `effect` is the return on ad spend."""
        return pl.DataFrame(
            {
                "driver": self.drivers,
                **self.effect.columns("effect"),
                "verdict": self.verdicts,
                "peak_lag": self.weights.mean.argmax(1),
                "mean_lag": self.weights.mean @ np.arange(self.weights.mean.shape[1]),
                "contribution": self.total_contribution.mean,
                "contribution_lower": self.total_contribution.lower,
                "contribution_upper": self.total_contribution.upper,
                "follows_p": self.follows_p,
                "anticipates_p": self.anticipates_p,
                "reason": self.reasons,
                "r_hat": self.r_hat,
            }
        )

    def lag_curves(self) -> pl.DataFrame:
        """driver, lag, weight, lower, upper. A driver's weights add up to 1."""
        driver, lag = np.indices(self.weights.mean.shape).reshape(2, -1)
        names = pl.Series(self.drivers).gather(driver)
        return pl.DataFrame({"driver": names, "lag": lag, **self.weights.columns("weight")})

    def contributions(self) -> pl.DataFrame:
        """date, driver, contribution"""
        period, driver = np.indices(self.contribution.shape).reshape(2, -1)
        names = pl.Series(self.drivers).gather(driver)
        return pl.DataFrame(
            {"date": self.dates[period], "driver": names, "contribution": self.contribution.ravel()}
        )

    def trend(self) -> pl.DataFrame:
        """date, actual, fitted, trend, lower, upper"""
        seen = {"date": self.dates, "actual": self.actual, "fitted": self.fitted}
        return pl.DataFrame({**seen, **self.level.columns("trend")})

    def change_points(self) -> pl.DataFrame:
        """date, earliest, latest, probability, jump, slope_change"""
        return pl.DataFrame({name: values for name, values in vars(self.changes).items() if name != "passed"})

    def regimes(self) -> pl.DataFrame:
        """date, regime (from 1), probability"""
        begun = np.minimum.accumulate(np.vstack([np.ones(len(self.dates)), self.changes.passed]))
        chance = -np.diff(begun, axis=0, append=0)
        regime, period = np.indices(chance.shape).reshape(2, -1)
        return pl.DataFrame({"date": self.dates[period], "regime": regime + 1, "probability": chance.ravel()})

    def forecast(self) -> pl.DataFrame:
        """date, mean, lower, upper, if the present regime lasts."""
        return pl.DataFrame({"date": self.later_dates, **self.later.columns("mean")})

    def ad_lag_weights(self, driver: str = AD_SPEND) -> tuple[float, ...] | None:
        """For MA-HCEM's ad control. None unless the effect is converged, clearly positive and audited."""
        row = self.drivers.index(driver)
        converged = self.r_hat is not None and self.r_hat[row] < MOST_R_HAT
        if not converged or self.verdicts[row] == Verdict.CONFOUNDED or self.effect.lower[row] <= 0:
            return None
        return tuple(self.weights.mean[row].tolist())

    def to_bytes(self) -> bytes:
        return storage.to_bytes(self, _VERSION)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Attribution":
        return storage.from_bytes(cls, data, _VERSION)
