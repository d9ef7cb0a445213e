"""Units are Poisson around a log-normal rate, which gives zero sales a place in a model of log demand."""

import numpy as np
from scipy import special

from models.curves import Floats
from models.icdn.surface import Array

_OUTLIER = 4.0  # standard deviations
_LEVELS = (np.arange(64) + 0.5) / 64
_COUNTS = np.unique(np.geomspace(1, 1e10, 120).round()) - 1


def surprise(units: Array, log_rate: Array, variance: Array) -> Array:
    """The likeliest gap between the real log rate and `log_rate`, given a prior `variance` of that gap.

    For a busy product it is log(units) - log_rate. For a slow one it is shrunk, and finite at zero.
    """
    xp = log_rate.__array_namespace__()
    offset = log_rate + xp.log(variance)
    target = offset + variance * units
    # Newton's method on exp(root) + root = target.
    root = xp.where(target > 1, xp.log(xp.maximum(target, 1)), target - 0.5)
    for _ in range(3):
        grown = xp.exp(root)
        root = root - (grown + root - target) / (grown + 1)
    return root - offset


def misfit(units: Array, log_rate: Array, variance: Array) -> Array:
    """Minus the log likelihood by Laplace's method, up to terms in `units` alone."""
    xp = log_rate.__array_namespace__()
    gap = surprise(units, log_rate, variance)
    rate = xp.exp(log_rate + gap)
    deviance = rate - units - units * (log_rate + gap - xp.log(xp.maximum(units, 1e-9)))
    return deviance + gap**2 / (2 * variance) + xp.log1p(variance * rate) / 2


def score(units: Floats, mean: Floats, variance: float) -> tuple[Floats, Floats]:
    """The quasi-likelihood's slope and information in log mean. One huge order counts as a large one."""
    information = mean / (1 + variance * mean)
    limit = _OUTLIER * np.sqrt(information) + 2
    return np.minimum((units - mean) / (1 + variance * mean), limit), information


def quantile(level: float, log_rate: Floats, spread: Floats) -> Floats:
    """The `level` quantile of units, where the log rate has standard deviation `spread`.

    Units are at most n when the rate is below a Gamma(n + 1) draw, so each count has a highest log rate.
    """
    log_gamma = np.log(special.gammaincinv(_COUNTS[:, None] + 1, _LEVELS))[:, :, None]
    steps = np.round(np.log(spread) * 10)
    result = np.empty_like(log_rate)
    for step in np.unique(steps):
        gaps = log_gamma - np.exp(step / 10) * special.ndtri(_LEVELS)
        highest = np.quantile(gaps.reshape(len(_COUNTS), -1), 1 - level, axis=1)
        result[steps == step] = np.ceil(np.interp(log_rate[steps == step], highest, _COUNTS))
    return result
