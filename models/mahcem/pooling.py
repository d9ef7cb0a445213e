"""Partial pooling: each series' Gaussian evidence about its slopes to the joint posterior."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse import csr_array

from models.curves import Codes, Floats
from models.posterior.slopes import Sharing, Slopes
from models.posterior.terms import POOLS, Terms, prior_means, prior_scales

# Beyond the largest groups of a pool, a group's effect counts as part of each series' own.
MAX_GROUPS = {"category": 300, "shop": 300, "family": 150}
# The shared solve is cubic in its effects, so a pool of many groups varies only these terms.
MANY_GROUPS = 40
MAIN_TERMS = ("intercept", "price", "lag")
# A scale's log-normal prior is worth this many observed effects. Learning it gives the effects heavy tails.
PRIOR_WEIGHT = 4.0
OWN = POOLS.index("own")


@dataclass(frozen=True)
class Evidence:
    """A Gaussian likelihood of each series' slopes, in natural parameters."""

    precision: Floats  # [series, term, term]
    shift: Floats  # [series, term]


@dataclass(frozen=True)
class Pooled:
    slopes: Slopes
    sd: Floats  # [series, term]
    common: Floats  # [term] the effect that all series share
    scales: Floats  # [term, pool], one step nearer to the best
    shared_precision: Floats  # [series, term, term] what each series says about its shared part
    surprise: Floats  # [series, own] how far each series' data lie from its peers, in sds


def scale_step(scale: Floats, prior: Floats | float, score: Floats, information: Floats) -> Floats:
    """One Newton step on log variance. `score` and `information` are twice the marginal likelihood's."""
    # The 1 aims at the variance's posterior mean; its mode would make intervals too narrow.
    pull = 1 + 2 * PRIOR_WEIGHT * np.log(prior / scale)
    step = (score + pull) / (information + PRIOR_WEIGHT + np.maximum(-score, 0))
    updated: Floats = scale * np.exp(np.clip(step, -1.5, 1.5) / 2)
    return updated


def shrunk_step(values: Floats, slope: Floats, curvature: Floats, centre: float, spread: float) -> Floats:
    """One Newton step for per-series values that lie within `spread` of a common value near `centre`."""
    precision = np.maximum(curvature, 0) + np.abs(slope) / 2
    kept = 1 / (1 + precision * spread**2)
    shift = slope + precision * values
    common = (centre / 4 + kept @ shift) / (1 / 4 + kept @ precision)
    stepped: Floats = kept * (common + shift * spread**2)
    return stepped


def _largest_groups(codes: Codes, limit: int) -> Codes:
    """Codes renumbered over the largest groups of two or more; -1 for the other series."""
    sizes = np.bincount(codes)
    largest = np.sort(np.argsort(-sizes, kind="stable")[: min(limit, int((sizes > 1).sum()))])
    renumbered = np.full(len(sizes), -1)
    renumbered[largest] = np.arange(len(largest))
    return renumbered[codes]


class Hierarchy:
    def __init__(self, terms: Terms, groups: dict[str, Codes]) -> None:
        """`groups` has each series' code in the pools that this panel has."""
        self.means, self.priors = prior_means(terms), prior_scales(terms)
        count = len(next(iter(groups.values())))
        members = {pool: _largest_groups(codes, MAX_GROUPS[pool]) for pool, codes in groups.items()}
        minor = ~np.isin(list(terms), MAIN_TERMS)
        for pool, codes in members.items():
            if codes.max() >= MANY_GROUPS:
                self.priors[minor, POOLS.index(pool)] = 0
        members["all"] = np.zeros(count, np.intp)
        own = np.flatnonzero(self.priors[:, OWN])
        # [series, pool]: whether the pool's variance is part of the series' own.
        self.ungrouped = np.stack([members.get(pool, np.full(count, -1)) < 0 for pool in POOLS], axis=1) * 1.0
        self.ungrouped[:, POOLS.index("shop")] *= "shop" in groups

        cells, cell = np.unique(
            np.stack([members[p] for p in POOLS if p in members], 1), axis=0, return_inverse=True
        )
        parts, part_terms = [], []
        scale_of_effect: list[int] = []
        for pool, codes in zip([pool for pool in POOLS if pool in members], cells.T, strict=True):
            for term in np.flatnonzero(self.priors[:, POOLS.index(pool)] * (codes.max() >= 0)):
                parts.append(np.where(codes < 0, -1, len(scale_of_effect) + codes))
                part_terms.append(term)
                scale_of_effect += [int(term) * len(POOLS) + POOLS.index(pool)] * (codes.max() + 1)
        self.scale_of_effect = np.array(scale_of_effect)
        effect = np.stack(parts, axis=1) % (len(scale_of_effect) + 1)
        self.sharing = Sharing(cell, effect, np.array(part_terms), own)
        self._sum_cells = csr_array((np.ones(count), (cell, np.arange(count))))
        self._pairs = (effect[:, :, None] * (len(scale_of_effect) + 1) + effect[:, None, :]).ravel()

    def own_variance(self, scales: Floats) -> Floats:
        """[series, own]"""
        return self.ungrouped @ (scales[self.sharing.own] ** 2).T

    def pool(self, evidence: Evidence, scales: Floats) -> Pooled:
        """Eliminate each series' own effects, solve for the shared ones, and substitute back."""
        own, cell, precision = self.sharing.own, self.sharing.cell, evidence.precision
        shift = evidence.shift - precision @ self.means
        own_prior = self.own_variance(scales)
        own_rows = precision[:, own]
        own_covariance = np.linalg.inv(own_rows[:, :, own] + np.eye(len(own)) / own_prior[:, None])
        gain = own_covariance @ own_rows
        shared_precision = own_rows.mT @ -gain
        shared_precision += precision
        effect_prior = scales.ravel()[self.scale_of_effect] ** 2
        effects, covariance = self._solve_shared(
            shared_precision, shift - np.vecmat(shift[:, own], gain), effect_prior
        )

        mean = self.sharing.slopes(effects)[cell]
        own_mean = np.matvec(own_covariance, shift[:, own]) - np.matvec(gain, mean)
        mean[:, own] += own_mean
        shared = self.sharing.cell_covariance(covariance)[cell]
        passed_on = gain @ shared
        own_variance = own_covariance.diagonal(0, 1, 2) + (passed_on * gain).sum(-1)
        variance = shared.diagonal(0, 1, 2).copy()
        variance[:, own] += own_variance - 2 * passed_on[:, np.arange(len(own)), own]

        score, information = np.zeros((2, *scales.shape))
        learned = 1 - covariance.diagonal() / effect_prior
        np.add.at(score.reshape(-1), self.scale_of_effect, effects**2 / effect_prior - learned)
        np.add.at(information.reshape(-1), self.scale_of_effect, learned * effects**2 / effect_prior)
        learned = 1 - own_variance / own_prior
        surprise = own_mean / np.sqrt(own_prior * np.maximum(learned, 1e-6))
        variances = scales[own] ** 2
        score[own] += variances * (((own_mean**2 / own_prior - learned) / own_prior).T @ self.ungrouped)
        # Scales that share a variance move together, so each answers for all of it.
        information[own] += variances * ((learned * own_mean**2 / own_prior**2).T @ self.ungrouped)
        used = self.priors > 0
        updated = np.zeros_like(scales)
        updated[used] = scale_step(scales[used], self.priors[used], score[used], information[used])

        slopes = Slopes(
            mean + self.means,
            self.sharing,
            covariance,
            gain.astype(np.float32),
            own_covariance.astype(np.float32),
            blur=np.zeros(precision.shape[1:]),
        )
        return Pooled(
            slopes,
            np.sqrt(np.maximum(variance, 1e-12)),
            effects[: len(scales)],
            updated,
            shared_precision,
            surprise,
        )

    def _solve_shared(
        self, precision: Floats, shift: Floats, prior_variance: Floats
    ) -> tuple[Floats, Floats]:
        term, size = self.sharing.term, len(prior_variance) + 1
        by_cell = (self._sum_cells @ precision.reshape(len(precision), -1)).reshape(-1, *precision.shape[1:])
        matrix = np.bincount(self._pairs, by_cell[:, term[:, None], term].ravel(), size * size).reshape(
            size, size
        )
        vector = np.bincount(self.sharing.effect.ravel(), (self._sum_cells @ shift)[:, term].ravel(), size)
        factor = cho_factor(matrix[:-1, :-1] + np.diag(1 / prior_variance), check_finite=False)
        covariance = cho_solve(factor, np.eye(size - 1), check_finite=False)
        return covariance @ vector[:-1], covariance
