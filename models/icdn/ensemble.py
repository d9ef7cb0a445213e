"""Trains several networks, each without its own share of the weeks.

Every day is then held out from one network, which stops its training and measures its errors honestly.
Their mean is the forecast, and their spread is a jackknife of how much the answer depends on the weeks seen.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

import jax
import numpy as np
from scipy import optimize

from models.curves import Codes, Floats
from models.icdn import counts, training
from models.icdn.network import HEADS, Network
from models.icdn.rivals import Graph, shortlist
from models.icdn.samples import Samples

MEMBERS = 4
RIVALS = 4
_EPOCHS = 1.5
_STEPS = (120, 600)
_WARM_UP_SHARE = 0.2
_WARM_START_SHARE = 0.3
_AFFINITY_PERIODS = 4
_TRUST_ROWS = 24_576

Progress = Callable[[float], object]


@dataclass(frozen=True)
class Ensemble:
    samples: Samples
    graph: Graph
    networks: list[Network]

    def log_demand(self, cells: Codes) -> Floats:
        each = [training.read(training.log_demand, n, self.samples, cells, self.graph) for n in self.networks]
        return np.asarray(np.mean(each, axis=0, dtype=float))

    def held_out_log_demand(self) -> Floats:
        """[series, period], for usable cells."""
        result = np.zeros(self.samples.history.units.shape)
        for network, (_, cells) in zip(self.networks, _splits(self.samples), strict=True):
            result.flat[cells] = training.read(training.log_demand, network, self.samples, cells, self.graph)
        return result


def train_ensemble(
    samples: Samples, previous: list[Network] | None, seed: int, progress: Progress
) -> Ensemble:
    """From nothing, a short warm-up on changing rivals first teaches attention which ones to keep."""
    rng = np.random.default_rng(seed)
    splits = _splits(samples)
    steps = np.clip(_EPOCHS * len(splits[0][0]) / training.BATCH, *_STEPS)

    def train(networks: list[Network], graphs: list[Graph], done: float, share: float) -> list[Network]:
        trained = []
        for network, (cells, held_out) in zip(networks, splits, strict=True):
            trained.append(training.train(network, samples, graphs, cells, held_out, int(share * steps), rng))
            progress(done + share * len(trained) / MEMBERS)
        return trained

    candidates = shortlist(samples.history, samples.pooled, samples.tokens)
    if previous:
        networks, share = previous, _WARM_START_SHARE
    else:
        sizes = len(samples.tokens.names), samples.tokens.label_rows
        networks, share = [Network.create(*sizes, rng) for _ in splits], 1 - _WARM_UP_SHARE
        tried = [candidates.best(rng.random(candidates.rival.shape), RIVALS) for _ in range(8)]
        networks = train(networks, tried, 0, _WARM_UP_SHARE)
    graph = candidates.best(_mean_affinity(networks, samples, candidates), RIVALS)
    networks = jax.tree.map(np.asarray, train(networks, [graph], 1 - share, share))
    trust = _trust(networks, samples, graph, [rng.permutation(cells)[:_TRUST_ROWS] for _, cells in splits])
    return Ensemble(samples, graph, [network.scaled(trust) for network in networks])


def _trust(networks: list[Network], samples: Samples, graph: Graph, held_out: list[Codes]) -> Floats:
    """How much of each head's output shows up in held-out sales, from 0 to 1. The rest is noise."""
    pairs = zip(networks, held_out, strict=True)
    alone = np.hstack([training.read(training.by_head, n, samples, cells, graph) for n, cells in pairs]).T
    batch = samples.batch(np.concatenate(held_out), graph)
    parts = (alone[:, 1:] - alone[:, :1]).astype(float)
    log_demand = alone[:, 0] + parts.sum(1)
    gap = counts.surprise(batch.units, log_demand, batch.variance)
    variance = batch.variance + np.exp(-log_demand - gap)
    target = parts.sum(1) + gap * variance / batch.variance
    # One more row for each head draws it towards a half where the data say nothing.
    rows = np.vstack([parts / np.sqrt(variance)[:, None], 3 * np.eye(HEADS)])
    wanted = np.append(target / np.sqrt(variance), np.full(HEADS, 1.5))
    return np.asarray(optimize.lsq_linear(rows, wanted, bounds=(0, 1)).x, np.float32)


def _splits(samples: Samples) -> list[tuple[Codes, Codes]]:
    """Folds follow the calendar, so that a warm start never trains on what it held out before."""
    history = samples.history
    fold = np.array(list(map(date.toordinal, history.dates))) // max(7, 2 * history.period_days) % MEMBERS
    return [
        (np.flatnonzero(history.usable & (fold != member)), np.flatnonzero(history.usable & (fold == member)))
        for member in range(MEMBERS)
    ]


def _mean_affinity(networks: list[Network], samples: Samples, candidates: Graph) -> Floats:
    cells = samples.recent_cells(_AFFINITY_PERIODS)
    scores = [training.read(training.affinity, n, samples, cells.ravel(), candidates) for n in networks]
    # A rival that has left the shop would waste its slot; one seen to matter keeps it.
    period = cells % len(samples.history.dates)
    gone = ~samples.history.offered[candidates.rival[:, None], period[..., None]].any(1)
    return np.asarray(
        np.reshape(scores, (MEMBERS, *cells.shape, -1)).mean((0, 2)) + 50 * candidates.shown - 100 * gone
    )
