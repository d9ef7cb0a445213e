"""What other shops say about a new one."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from models.posterior.result import Posterior
from models.posterior.terms import BUNDLE, Term, Terms

# Slopes that mean the same in every shop.
COMPARABLE = ("price", "lag", "bend", "voucher", "category_price", "sibling_price", *BUNDLE)
# The default spread between shops is worth this many shops.
DEFAULT_WEIGHT = 2.0


@dataclass(frozen=True)
class FleetPrior:
    """Each other shop's mean slope and its variance, by equation and term."""

    estimates: dict[tuple[str, str], list[tuple[float, float]]]

    @classmethod
    def pool(cls, posteriors: Iterable[Posterior]) -> Self:
        estimates: dict[tuple[str, str], list[tuple[float, float]]] = {}
        for posterior in posteriors:
            for name, equation in posterior.equations.items():
                for term in set(COMPARABLE).intersection(equation.names):
                    estimate = float(equation.mean(term).mean()), equation.shared_variance(term)
                    estimates.setdefault((name, term), []).append(estimate)
        return cls(estimates)

    def apply(self, equation: str, terms: Terms) -> Terms:
        return {
            name: _informed(term, self.estimates.get((equation, name), [])) for name, term in terms.items()
        }


def _informed(term: Term, estimates: list[tuple[float, float]]) -> Term:
    """The predictive distribution of one more shop's slope."""
    means, variances = np.array(estimates).reshape(-1, 2).T
    learned = np.clip(1 - variances / term.all**2, 0, 1)
    if learned.sum() < 0.1:
        return term
    scatter = learned @ (means - np.average(means, weights=learned)) ** 2
    between = (DEFAULT_WEIGHT * (term.all / 2) ** 2 + scatter) / (DEFAULT_WEIGHT + max(learned.sum() - 1, 0))
    weights = learned / (between + variances)
    fleet_precision = 1 / (0.75 * term.all**2)
    precision = fleet_precision + weights.sum()
    mean = (fleet_precision * term.mean + weights @ means) / precision
    return replace(term, mean=float(mean), all=float(np.sqrt(between + 1 / precision)))
