"""Gives each product slopes of its own, as far as its held-out errors call for them.

The network shares everything between products. What is left for one product is a small Gaussian
regression, shrunk by how much products turn out to differ. Its posterior gives the intervals.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize

from models.curves import Codes, Floats
from models.icdn import counts
from models.icdn.rivals import Graph
from models.icdn.samples import Samples

# Terms 2 and 3 are promotions and campaigns: without them, a SKU's own lift would pass for a price effect.
OWN, CATEGORY, RIVALS = 0, 1, slice(4, None)
_USUAL_SPREADS = np.array([0.25, 0.15, 0.15, 0.15, 0.07])  # by term; the first is a share of the pooled slope
_SHOWN_SPREAD = 0.7  # most pairs barely interact; one that is seen to may do so strongly
_SPREAD_DOUBT = 0.5  # in logs
_CHUNK = 256
INTERVAL = {"lower": 0.05, "upper": 0.95}


@dataclass(frozen=True)
class Noise:
    """How held-out sales scatter around the network's log demand."""

    shift: float  # to the middle of the log rate
    variance: float  # beyond the doubt in the product's level
    mean_ratio: float  # expected units over the log-normal's mean
    coverage: float  # of the 90% range

    @classmethod
    def of(cls, units: Floats, log_demand: Floats, doubt: Floats) -> "Noise":
        some = slice(None, None, len(units) // 20_000 + 1)
        shift, variance = optimize.minimize(
            lambda at: counts.misfit(units[some], log_demand[some] + at[0], doubt[some] + at[1]).mean(),
            x0=(0.0, 0.2),
            bounds=((-3, 3), (0.005, 6)),
        ).x
        mean = np.exp(log_demand + shift + (doubt + variance) / 2)
        weight = 1 / (1 + mean)
        lower, upper = (
            counts.quantile(level, log_demand[some] + shift, np.sqrt(doubt[some] + variance))
            for level in INTERVAL.values()
        )
        coverage = float(np.mean((lower <= units[some]) & (units[some] <= upper)))
        return cls(shift, variance, float((weight * units).sum() / (weight * mean).sum()), coverage)

    def mean(self, log_demand: Floats, doubt: Floats | float) -> Floats:
        return self.mean_ratio * np.exp(log_demand + self.shift + (doubt + self.variance) / 2)

    def quantile(self, level: float, log_demand: Floats, doubt: Floats) -> Floats:
        return counts.quantile(level, log_demand + self.shift, np.sqrt(doubt + self.variance))


@dataclass(frozen=True)
class Corrections:
    """Each [series, term]."""

    mean: Floats
    sd: Floats
    prior_share: Floats  # of the precision


def regressors(samples: Samples, graph: Graph, series: Codes) -> Floats:
    """[series, period, term] what the corrections multiply."""
    history, tokens, rival = samples.history, samples.tokens, graph.rival[series]
    own = history.log_price[series] - tokens.earned_price[series]
    index = history.index[series] - tokens.earned_index[series]
    present = graph.real[series][..., None] & history.offered[rival]
    rivals = present * (history.log_price[rival] - tokens.earned_price[rival])
    promotion = samples.pooled.promotion[series] - tokens.earned_promotion[series]
    campaign = history.controls["campaign"][series] if "campaign" in history.controls else 0 * own
    return np.dstack([own, index, promotion, campaign, rivals.transpose(0, 2, 1)])


def correct(samples: Samples, graph: Graph, mean: Floats, variance: float) -> Corrections:
    """`mean` [series, period] is what was expected of each usable cell by a network that never saw it."""
    history = samples.history
    residual, weight = history.residuals(mean, variance)
    weeks = np.arange(0, mean.shape[1], max(7 // history.period_days, 1))
    scores, information, scatter = [], [], 0.0
    for series in np.array_split(np.arange(len(mean)), len(mean) // _CHUNK + 1):
        x = regressors(samples, graph, series)
        weekly = np.add.reduceat(residual[series, :, None] * x, weeks, axis=1)
        scores.append(weekly.sum(1))
        information.append(x.transpose(0, 2, 1) @ (weight[series, :, None] * x))
        scatter += (weekly[..., RIVALS] ** 2).sum()
    score, precision = np.concatenate(scores), np.concatenate(information)
    # Errors within a week move together. Rivals' terms, which hold little signal, show by how much.
    overdispersion = (scatter + 1) / (np.einsum("sii->i", precision)[RIVALS].sum() + 1)
    score, precision = score / max(overdispersion, 1), precision / max(overdispersion, 1)

    extra = np.pad(_SHOWN_SPREAD * graph.shown, ((0, 0), (RIVALS.start, 0)))
    spread = _spreads(score, precision, _USUAL_SPREADS * [-samples.pooled.slope, 1, 1, 1, 1], extra)
    covariance = np.linalg.inv(precision + np.eye(score.shape[1]) / spread[:, None] ** 2)
    sd = np.sqrt(np.einsum("sii->si", covariance))
    return Corrections(np.matvec(covariance, score), sd, (sd / spread) ** 2)


def _spreads(score: Floats, precision: Floats, usual: Floats, extra: Floats) -> Floats:
    """[series, term] the likeliest standard deviations of the true corrections, `extra` included."""
    kind = np.minimum(np.arange(score.shape[1]), RIVALS.start)

    def spreads(log_ratio: Floats) -> Floats:
        return np.asarray((usual * np.exp(log_ratio))[kind] + extra)

    def misfit(log_ratio: Floats) -> float:
        spread = spreads(log_ratio)
        gain = np.eye(len(kind)) + spread[..., None] * precision * spread[:, None]
        explained = (spread * score * np.linalg.solve(gain, (spread * score)[..., None])[..., 0]).sum()
        return float(np.linalg.slogdet(gain)[1].sum() - explained + ((log_ratio / _SPREAD_DOUBT) ** 2).sum())

    return spreads(optimize.minimize(misfit, np.zeros(len(usual)), bounds=[(-3, 3)] * len(usual), tol=1e-4).x)
