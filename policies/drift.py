"""Decides, each scored day, whether the model has stopped describing the shop."""

import numpy as np
import polars as pl
from river import drift, stats, utils

from policies.monitoring import MEMORY, QUIET_DAYS, WINDOW, Evidence

# In standard errors, aiming for a false alarm in at most 5% of shops over 180 daily looks at every window.
# Most of that allowance goes to the windows in which an error of 1.0 first shows.
LIKELY_WINDOWS = (10, 42)
THRESHOLD, THRESHOLD_ELSEWHERE = 3.6, 4.6
MOVE_SIGNAL = 0.6  # of a wrong slope's effect on lasting price moves; SKUs' levels absorb the rest
COVERAGE_BAND = (0.8, 0.97)


def find_alarm(days: pl.DataFrame) -> str | None:
    """The reason for an alarm on the last of `days`."""
    return _elasticity_alarm(days.tail(MEMORY)) or _coverage_alarm(days.tail(MEMORY))


def _elasticity_alarm(days: pl.DataFrame) -> str | None:
    """Nudges alone are too weak for a month's deadline, so other price moves vote as well.

    The model has learned how sales follow those, bias included, and a new elasticity upsets that too.
    """
    nudges, moves = Evidence.of(days, "nudge"), Evidence.of(days, "move")
    weights = np.array([nudges.information / nudges.sd, MOVE_SIGNAL * moves.information / moves.sd])
    weights /= np.maximum(np.hypot(*weights), 1e-12)
    combined = (weights * [nudges.standardised, moves.standardised]).sum(0)
    length = np.arange(days.height, 0, -1)
    likely = (length >= LIKELY_WINDOWS[0]) & (length <= LIKELY_WINDOWS[1])
    tests = [
        combined / np.where(likely, THRESHOLD, THRESHOLD_ELSEWHERE),
        nudges.standardised / THRESHOLD_ELSEWHERE,
    ]
    for excess in tests:
        start = int(np.abs(excess).argmax())
        if abs(excess[start]) >= 1:
            way = "more" if excess[start] < 0 else "less"
            return (
                f"Since about {days['date'][start]}, buyers have been {way} sensitive to price than expected."
            )
    return None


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
