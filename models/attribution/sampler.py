"""One Gibbs sampler over the whole model: regimes, then carry-over by NUTS, then trend and noise."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from models.attribution.carry_over import WARM_UP, Chain, Evidence
from models.attribution.regimes import Noise, draw_starts, pick, trend_basis
from models.attribution.series import Series
from models.curves import Codes, Floats

DRAWS = 400

_FREEDOM = np.array([3, 4, 5, 7, 10, 15, 25, 50])  # of Student-t shocks, so that a spike day is not a regime
_PERSISTENCE = np.linspace(-0.5, 0.9, 141)  # what lasts longer belongs to the trend
_THAW = 90  # sweeps with persistence held down, or it swallows breaks before they are found
_CONTROL_SD = 0.5
_LEAST_SQUARES = 1e-3  # prior sum of squares, which keeps a perfect fit finite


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
    # Starting with too little noise finds every break; those that aren't needed soon go.
    noise = Noise(0.0, np.full(rows, 2 / (np.diff(y).var() + _LEAST_SQUARES)))
    rest, tails, draws = y, np.ones(rows), []
    for sweep in range(WARM_UP + DRAWS):
        starts = draw_starts(rng, rest, time[:rows], noise, starts)
        basis = trend_basis(time, starts, rows)
        linear = np.hstack([basis, series.controls * _CONTROL_SD])
        split, trend_terms = linear.shape[1], basis.shape[1]

        # One Cholesky factor of [linear terms, lags, outcome] gives both conditionals.
        factor = _factor(noise.whiten(np.column_stack([linear[:rows], lagged[:rows], y]), starts), split)
        evidence = Evidence(factor[split:-1, split:-1].reshape(drivers, lags, -1), factor[-1, split:-1])
        curves = chain.step(evidence)
        by_lag = curves.ravel()
        target = factor[-1, :split] - by_lag @ factor[split:-1, :split] + rng.normal(size=split)
        slopes = np.linalg.solve(factor[:split, :split].T, target)

        trend, control = basis @ slopes[:trend_terms], linear[:, trend_terms:] @ slopes[trend_terms:]
        mean = trend + control + lagged @ by_lag
        error = y - mean[:rows]
        rest = error + trend[:rows]
        persistence = _draw_persistence(rng, error, noise.precision, starts)
        if sweep < _THAW:
            persistence *= (sweep / _THAW) ** 2
        shock = Noise(persistence, np.ones(rows)).whiten(error[:, None], starts)[:, 0]
        sd = np.sqrt((tails @ shock**2 + _LEAST_SQUARES) / rng.chisquare(rows))
        freedom = _draw_freedom(rng, shock / sd)
        tails = rng.chisquare(freedom + 1, rows) / (freedom + (shock / sd) ** 2)
        noise = Noise(persistence, tails / sd**2)
        if sweep >= WARM_UP:
            ahead = _carry_on(error[-1], persistence, sd * rng.standard_t(freedom, len(time) - rows))
            begins = np.bincount(starts[1:], minlength=rows).astype(float)
            draws.append(Draw(curves, trend, control, shock / sd, begins, mean[rows:] + ahead))
    return Draw(*map(np.array, zip(*draws, strict=True)))


def _factor(white: Floats, linear_terms: int) -> Floats:
    gram = white.T @ white
    # Standard normal priors on the linear terms; elsewhere just enough to survive identical drivers.
    ridge = np.where(np.arange(len(gram)) < linear_terms, 1.0, 1e-9 * (1 + gram.diagonal()))
    return np.linalg.cholesky(gram + np.diag(ridge)).astype(float)


def _draw_persistence(rng: np.random.Generator, error: Floats, precision: Floats, starts: Codes) -> float:
    weight, before = precision.copy(), np.roll(error, 1)
    weight[starts] = 0
    curvature = weight @ before**2 - precision[starts] @ error[starts] ** 2
    fit = _PERSISTENCE * (weight @ (error * before)) - _PERSISTENCE**2 * curvature / 2
    return float(_PERSISTENCE[pick(rng, fit + len(starts) * np.log1p(-(_PERSISTENCE**2)) / 2)])


def _draw_freedom(rng: np.random.Generator, shock: Floats) -> int:
    height = gammaln((_FREEDOM + 1) / 2) - gammaln(_FREEDOM / 2) - np.log(_FREEDOM) / 2
    fall = (_FREEDOM + 1) / 2 * np.log1p(shock[:, None] ** 2 / _FREEDOM).sum(0)
    return int(_FREEDOM[pick(rng, len(shock) * height - fall)])


def _carry_on(error: float, persistence: float, shocks: Floats) -> Floats:
    path = np.empty_like(shocks)
    for row, shock in enumerate(shocks):
        path[row] = error = persistence * error + shock
    return path
