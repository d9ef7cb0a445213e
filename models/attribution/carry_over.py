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

WARM_UP = 100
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
    """NUTS, one step at a time, on evidence that changes between steps. The first `WARM_UP` steps adapt."""

    def __init__(self, drivers: int, lags: int, seed: int) -> None:
        self._shape, self._seed = (drivers, lags), seed
        self._state: HMCState | None = None

    def step(self, evidence: Evidence) -> tuple[Floats, Floats]:
        """A draw of the effects [driver] and the weights [driver, lag]."""
        if self._state is None:
            self._state = _start(np.uint32(self._seed % 2**32), *self._shape)
        self._state, effect, weights = _step(self._state, evidence)
        return np.asarray(effect, float), np.asarray(weights, float)


def _kernel(potential: Any, position: dict[str, jax.Array], key: jax.Array) -> tuple[HMCState, Any]:
    init, sample = hmc(potential, algo="NUTS")
    return init(position, WARM_UP, step_size=0.05, max_tree_depth=_MAX_TREE_DEPTH, rng_key=key), sample


@partial(jax.jit, static_argnums=(1, 2))
def _start(seed: jax.Array, drivers: int, lags: int) -> HMCState:
    position = {name: jnp.zeros(drivers) for name in ("roughness", "scale", "effect")}
    position["waves"] = jnp.zeros((drivers, lags - 1))
    return _strongly_typed(_kernel(lambda z: z["effect"].sum(), position, jax.random.PRNGKey(seed))[0])


@jax.jit
def _step(state: HMCState, evidence: Evidence) -> tuple[HMCState, jax.Array, jax.Array]:
    # A fresh state carries the energy and gradient under the new evidence.
    fresh, sample = _kernel(partial(potential_energy, model, (evidence,), {}), state.z, state.rng_key)
    state = sample(state._replace(potential_energy=fresh.potential_energy, z_grad=fresh.z_grad))
    values = constrain_fn(model, (evidence,), {}, state.z, return_deterministic=True)
    return _strongly_typed(state), values["effect"], values["weights"]


def _strongly_typed(state: HMCState) -> HMCState:
    """A weak type that later turns strong would compile the step twice."""
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.result_type(leaf)), state)
