"""Gibbs sampling of the whole model: regimes, then carry-over, then trend and noise."""

from collections.abc import Iterator
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from models.attribution.carry_over import WARM_UP, Chain, Evidence
from models.attribution.noise import Noise, draw_noise, draw_spikes
from models.attribution.regimes import draw_starts, trend_basis
from models.attribution.result import MOST_R_HAT
from models.attribution.series import Series
from models.curves import Floats

_CHAINS = 2
_ROUNDS = (200, 200)  # draws of each chain
_IMMATERIAL = 0.005  # of the effect: on an exact fit, chains differ only in its last digits
_THAW = 90  # sweeps with persistence held down, or it swallows breaks before they are found
_FIRST_SPIKES = 20  # any earlier, and spikes pin a break where it first fell
_CONTROL_SD = 0.5


class Draw(NamedTuple):
    """In standardised units. Stacked, each field gains a leading draw axis."""

    curves: Floats  # [driver, lag] the effect at each lag
    trend: Floats  # [row]
    control: Floats  # [row]
    shock: Floats  # [observed row], of unit scale
    begins: Floats  # [observed row] 1 where a regime begins, after the first
    forecast: Floats  # [later row]


def sample(series: Series, seed: int) -> tuple[Draw, Floats]:
    """The draws of all chains, and each driver's R-hat. Chains that disagree get a longer run."""
    chains = [_chain(series, rng) for rng in np.random.default_rng(seed).spawn(_CHAINS)]
    draws: list[list[Draw]] = [[] for _ in chains]
    for more in _ROUNDS:
        for drawn, chain in zip(draws, chains, strict=True):
            drawn += islice(chain, more)
        r_hat = split_r_hat(np.array([[draw.curves.sum(1) for draw in drawn] for drawn in draws]))
        if (r_hat < MOST_R_HAT).all():
            break
    pooled = [draw for drawn in draws for draw in drawn]
    return Draw(*map(np.array, zip(*pooled, strict=True))), r_hat


def split_r_hat(values: Floats) -> Floats:
    """Of [chain, draw, ...]: the spread of all draws over that within half a chain. NaN if none moved."""
    halves = np.concatenate(np.split(values, 2, axis=1))
    within, slack = halves.var(1).mean(0), (_IMMATERIAL * values.mean((0, 1))) ** 2
    return np.asarray(np.sqrt((values.var((0, 1)) + slack) / np.where(within > 0, within + slack, np.nan)))


def _chain(series: Series, rng: np.random.Generator) -> Iterator[Draw]:
    rows, time, y = series.observed, series.time, series.outcome
    _, drivers, lags = series.lagged.shape
    lagged = series.lagged.reshape(len(time), -1)
    chain, starts = Chain(rng), np.zeros(1, np.intp)
    noise, rest, spikes = Noise.below(y), y, np.zeros(rows)
    for sweep in count():
        starts = draw_starts(rng, rest, time[:rows], noise, starts)
        basis = trend_basis(time, starts, rows)
        linear = np.hstack([basis, series.controls * _CONTROL_SD])
        split, trend_terms = linear.shape[1], basis.shape[1]

        # One Cholesky factor of [linear terms, lags, outcome] gives both conditionals.
        factor = _factor(
            noise.whiten(np.column_stack([linear[:rows], lagged[:rows], y - spikes]), starts), split
        )
        evidence = Evidence(factor[split:-1, split:-1].reshape(drivers, lags, -1), factor[-1, split:-1])
        curves = chain.step(evidence)
        by_lag = curves.ravel()
        target = factor[-1, :split] - by_lag @ factor[split:-1, :split] + rng.normal(size=split)
        slopes = np.linalg.solve(factor[:split, :split].T, target)

        trend, control = basis @ slopes[:trend_terms], linear[:, trend_terms:] @ slopes[trend_terms:]
        mean = trend + control + lagged @ by_lag
        if sweep >= _FIRST_SPIKES:
            spikes = draw_spikes(rng, y - mean[:rows], spikes, noise, starts)
        error = y - mean[:rows] - spikes
        rest = error + trend[:rows]
        noise = draw_noise(rng, error, starts, most_persistence=(sweep / _THAW) ** 2)
        if sweep >= WARM_UP:
            later = len(time) - rows
            forecast = mean[rows:] + noise.carry_on(rng, error[-1], later) + rng.choice(spikes, later)
            begins = np.bincount(starts[1:], minlength=rows).astype(float)
            yield Draw(curves, trend, control, noise.whiten(error, starts), begins, forecast)


def _factor(white: Floats, linear_terms: int) -> Floats:
    gram = white.T @ white
    # Standard normal priors on the linear terms; elsewhere just enough to survive identical drivers.
    ridge = np.where(np.arange(len(gram)) < linear_terms, 1.0, 1e-9 * (1 + gram.diagonal()))
    return np.linalg.cholesky(gram + np.diag(ridge)).astype(float)
