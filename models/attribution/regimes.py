"""Trend regimes: runs of periods, each with a level and slope of its own, both Normal(0, 1).

Levels, slopes and every way to place the breaks among a set of candidates are summed out exactly, by
Fearnhead's recursion (Exact and efficient Bayesian inference for multiple changepoint problems, 2006).
"""

from functools import cache
from math import comb, log

import numpy as np

from models.attribution.noise import Noise, pick
from models.curves import Codes, Floats

MAX_REGIMES = 10
SHORTEST = 5

_ODDS_OF_ONE_MORE = 0.6
_RANDOM_CANDIDATES = 48
_JUMP_CANDIDATES = 10
_PRODUCTS = np.triu_indices(3)


def trend_basis(time: Floats, starts: Codes, observed: int) -> Floats:
    """[row, 2 x regime]: mid-regime levels, then slopes. The last regime runs on past `observed`."""
    regime = np.searchsorted(starts, np.arange(len(time)), side="right") - 1
    middle = (time[starts] + time[np.append(starts[1:], observed) - 1]) / 2
    inside = np.eye(len(starts))[regime]
    return np.hstack([inside, inside * (time[:, None] - middle)])


def draw_starts(rng: np.random.Generator, rest: Floats, time: Floats, noise: Noise, current: Codes) -> Codes:
    """A Gibbs draw of the first row of each regime, given `rest`, the outcome left to the trend."""
    rows = len(rest)
    # Candidates are the current breaks, the largest jumps and a random few. Weighting each break by
    # 1/chance keeps the draw exact.
    chance = np.full(rows, min(1.0, _RANDOM_CANDIDATES / rows))
    chance[1 + np.argpartition(np.abs(np.diff(rest)), -_JUMP_CANDIDATES)[-_JUMP_CANDIDATES:]] = 1
    edges = np.union1d(np.flatnonzero(rng.random(rows) < chance), [*current, rows])
    evidence = _log_evidence(rest, time, noise, edges)
    evidence[:, :-1] -= np.log(chance[edges[:-1]])

    # reach[k, j]: the evidence for rows before edge j, split into k + 1 regimes.
    reach = [evidence[0]]
    for _ in range(MAX_REGIMES - 1):
        paths = reach[-1][:, None] + evidence
        best = paths.max(0)
        reach.append(best + np.log(np.exp(np.maximum(paths - best, -50)).sum(0)))

    chosen = [len(edges) - 1]
    for earlier in reversed(range(pick(rng, np.array(reach)[:, -1] + _log_prior(rows)))):
        chosen.append(pick(rng, reach[earlier] + evidence[:, chosen[-1]]))
    starts: Codes = edges[[0, *chosen[:0:-1]]]
    return starts


@cache
def _log_prior(rows: int) -> Floats:
    """Of one placement of each number of breaks."""
    return np.array([n * log(_ODDS_OF_ONE_MORE) - log(comb(rows - 1, n)) for n in range(MAX_REGIMES)])


def _log_evidence(rest: Floats, time: Floats, noise: Noise, edges: Codes) -> Floats:
    """[i, j]: the log marginal likelihood of one regime from edge i up to edge j."""
    columns = np.column_stack([np.ones(len(rest)), time, rest])
    left, right = _PRODUCTS
    opening, continuing = noise.opening(columns).T, noise.continuing(columns).T
    running = np.cumsum(continuing[left] * continuing[right], axis=1)
    i, j = np.nonzero(edges - edges[:, None] >= SHORTEST)
    first, last = edges[i], edges[j] - 1
    sums = (opening[left] * opening[right] - running).take(first, axis=1) + running.take(last, axis=1)
    count, t, y, tt, ty, yy = sums

    middle = (time[first] + time[last]) / 2
    level = count + 1
    cross = t - middle * count
    slope = tt - 2 * middle * t + middle**2 * count + 1 - cross**2 / level
    explained = y**2 / level + (ty - middle * y - cross * y / level) ** 2 / slope
    volume = level * slope / (1 - noise.persistence**2)
    evidence = np.full((len(edges), len(edges)), -1e30)
    evidence[i, j] = (explained - yy - np.log(volume)) / 2
    return evidence
