"""A log-linear shop whose every effect is known. One set of columns, so the tests compile once."""

from datetime import date, timedelta
from functools import cache

import numpy as np
import polars as pl

from models.icdn import fitting

SKUS = [f"S{n:02}" for n in range(24)]
FIRST, DAYS = date(2025, 1, 1), 240
VICTIM, TAKER, PULL = "S03", "S17", 2.0


@cache
def shop(elasticity=-2.0, days=DAYS, pull=PULL):
    """S00 to S17 are busy, the rest sell on few days. VICTIM loses sales when TAKER is cheaper."""
    rng = np.random.default_rng(0)
    change = np.repeat(rng.normal(0, 0.1, (days // 3, len(SKUS))), 3, axis=0)
    log_rate = np.log([25] * 18 + [0.3] * 6) + elasticity * change + rng.normal(0, 0.15, change.shape)
    log_rate[:, SKUS.index(VICTIM)] += pull * change[:, SKUS.index(TAKER)]
    return pl.DataFrame(
        {
            "date": [FIRST + timedelta(day) for day in range(days) for _ in SKUS],
            "sku": SKUS * days,
            "price": (np.geomspace(20, 2000, len(SKUS)) * np.exp(change)).ravel(),
            "units": rng.poisson(np.exp(log_rate)).ravel(),
        }
    )


@cache
def fitted(elasticity=-2.0):
    return fitting.fit(shop(elasticity))
