"""A quick log-linear fit with one slope for all products, and a free level for each product and month.

It gives the network a start that comes from the data, takes prices and promotions out of the sales
history that the network reads, and measures how far the lasting effect of price is from the same-day one.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize

from models.curves import Floats
from models.icdn import counts
from models.icdn.history import History
from models.icdn.surface import Array

_LEVEL_DAYS = 28
_LEVEL_PERIODS = 8  # at least
_MOST_CELLS = 400_000
_PASSES = 7
_LEVEL_PRECISION = 0.1  # keeps the level of a month with no sale finite
_FLATTEST = -0.3
# Name: prior mean and standard deviation. A nudge's slope is how far experiment differs from history.
_PRICE_PRIORS = {
    "price": (-2.0, 1.5),
    "recent price": (-0.2, 0.4),
    "nudge": (0.0, 0.3),
    "recent nudge": (0.0, 0.3),
    "category": (0.0, 0.5),
}


@dataclass(frozen=True)
class Pooled:
    slope: float  # same-period own-price elasticity
    category: float  # slope on the category's price index
    lift: Floats  # [series, period] log effect of prices and promotions
    promotion: Floats  # [series, period] the part of `lift` from everything but prices
    variance: float  # of log demand around its level
    settling: float  # what time and the price experiments add to `slope`
    lasting_sd: float  # of their sum


def fit_pooled(history: History) -> Pooled:
    # A weekly price has had its week to settle.
    later_terms = history.price_parts if history.period_days == 1 else {"nudge": history.price_parts["nudge"]}
    terms = {"price": history.log_price, "category": history.index, **later_terms, **history.controls}
    centre, scale = np.array([_PRICE_PRIORS.get(name, (0.0, 1.0)) for name in terms]).T
    slopes, covariance, variance = _solve(history, list(terms.values()), centre, scale**-2)

    effects = dict(zip(terms, slopes, strict=True))
    promotion = sum((effects[name] * values for name, values in history.controls.items()), 0 * history.index)
    slope = min(effects["price"], _FLATTEST)
    later = np.isin(list(terms), list(later_terms))
    lasting = later | np.isin(list(terms), ["price"])
    return Pooled(
        slope=slope,
        category=effects["category"],
        lift=promotion + slope * history.log_price + effects["category"] * history.index,
        promotion=promotion,
        variance=variance,
        settling=float(later @ slopes),
        lasting_sd=float(np.sqrt(lasting @ covariance @ lasting)),
    )


def _solve(
    history: History, terms: list[Array], centre: Floats, precision: Floats
) -> tuple[Floats, Floats, float]:
    """Slopes, their covariance and the noise variance, by Newton's method with the levels profiled out."""
    series, period = np.nonzero(history.usable)
    kept = series % -(-len(series) // _MOST_CELLS) == 0
    series, period = series[kept], period[kept]
    span = max(_LEVEL_DAYS // history.period_days, _LEVEL_PERIODS)
    _, first, block, size = np.unique(series * history.known + period // span, True, True, True)
    x = np.column_stack([term[series, period] for term in terms])
    units = history.units[series, period]

    slopes, variance = centre * 0, 0.3
    level = anchor = np.log((np.add.reduceat(units, first) + 0.3) / size)
    for _ in range(_PASSES):
        residual, weight = counts.score(units, np.exp(level[block] + x @ slopes), variance)
        level_weight = np.add.reduceat(weight, first) + _LEVEL_PRECISION
        level_score = np.add.reduceat(residual, first) - _LEVEL_PRECISION * (level - anchor)
        weighted = weight[:, None] * x
        means = np.add.reduceat(weighted, first) / level_weight[:, None]
        covariance = np.linalg.inv(weighted.T @ x - (level_weight * means.T) @ means + np.diag(precision))
        step = covariance @ (x.T @ residual - means.T @ level_score - precision * (slopes - centre))
        level_step = level_score / level_weight - means @ step
        damping = 1 / max(1, np.quantile(np.abs(x @ step + level_step[block]), 0.99) / 2)
        slopes, level = slopes + damping * step, level + damping * np.clip(level_step, -2, 2)
    variance = _noise(units, level[block] + x @ slopes)
    return slopes, covariance, variance


def _noise(units: Floats, log_mean: Floats) -> float:
    every = len(units) // 20_000 + 1
    units, log_mean = units[::every], log_mean[::every]
    best = optimize.minimize_scalar(
        lambda variance: counts.misfit(units, log_mean - variance / 2, variance).sum(),
        bounds=(0.01, 4),
        options={"xatol": 0.002},
    )
    return float(best.x)
