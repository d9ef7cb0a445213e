"""The loss, and the loop that trains one network. Shapes are fixed, so more data compiles nothing new."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree

from models.curves import Codes
from models.icdn import counts
from models.icdn.network import HEADS, Network
from models.icdn.rivals import Graph
from models.icdn.samples import Batch, Samples
from models.icdn.surface import Array, Surface

BATCH = 256
_READ_BATCH = 1024
_CHECK_ROWS = 4096
_CHECKS = 6
_RATE = 4e-3
_DECAY = 1.0
_SMOOTHNESS = 1e-4
_BAND = 0.0445
_OWN_BAND, _CROSS_BAND = (-8.0, 0.0), (-1.0, 1.0)

_ADAM = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam(b2=0.99))


def _outside(value: Array, band: tuple[float, float]) -> Array:
    return (value - jnp.clip(value, *band)) ** 2


def loss(network: Network, batch: Batch) -> Array:
    """Huber's loss on the likeliest log rate behind each count, with the curvature and band penalties."""
    surface, prices = network(batch.context), batch.prices
    log_demand = surface.log_demand(prices)
    target = jax.lax.stop_gradient(log_demand + counts.surprise(batch.units, log_demand, batch.variance))
    bands = _outside(surface.own_elasticity(prices), _OWN_BAND).sum()
    bands += _outside(surface.cross_elasticity(prices), _CROSS_BAND).sum()
    return (
        optax.huber_loss(log_demand, target).mean()
        + _SMOOTHNESS * (surface.curvature(prices) ** 2).mean()
        + _BAND * bands / (len(target) + batch.context.present.sum())
    )


@jax.jit
def _step(network: Network, state: Any, batch: Batch, rate: Array) -> tuple[Network, Any]:
    """Adam runs on one flat vector, which compiles much sooner than a copy of it for each array."""
    weights, unflatten = ravel_pytree(network)
    direction, state = _ADAM.update(ravel_pytree(jax.grad(loss)(network, batch))[0], state)
    return unflatten(weights - rate * (direction + _DECAY * weights)), state


@jax.jit
def surfaces(network: Network, batch: Batch) -> tuple[Surface, Array]:
    """Each row's coefficients, and its log demand at its prices."""
    surface = network(batch.context)
    return surface, surface.log_demand(batch.prices)


def log_demand(network: Network, batch: Batch) -> Array:
    return surfaces(network, batch)[1]


def by_head(network: Network, batch: Batch) -> list[Array]:
    """Log demand with no head, then with each of the HEADS alone."""
    return [log_demand(network.scaled(trust), batch) for trust in np.eye(HEADS + 1, HEADS, -1, np.float32)]


@jax.jit
def affinity(network: Network, batch: Batch) -> Array:
    return network.affinity(batch.context, network.encode(batch.context))


def read(
    view: Callable[[Network, Batch], Any], network: Network, samples: Samples, cells: Codes, graph: Graph
) -> Any:
    """`view` of any number of cells, as NumPy arrays."""
    padded = np.resize(cells, (max(-(-len(cells) // _READ_BATCH), 1), _READ_BATCH))
    parts = [view(network, samples.batch(part, graph)) for part in padded]
    return jax.tree.map(lambda *leaves: np.concatenate(leaves)[: len(cells)], *parts)


def train(
    network: Network,
    samples: Samples,
    graphs: list[Graph],
    cells: Codes,
    held_out: Codes,
    steps: int,
    rng: np.random.Generator,
) -> Network:
    """AdamW on `cells`, taking `graphs` in turn. Returns the weights that did best on `held_out`."""
    held_out = rng.permutation(held_out)[:_CHECK_ROWS]
    check = samples.batch(held_out, graphs[0])

    def misfit(network: Network) -> float:
        predicted = read(log_demand, network, samples, held_out, graphs[0])
        return float(counts.misfit(check.units, predicted.astype(float), check.variance).sum())

    best, least = network, misfit(network)
    flat = np.concatenate([np.ravel(weights) for weights in jax.tree.leaves(network)])
    state = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), jax.eval_shape(_ADAM.init, flat))
    order = np.resize(rng.permutation(cells), (steps, BATCH))
    for step, rows in enumerate(order, 1):
        rate = _RATE * min(step / 20, 1, 1.5 * (1 - step / steps) + 0.02)
        network, state = _step(network, state, samples.batch(rows, graphs[step % len(graphs)]), float(rate))
        if (steps - step) % (steps // _CHECKS) == 0 and (current := misfit(network)) < least:
            best, least = network, current
    return best
