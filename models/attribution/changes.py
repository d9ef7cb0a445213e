"""From each draw's breaks to a short list of change points."""

import numpy as np

from models.attribution.result import Changes, Dates
from models.curves import Floats

_LIKELY = 0.5
_NEAR_PERIODS = 7
_NEAR_SHARE = 0.04  # of the series: a change of slope is hard to date


def find_changes(begins: Floats, trend: Floats, dates: Dates) -> Changes:
    """`begins` and `trend` are [draw, period]. Breaks close together across draws are one change."""
    draws, periods = begins.shape
    near = max(_NEAR_PERIODS, round(_NEAR_SHARE * periods))
    draw, row = np.nonzero(begins)
    found = []
    while len(row):
        places = np.unique(row)
        closeness = np.convolve(np.bincount(row), near + 1 - np.abs(np.arange(-near, near + 1)))[near:]
        distance = np.abs(row - places[closeness[places].argmax()])
        by_distance = np.argsort(distance, kind="stable")[: np.count_nonzero(distance <= near)]
        members = by_distance[np.unique(draw[by_distance], return_index=True)[1]]
        if len(members) > _LIKELY * draws:
            found.append((draw[members], row[members]))
        draw, row = np.delete(draw, members), np.delete(row, members)
    found.sort(key=lambda members: float(np.median(members[1])))

    placed = [np.quantile(rows, [0.5, 0.05, 0.95], method="nearest") for _, rows in found]
    when, earliest, latest = dates[np.array(placed, np.intp).reshape(-1, 3).T]
    step = np.diff(trend, axis=1)
    return Changes(
        date=when,
        earliest=earliest,
        latest=latest,
        probability=np.array([len(rows) / draws for _, rows in found]),
        jump=np.array([np.mean(step[ids, rows - 1] - step[ids, rows - 2]) for ids, rows in found]),
        slope_change=np.array([np.mean(step[ids, rows] - step[ids, rows - 2]) for ids, rows in found]),
        passed=np.reshape(
            [np.bincount(rows, minlength=periods).cumsum() / len(rows) for _, rows in found], (-1, periods)
        ),
    )
