"""Days that move a whole shop's demand."""

from collections.abc import Sequence
from datetime import date, timedelta

import numpy as np

from models.curves import Floats

WEEKDAYS = 7


def calendar_features(dates: Sequence[date], period_days: int) -> Floats:
    """[date, feature]: weekdays, double days such as 9.9 (the big four again), and three paydays."""
    if period_days > 1:
        return np.zeros((len(dates), 0))
    weekday = np.eye(WEEKDAYS)[[day.weekday() for day in dates]] - 1 / WEEKDAYS
    special = [
        (
            day.day == day.month,
            day.day == day.month >= 9,
            day.day == 15,
            day.day == 25,
            (day + timedelta(1)).day <= 2,
        )
        for day in dates
    ]
    return np.hstack([weekday, np.array(special, float)])
