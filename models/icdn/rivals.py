"""Narrows each product's possible rivals to a short list, in time that grows with the number of products."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import special

from models.curves import Codes, Floats
from models.icdn.history import History
from models.icdn.pooled import Pooled
from models.icdn.tokens import Tokens
from models.panel import Mask

CANDIDATES = 10
_REACH = 256  # products either side in price, and as many best sellers
_FALSE_FINDS = 0.002  # share of products that luck alone gives a rival
_PRIORITY = np.array([4.0, 1.0, 3.0, 2.0])


@dataclass(frozen=True)
class Graph:
    """Each [series, slot]. An empty slot points at the series itself."""

    rival: Codes
    kinship: Floats  # [series, slot, 4]

    @property
    def real(self) -> Mask:
        real: Mask = self.rival != np.arange(len(self.rival))[:, None]
        return real

    @property
    def shown(self) -> Mask:
        """Rivals whose price moves showed in the product's sales beyond luck."""
        return self.real & (self.kinship[..., -1] > 0)

    def best(self, scores: Floats, count: int) -> "Graph":
        slots = np.argsort(np.where(self.real, -scores, np.inf), axis=1, kind="stable")[:, :count]
        rows = np.arange(len(slots))[:, None]
        return Graph(self.rival[rows, slots], self.kinship[rows, slots])


def shortlist(history: History, pooled: Pooled, tokens: Tokens) -> Graph:
    """Candidates within the shop and category: variations of one listing, products near in price, best
    sellers, and products whose price moves show up in this one's sales."""
    expected = np.exp(tokens.level + pooled.lift - pooled.promotion + pooled.variance / 2)
    residual = history.residuals(expected, pooled.variance)[0].astype(np.float32)
    moves = (history.offered * (history.log_price - tokens.earned_price)).astype(np.float32)
    table = history.series.with_row_index().with_columns(log_price=pl.col("usual_price").log().fill_nan(0))
    listing, log_price = table["listing"].to_numpy(), table["log_price"].to_numpy()
    share = history.category.weight

    rival = np.repeat(np.arange(len(table))[:, None], CANDIDATES, axis=1)
    kinship = np.zeros((*rival.shape, len(_PRIORITY)))
    by_price = table.sort(pl.col("log_price").mean().over("listing"), "listing", "sku")
    for group in by_price.group_by("shop", "category").agg("index")["index"]:
        members = group.to_numpy()
        leaders = members[np.argsort(-share[members], kind="stable")[:_REACH]]
        common_move = moves[members].mean(0)
        chance = -special.ndtri(_FALSE_FINDS / min(len(members), 4 * _REACH))
        for first in range(0, len(members), _REACH):
            own = members[first : first + _REACH]
            pool = np.union1d(members[max(first - _REACH, 0) : first + 2 * _REACH], leaders)
            move = moves[pool] - common_move
            evidence = residual[own] @ move.T / np.sqrt(residual[own] ** 2 @ move.T**2 + 1e-9)
            # Errors last for days, which widens chance; the many unrelated pairs show by how much.
            evidence /= max(1.48 * np.median(np.abs(evidence)), 1)
            traits = (
                listing[own, None] == listing[pool],
                np.exp(-np.abs(log_price[own, None] - log_price[pool])),
                np.sqrt(share[pool]),
                (evidence > chance) * np.minimum(evidence / chance, 2),
            )
            pairs = np.stack(np.broadcast_arrays(*traits), axis=-1)
            priority = np.where(own[:, None] == pool, -np.inf, pairs @ _PRIORITY)
            top = np.argsort(-priority, axis=1, kind="stable")[:, :CANDIDATES]
            rival[own, : top.shape[1]] = pool[top]
            kinship[own, : top.shape[1]] = np.take_along_axis(pairs, top[..., None], axis=1)
    return Graph(rival, kinship)
