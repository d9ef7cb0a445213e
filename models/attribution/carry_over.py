"""The drivers' part of the model, in NumPyro: an effect each, spread over lags by a random walk's softmax.

The data enter as a Gaussian summary whose size depends on drivers and lags alone, so a longer series
compiles nothing new and costs the sampler nothing more.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer.util import log_density

from models.attribution.hamiltonian import Hamiltonian
from models.curves import Floats

WARM_UP = 120

_FREE_STEPS = 30
_FREE_SD = 0.2


class Evidence(NamedTuple):
    """The likelihood with the trend and controls integrated out: target ~ Normal(root @ lag effects, 1)."""

    root: Floats  # [driver, lag, term]
    target: Floats  # [term]


def model(evidence: Evidence) -> None:
    drivers, lags, _ = evidence.root.shape
    with numpyro.plate("drivers", drivers):
        roughness = jnp.exp(numpyro.sample("log_roughness", dist.Normal(-0.3, 0.6)))
        waves = numpyro.sample("waves", dist.Normal(np.zeros(lags - 1)).to_event(1))
        scale = jnp.exp(numpyro.sample("log_scale", dist.Normal()))
        effect = numpyro.sample("effect", dist.Normal(0.0, scale))
    weights = jax.nn.softmax(roughness[:, None] * waves @ _walk_basis(lags))
    curves = numpyro.deterministic("curves", effect[:, None] * weights)
    numpyro.sample(
        "target", dist.Normal(jnp.tensordot(curves, evidence.root)).to_event(1), obs=evidence.target
    )


def _walk_basis(lags: int) -> Floats:
    """Standard normals times this are a centred random walk. Cosines mix faster than steps."""
    frequency = np.pi * np.arange(1, lags)[:, None] / lags
    basis: Floats = (
        np.sqrt(2 / lags) * np.cos(frequency * (np.arange(lags) + 0.5)) / (2 * np.sin(frequency / 2))
    )
    return basis


def _energy(position: jax.Array, evidence: Evidence) -> tuple[jax.Array, jax.Array]:
    rows = position.reshape(len(evidence.root), -1)
    values = {
        "effect": rows[:, 0],
        "log_scale": rows[:, 1],
        "log_roughness": rows[:, 2],
        "waves": rows[:, 3:],
    }
    log_joint, sites = log_density(model, (evidence,), {}, values)
    return -log_joint, sites["curves"]["value"]


class Chain:
    """One step at a time, on evidence that changes between steps. Discard the first `WARM_UP` steps.

    An effect has one sign over all its lags, so the wrong sign is a local mode that is hard to leave. The
    first steps therefore fit each lag freely while the regimes settle, and sampling starts from that curve.
    """

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng, self._steps = rng, 0
        self._sampler: Hamiltonian | None = None

    def step(self, evidence: Evidence) -> Floats:
        """A draw of each driver's effect at each lag, [driver, lag]."""
        self._steps += 1
        if self._steps <= _FREE_STEPS:
            return _free_curves(evidence)
        if self._sampler is None:
            start = _position_near(_free_curves(evidence))
            self._sampler = Hamiltonian(_energy, start, WARM_UP - _FREE_STEPS, self._rng)
        return self._sampler.step(evidence)


def _free_curves(evidence: Evidence) -> Floats:
    root = evidence.root.reshape(-1, len(evidence.target))
    precision = root @ root.T + np.eye(len(root)) / _FREE_SD**2
    return np.linalg.solve(precision, root @ evidence.target).reshape(evidence.root.shape[:2]).astype(float)


def _position_near(curves: Floats) -> Floats:
    drivers, lags = curves.shape
    sign = np.sign((curves * np.abs(curves)).sum(1))
    kept = np.maximum(sign[:, None] * curves, 0)
    logits = np.log(kept + 0.1 * kept.max(1, keepdims=True) + 1e-9)
    waves = logits @ np.linalg.pinv(_walk_basis(lags))
    return np.column_stack([sign * kept.sum(1), np.zeros((drivers, 2)), waves]).ravel()
