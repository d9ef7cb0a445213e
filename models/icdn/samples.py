"""Gathers rows for the network. A row carries its own rivals, so batches are one size in any shop."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from models.curves import Codes
from models.icdn.history import History
from models.icdn.network import Context
from models.icdn.pooled import Pooled
from models.icdn.rivals import Graph
from models.icdn.surface import Array, Basis, Prices, basis
from models.icdn.tokens import Tokens

_RECENT_DAYS = 182


class Batch(NamedTuple):
    context: Context
    prices: Prices
    units: Array  # [row]
    variance: Array  # [row]


@dataclass(frozen=True)
class Samples:
    history: History
    pooled: Pooled
    tokens: Tokens

    def batch(self, cells: Codes, graph: Graph) -> Batch:
        """`cells` are places in a flattened [series, period] array."""
        history, tokens = self.history, self.tokens
        series, period = np.divmod(cells, len(history.dates))
        slots = np.column_stack([series, graph.rival[series]])
        around = slots * len(history.dates) + period[:, None]
        start = np.broadcast_arrays(
            tokens.level.take(cells), np.log(-self.pooled.slope), self.pooled.category
        )
        context = Context(
            tokens=tokens.values.reshape(-1, len(tokens.names)).take(around, axis=0),
            labels=tokens.labels.take(slots, axis=0),
            kinship=graph.kinship[series],
            present=history.offered.take(around[:, 1:]) & (slots[:, 1:] != slots[:, :1]),
            start=np.column_stack(start),
            earned=np.column_stack([tokens.earned_price.take(around), tokens.earned_index.take(cells)]),
        )
        # The basis needs no gradient, and compiling it into the training step would take a third longer.
        knots = history.knots.take(slots, axis=0).astype(np.float32)
        bases = basis(history.log_price.take(around).astype(np.float32), knots)
        own, rivals = (Basis(*(part[:, slot] for part in bases)) for slot in (0, slice(1, None)))
        return Batch(
            context,
            prices=Prices(own, rivals, history.index.take(cells)),
            units=history.units.take(cells),
            variance=self.pooled.variance + tokens.doubt.take(cells),
        )

    def recent_cells(self, count: int) -> Codes:
        """[series, count] cells spread over the last half year in which each series was on offer."""
        history = self.history
        offered = history.offered[:, : history.known]
        place = np.cumsum(offered, axis=1)
        span = np.minimum(place[:, -1:], _RECENT_DAYS // history.period_days)
        wanted = np.ceil(place[:, -1:] - span * np.arange(count) / count)
        period = np.column_stack([(place >= nth[:, None]).argmax(1) for nth in wanted.T])
        return np.asarray(np.arange(len(period))[:, None] * len(history.dates) + period)
