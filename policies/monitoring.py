"""The record of how forecasts fared, and what it says about trusting the model."""

import json
from dataclasses import dataclass, field
from datetime import date

import numpy as np
import polars as pl

from models.curves import Floats

FORMAT = 1
WINDOW = 28  # scored periods behind today's coverage
MEMORY = 84  # scored periods behind the perturbation check, and the furthest a change is looked for
QUIET_DAYS = 14  # an alarm stands until this many days have passed without another
PIT_BINS = 20

DAYS = pl.Schema(
    {
        "date": pl.Date(),
        "rows": pl.Int64(),
        "covered": pl.Int64(),  # rows whose randomised PIT lies in the central 90%
        "pit": pl.List(pl.Int64),  # histogram
        "nudge_score": pl.Float64(),  # sum of z (q - mean) / (1 + mean / dispersion)
        "nudge_information": pl.Float64(),  # the score's expected value if every slope is off by 1
        "nudge_variance": pl.Float64(),  # the day's addition to the clustered variance
        "move_score": pl.Float64(),  # the same three for price moves that were not randomised
        "move_information": pl.Float64(),
        "move_variance": pl.Float64(),
        "learned": pl.Float64(),  # how far the model's slopes moved since the last scored day
        "width": pl.Float64(),  # posterior sd of the shop's average slope
        "alarm": pl.String(),
    }
)

# What a SKU's last scored day hands to its next.
CARRY = pl.Schema(
    {
        "sku": pl.String(),
        "last_nudge": pl.Float64(),
        "last_slope": pl.Float64(),
        "nudge_run": pl.Float64(),  # score since the nudge last changed
        "move_run": pl.Float64(),  # fading sum of the move score
    }
)


@dataclass(frozen=True)
class Health:
    """Figures are NaN until there is evidence for them."""

    coverage: float  # of 90% forecasts
    elasticity_score: float  # the perturbation check, in standard errors; negative: buyers are more sensitive
    drifting: bool
    reason: str
    scored_days: int
    elasticity_error: float  # observed minus predicted slope
    standard_error: float  # of that error, from the nudges alone


@dataclass(frozen=True)
class Evidence:
    """A score test over each window that ends today, longest first."""

    score: Floats
    information: Floats
    noise: Floats  # variance of the score if the slopes were known
    width: Floats

    @classmethod
    def of(cls, days: pl.DataFrame, kind: str) -> "Evidence":
        """Each window is judged against the model as it stood when the window opened.

        The model learns from the same days, so its latest forecasts would hide part of a change.
        """
        score, information, variance = (
            days[f"{kind}_{part}"].to_numpy() for part in ("score", "information", "variance")
        )
        position = days["learned"].to_numpy().cumsum()
        total = _to_end(information)
        return cls(
            _to_end(score + information * position) - total * position,
            total,
            # A few listings can show little variance by luck, so never go under the model's own.
            np.maximum(_to_end(variance), total),
            days["width"].to_numpy(),
        )

    @property
    def sd(self) -> Floats:
        """Of the score, allowing for an error as large as the posterior itself expected."""
        return np.sqrt(self.noise + (self.information * self.width) ** 2 + 1e-12)

    @property
    def standardised(self) -> Floats:
        return self.score / self.sd


def _to_end(values: Floats) -> Floats:
    return values[::-1].cumsum()[::-1]


@dataclass(frozen=True, eq=False)
class Scorecard:
    """One row for each scored day. `policies.scoring.score` adds to it."""

    days: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=DAYS))
    carry: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=CARRY))

    @property
    def last_date(self) -> date | None:
        return self.days["date"][-1] if self.days.height else None

    def pit_histogram(self) -> list[int]:
        """Counts of recent PIT values in equal bins; flat when forecasts are calibrated."""
        counts = np.array(self.days["pit"].tail(WINDOW).to_list(), int).reshape(-1, PIT_BINS)
        return [int(count) for count in counts.sum(0)]

    def health(self) -> Health:
        """
        >>> Scorecard().health().reason
        'No day has been scored yet.'
        """
        if self.days.is_empty():
            return Health(np.nan, np.nan, False, "No day has been scored yet.", 0, np.nan, np.nan)
        coverage = self.days.tail(WINDOW).select(pl.sum("covered") / pl.sum("rows")).item()
        recent = self.days.filter(pl.col("date") > pl.max("date") - pl.duration(days=QUIET_DAYS))
        alarms = recent["alarm"].drop_nulls()
        reason = f"{coverage:.0%} of recent sales fell inside their 90% forecasts"
        nudges = Evidence.of(self.days.tail(MEMORY), "nudge")
        score = error = standard_error = np.nan
        if (information := nudges.information[0]) > 0:
            score, error = nudges.standardised[0], nudges.score[0] / information
            standard_error = np.sqrt(nudges.noise[0]) / information
            reason += ", and sales answer prices as expected."
        else:
            reason += ". With no price nudges, the elasticities are unchecked."
        return Health(
            coverage=coverage,
            elasticity_score=float(score),
            drifting=len(alarms) > 0,
            reason=alarms[-1] if len(alarms) else reason,
            scored_days=self.days.height,
            elasticity_error=float(error),
            standard_error=float(standard_error),
        )

    def to_bytes(self) -> bytes:
        days = self.days.with_columns(pl.col("date").cast(pl.String)).to_dict(as_series=False)
        return json.dumps(
            {"format": FORMAT, "days": days, "carry": self.carry.to_dict(as_series=False)}
        ).encode()

    @classmethod
    def from_bytes(cls, stored: bytes) -> "Scorecard":
        try:
            content = json.loads(stored)
            if content["format"] != FORMAT:
                raise ValueError(f"it has format {content['format']}, and this release reads {FORMAT}")
            days = content["days"] | {"date": [date.fromisoformat(day) for day in content["days"]["date"]]}
            # Polars takes an array far faster than nested lists.
            days["pit"] = pl.Series(np.array(days["pit"], int).reshape(-1, PIT_BINS)).arr.to_list()
            return cls(pl.DataFrame(days, schema=DAYS), pl.DataFrame(content["carry"], schema=CARRY))
        except (ValueError, KeyError, TypeError, pl.exceptions.PolarsError) as error:
            raise ValueError(f"The stored scorecard can't be read: {error}") from error
