"""The drivers' part of the model, in NumPyro: an effect each, spread over lags by a random walk's softmax.

The data enter as a Gaussian summary whose size depends on drivers and lags alone, so a longer series
compiles nothing new and costs the sampler nothing more.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer.hmc import HMCState, hmc
from numpyro.infer.util import constrain_fn, potential_energy

from models.curves import Floats

WARM_UP = 120

_FREE_STEPS = 30
_FREE_SD = 0.2
_MAX_TREE_DEPTH = 6


class Evidence(NamedTuple):
    """The likelihood with the trend and controls integrated out: target ~ Normal(root @ lag effects, 1)."""

    root: Floats  # [driver, lag, term]
    target: Floats  # [term]


def model(evidence: Evidence) -> None:
    drivers, lags, _ = evidence.root.shape
    with numpyro.plate("drivers", drivers):
        roughness = numpyro.sample("roughness", dist.LogNormal(-0.3, 0.6))
        waves = numpyro.sample("waves", dist.Normal().expand([lags - 1]).to_event(1))
        scale = numpyro.sample("scale", dist.LogNormal(0.0, 1.0))
        effect = numpyro.sample("effect", dist.Normal(0.0, scale))
    weights = numpyro.deterministic("weights", jax.nn.softmax(roughness[:, None] * waves @ _walk_basis(lags)))
    mean = jnp.tensordot(effect[:, None] * weights, evidence.root)
    numpyro.sample("target", dist.Normal(mean).to_event(1), obs=evidence.target)


def _walk_basis(lags: int) -> Floats:
    """Standard normals times this are a centred random walk. NUTS mixes faster on cosines than on steps."""
    frequency = np.pi * np.arange(1, lags)[:, None] / lags
    basis: Floats = (
        np.sqrt(2 / lags) * np.cos(frequency * (np.arange(lags) + 0.5)) / (2 * np.sin(frequency / 2))
    )
    return basis


class Chain:
    """One step at a time, on evidence that changes between steps. Discard the first `WARM_UP` steps.

    An effect has one sign over all its lags, so the wrong sign is a local mode that NUTS can't leave. The
    first steps therefore fit each lag freely while the regimes settle, and NUTS starts from that curve.
    """

    def __init__(self, seed: int) -> None:
        self._seed, self._steps = seed, 0
        self._state: HMCState | None = None

    def step(self, evidence: Evidence) -> Floats:
        """A draw of each driver's effect at each lag, [driver, lag]."""
        self._steps += 1
        if self._steps <= _FREE_STEPS:
            return _free_curves(evidence)
        if self._state is None:
            self._state = _start(_position_near(_free_curves(evidence)), np.uint32(self._seed % 2**32))
        self._state, curves = _step(self._state, evidence)
        return np.asarray(curves, float)


def _free_curves(evidence: Evidence) -> Floats:
    root = evidence.root.reshape(-1, len(evidence.target))
    precision = root @ root.T + np.eye(len(root)) / _FREE_SD**2
    return np.linalg.solve(precision, root @ evidence.target).reshape(evidence.root.shape[:2]).astype(float)


def _position_near(curves: Floats) -> dict[str, Floats]:
    drivers, lags = curves.shape
    sign = np.sign((curves * np.abs(curves)).sum(1))
    kept = np.maximum(sign[:, None] * curves, 0)
    logits = np.log(kept + 0.1 * kept.max(1, keepdims=True) + 1e-9)
    waves = logits @ np.linalg.pinv(_walk_basis(lags))
    return {
        "effect": sign * kept.sum(1),
        "waves": waves,
        "roughness": np.zeros(drivers),
        "scale": np.zeros(drivers),
    }


def _kernel(potential: Any, position: dict[str, jax.Array], key: jax.Array) -> tuple[HMCState, Any]:
    init, sample = hmc(potential, algo="NUTS")
    return init(
        position, WARM_UP - _FREE_STEPS, step_size=0.05, max_tree_depth=_MAX_TREE_DEPTH, rng_key=key
    ), sample


@jax.jit
def _start(position: dict[str, jax.Array], seed: jax.Array) -> HMCState:
    """`_step` fills in the true energy, so any potential serves here."""
    return _strongly_typed(_kernel(lambda z: z["effect"].sum(), position, jax.random.PRNGKey(seed))[0])


@jax.jit
def _step(state: HMCState, evidence: Evidence) -> tuple[HMCState, jax.Array]:
    # A fresh state carries the energy and gradient under the new evidence.
    fresh, sample = _kernel(partial(potential_energy, model, (evidence,), {}), state.z, state.rng_key)
    state = sample(state._replace(potential_energy=fresh.potential_energy, z_grad=fresh.z_grad))
    values = constrain_fn(model, (evidence,), {}, state.z, return_deterministic=True)
    return _strongly_typed(state), values["effect"][:, None] * values["weights"]


def _strongly_typed(state: HMCState) -> HMCState:
    """A weak type that later turns strong would compile the step twice."""
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.result_type(leaf)), state)
