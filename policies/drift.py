"""Decides, each scored day, whether the model has stopped describing the shop."""

import numpy as np
import polars as pl
from river import drift, stats, utils

from policies.monitoring import MEMORY, QUIET_DAYS, WINDOW, Evidence

# Set for a look every day at every window, so that the whole of 180 days has under 5% of false alarms.
NUDGES_ALONE = 3.9
COVERAGE_BAND = (0.8, 0.97)


def find_alarm(days: pl.DataFrame) -> str | None:
    """The reason for an alarm on the last of `days`."""
    return _elasticity_alarm(days.tail(MEMORY)) or _coverage_alarm(days.tail(MEMORY))


def _elasticity_alarm(days: pl.DataFrame) -> str | None:
    nudges = Evidence.of(days, "nudge")
    scores = nudges.standardised()
    start = int(np.abs(scores).argmax())
    if abs(scores[start]) < NUDGES_ALONE:
        return None
    error = nudges.score[start] / nudges.information[start]
    return (
        f"Since about {days['date'][start]}, buyers have been {'more' if error < 0 else 'less'} sensitive to "
        f"price than the model expected: nudges put its elasticities off by {abs(error):.1f}."
    )


def _coverage_alarm(days: pl.DataFrame) -> str | None:
    """A rolling mean catches forecasts that stay wrong; Page-Hinkley catches a sudden fall sooner."""
    rolling = utils.Rolling(stats.Mean, window_size=WINDOW)
    fall = drift.PageHinkley(min_instances=QUIET_DAYS, delta=0.06, threshold=0.6, mode="down")
    for rows, covered in days.select("rows", "covered").iter_rows():
        rolling.update(covered / rows, w=rows)
        # A day of few rows says little, and one wild day must not raise the alarm alone.
        fall.update(max((covered + 0.9 * 50) / (rows + 50), 0.65))
    coverage, rows = rolling.obj.get(), int(days["rows"].tail(WINDOW).sum())
    chance = 3 * np.sqrt(0.09 / rows)
    low, high = COVERAGE_BAND
    if days.height >= QUIET_DAYS and not low - chance <= coverage <= high + chance:
        return f"{coverage:.0%} of recent sales fell inside forecasts that should hold 90%."
    if fall.drift_detected:
        return "Sales have suddenly begun to fall outside their forecasts."
    return None
