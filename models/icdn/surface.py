"""The demand surface and its exact derivatives, on NumPy and JAX arrays alike.

With u the log of price over usual price, N(u) three weights that sum to one (cheap, usual and dear
prices) and M(u) their integrals from zero, the log demand of product i with rivals j is

    g = level + Σ_k s_k M_k(u_i) + Σ_j cross_j · M(u_j) + category · (the category's price index)
    s_k = -exp(steepness_k + Σ_j interaction_jk · M(u_j))

The own elasticity Σ_k s_k N_k(u_i) is a weighted mean of negative numbers, so demand slopes down at
every price. M is straight beyond the outer knots, so nothing runs away outside the prices seen.
"""

from typing import Any, NamedTuple

Array = Any  # a NumPy or a JAX array
KNOTS = 3


class Basis(NamedTuple):
    """Each [..., knot]."""

    value: Array
    slope: Array
    curvature: Array


def basis(log_price: Array, knots: Array) -> Basis:
    """M, N and N' at `log_price`. `knots` [..., 2] holds the cheap knot (< 0) and the dear one (> 0)."""
    xp = log_price.__array_namespace__()
    reach = log_price[..., None] / knots
    r = xp.clip(reach, 0, 1)
    value = knots * (r**2 * (r - r**2 / 2) + xp.maximum(reach - 1, 0))
    slope = r**2 * (3 - 2 * r)
    curvature = 6 * r * (1 - r) / knots

    def with_middle(outer: Array, total: Array) -> Array:
        cheap, dear = outer[..., 0], outer[..., 1]
        return xp.stack([cheap, total - cheap - dear, dear], axis=-1)

    return Basis(with_middle(value, log_price), with_middle(slope, 1), with_middle(curvature, 0))


class Prices(NamedTuple):
    own: Basis  # [row, knot]
    rivals: Basis  # [row, rival, knot]
    index: Array  # [row] share-weighted log price of the rest of the category


class Surface(NamedTuple):
    """Coefficients for rows that are each one product in one context. Attention is already folded in."""

    level: Array  # [row]
    steepness: Array  # [row, knot]
    cross: Array  # [row, rival, knot]
    interaction: Array  # [row, rival, own knot, rival's knot]
    category: Array  # [row]

    def _slopes(self, prices: Prices) -> Array:
        pull = (self.interaction * prices.rivals.value[..., None, :]).sum((-3, -1))
        return -self.level.__array_namespace__().exp(self.steepness + pull)

    def log_demand(self, prices: Prices) -> Array:
        own = (self._slopes(prices) * prices.own.value).sum(-1)
        rivals = (self.cross * prices.rivals.value).sum((-2, -1))
        return self.level + own + rivals + self.category * prices.index

    def own_elasticity(self, prices: Prices) -> Array:
        return (self._slopes(prices) * prices.own.slope).sum(-1)

    def cross_elasticity(self, prices: Prices) -> Array:
        """[row, rival], with the category's index held still."""
        own = self._slopes(prices) * prices.own.value
        through_own_slope = (own[..., None, :, None] * self.interaction).sum(-2)
        return ((self.cross + through_own_slope) * prices.rivals.slope).sum(-1)

    def curvature(self, prices: Prices) -> Array:
        return (self._slopes(prices) * prices.own.curvature).sum(-1)
