"""The joint normal posterior of every series' slopes, kept in its arrow form."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from models.curves import Codes, Floats
from models.panel import Table


@dataclass(frozen=True)
class Sharing:
    """Which shared effects add up to each slope. Series in one cell have the same ones."""

    cell: Codes  # [series]
    effect: Codes  # [cell, part] the shared effect; one past the last where the cell has none
    term: Codes  # [part] the slope that it adds to
    own: Codes  # the slopes that also have a part of each series' own

    @cached_property
    def adder(self) -> Floats:
        """[part, term]"""
        return np.eye(self.term.max() + 1)[self.term]

    def slopes(self, effects: Floats) -> Floats:
        """[..., effect] to [..., cell, term]"""
        padded = np.concatenate([effects, np.zeros((*effects.shape[:-1], 1))], axis=-1)
        return padded[..., self.effect] @ self.adder

    def cell_covariance(self, covariance: Floats) -> Floats:
        """[effect, effect] to [cell, term, term]"""
        parts = np.pad(covariance, (0, 1))[self.effect[:, :, None], self.effect[:, None, :]]
        return self.adder.T @ parts @ self.adder


@dataclass(frozen=True)
class Slopes:
    """Given the shared effects, series are independent: own part = -gain @ shared part + noise."""

    mean: Floats  # [series, term]
    sharing: Sharing
    shared_covariance: Floats  # [effect, effect]
    gain: Table  # [series, own, term]
    own_covariance: Table  # [series, own, own]
    blur: Floats  # [term, term] an error in all series' slopes at once, from not knowing the day effects

    def variance(self, weights: Floats) -> Floats:
        """Of weighted sums of each series' slopes: [series, sum, term] to [series, sum]."""
        on_own = weights[:, :, self.sharing.own]
        on_shared = weights - on_own @ self.gain
        shared = self.sharing.cell_covariance(self.shared_covariance)[self.sharing.cell]
        variance: Floats = ((on_shared @ shared) * on_shared).sum(-1)
        variance += ((on_own @ self.own_covariance) * on_own).sum(-1)
        variance += ((weights @ self.blur) * weights).sum(-1)
        return variance

    def deviations(self, weights: Floats, series: Codes, shared_noise: Floats, own_noise: Table) -> Table:
        """Joint draws of weighted sums around their means, as [series, sum, draw].

        The noise is standard normal: [draw, term + effect] and [series, own, draw].
        """
        blur_noise, effect_noise = np.split(shared_noise, [len(self.blur)], axis=1)
        blur = np.linalg.cholesky(self.blur + 1e-6 * np.eye(len(self.blur))) @ blur_noise.T
        effects = effect_noise @ np.linalg.cholesky(self.shared_covariance).T
        shared = self.sharing.slopes(effects).transpose(1, 2, 0).astype(np.float32)
        on_own = weights[:, :, self.sharing.own]
        on_shared = (weights - on_own @ self.gain[series]).astype(np.float32)
        on_noise = (on_own @ np.linalg.cholesky(self.own_covariance[series].astype(float))).astype(np.float32)
        draws: Table = on_shared @ shared[self.sharing.cell[series]] + on_noise @ own_noise
        draws += weights.astype(np.float32) @ blur.astype(np.float32)
        return draws
