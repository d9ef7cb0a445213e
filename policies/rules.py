"""Policies: ways of choosing among candidate prices whose gains are uncertain."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from models.curves import Floats


class Policy(Protocol):
    def values(self, gains: Floats) -> Floats:
        """Turn [candidate, draw, sku] gains into [candidate, view, sku] values.

        One view is taken at random for the whole shop, and each SKU gets its best candidate in that view.
        A policy that leaves nothing to chance has one view.
        """


@dataclass(frozen=True)
class Thompson:
    """Act as if a random joint draw were the truth (Thompson, 1933).

    Averaging `pooled` draws narrows the exploration by the root of that number. A few days teach
    little about one SKU, and nudges explore as well, so the default is narrower than the textbook's 1.

    >>> gains = np.array([[0.0, 0.0], [3.0, -1.0]])[..., None]
    >>> Thompson(pooled=1).values(gains).argmax(0).ravel()
    array([1, 0])
    """

    pooled: int = 16

    def values(self, gains: Floats) -> Floats:
        candidates, draws, skus = gains.shape
        pooled = min(self.pooled, draws)
        views = draws // pooled
        values: Floats = gains[:, : views * pooled].reshape(candidates, views, pooled, skus).mean(2)
        return values


@dataclass(frozen=True)
class UpperBound:
    """Give each price the benefit of the doubt: its mean gain plus `optimism` standard deviations.

    >>> UpperBound().values(np.array([[1.0, 1.0], [3.0, -1.0]])[..., None]).ravel()
    array([1., 2.])
    """

    optimism: float = 0.5

    def values(self, gains: Floats) -> Floats:
        values: Floats = gains.mean(1, keepdims=True) + self.optimism * gains.std(1, keepdims=True)
        return values


@dataclass(frozen=True)
class RiskAverse:
    """Weigh the mean gain against the mean of the worst `tail` of draws (conditional value at risk).

    >>> RiskAverse().values(np.array([[1.0, 1.0], [3.0, -1.0]])[..., None]).ravel()
    array([1., 0.])
    """

    aversion: float = 0.5  # 0 looks only at the mean, 1 only at the tail
    tail: float = 0.1

    def __post_init__(self) -> None:
        if not (0 <= self.aversion <= 1 and 0 < self.tail <= 1):
            raise ValueError("risk aversion and its tail must lie between 0 and 1")

    def values(self, gains: Floats) -> Floats:
        count = max(1, round(self.tail * gains.shape[1]))
        worst = np.partition(gains, count - 1, axis=1)[:, :count].mean(1, keepdims=True)
        values: Floats = (1 - self.aversion) * gains.mean(1, keepdims=True) + self.aversion * worst
        return values


POLICIES: dict[str, Policy] = {"thompson": Thompson(), "ucb": UpperBound(), "risk-averse": RiskAverse()}
