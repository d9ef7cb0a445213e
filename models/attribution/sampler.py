"""One Gibbs sampler over the whole model: regimes, then carry-over by NUTS, then trend and noise."""

from typing import NamedTuple

import numpy as np

from models.attribution.carry_over import WARM_UP, Chain, Evidence
from models.attribution.noise import Noise, draw_noise, draw_spikes
from models.attribution.regimes import draw_starts, trend_basis
from models.attribution.series import Series
from models.curves import Floats

DRAWS = 400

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


def sample(series: Series, seed: int) -> Draw:
    rng = np.random.default_rng(seed)
    rows, time, y = series.observed, series.time, series.outcome
    _, drivers, lags = series.lagged.shape
    lagged = series.lagged.reshape(len(time), -1)
    chain, starts = Chain(seed), np.zeros(1, np.intp)
    noise, rest, spikes, draws = Noise.below(y), y, np.zeros(rows), []
    for sweep in range(WARM_UP + DRAWS):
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
            draws.append(Draw(curves, trend, control, noise.whiten(error, starts), begins, forecast))
    return Draw(*map(np.array, zip(*draws, strict=True)))


def _factor(white: Floats, linear_terms: int) -> Floats:
    gram = white.T @ white
    # Standard normal priors on the linear terms; elsewhere just enough to survive identical drivers.
    ridge = np.where(np.arange(len(gram)) < linear_terms, 1.0, 1e-9 * (1 + gram.diagonal()))
    return np.linalg.cholesky(gram + np.diag(ridge)).astype(float)
