"""An unexplained rush of orders may mean that a price is far too low."""

import math
from collections.abc import Sequence

import numpy as np

HISTORY = 56
FEWEST_DAYS = 7
SPIKE = 3.0  # times a busy ordinary day


def order_spike(daily_orders: Sequence[float], campaign: Sequence[bool]) -> str | None:
    """Why the last day's orders look wrong. Campaign days are expected to be busy, and set no baseline.

    >>> order_spike([20, 24, 19, 22, 25, 21, 23, 140], [False] * 8)
    '140 orders came in on a day with no known campaign; a busy day has about 24.'
    """
    days = list(zip(daily_orders, campaign, strict=True))
    ordinary = [orders for orders, is_campaign in days[:-1] if not is_campaign]
    if len(ordinary) < FEWEST_DAYS or campaign[-1]:
        return None
    busy = float(np.quantile(ordinary[-HISTORY:], 0.75))
    # The second term keeps a small shop's good luck from stopping it.
    if daily_orders[-1] <= SPIKE * busy + 5 * math.sqrt(busy + 1):
        return None
    return (
        f"{daily_orders[-1]:,.0f} orders came in on a day with no known campaign; "
        f"a busy day has about {busy:,.0f}."
    )
