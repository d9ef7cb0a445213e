"""Hamiltonian Monte Carlo on a density that changes between steps, as it does inside a Gibbs sampler.

Only the trajectory is compiled. Chance and tuning stay in NumPy: compiling them too, as NumPyro's NUTS does,
takes longer than all the sampling.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from models.curves import Floats

_LEAPS = 32
_ACCEPTANCE = 0.8
_WINDOW = 15  # steps from one estimate of the metric to the next

# From a position and the data, minus the log density and whatever is to be drawn.
Energy = Callable[[jax.Array, Any], tuple[jax.Array, jax.Array]]


class Hamiltonian:
    """One chain. Its first `tuning` steps adapt, and are to be discarded."""

    def __init__(self, energy: Energy, position: Floats, tuning: int, rng: np.random.Generator) -> None:
        self._energy, self._position, self._tuning, self._rng = energy, position, tuning, rng
        self._shape = np.eye(len(position))
        self._size = 0.05
        self._gradients: list[Floats] = []
        self._steps = 0

    def step(self, data: Any) -> Floats:
        rng = self._rng
        # Sizes vary so that some fit wherever the density is narrow, and lengths so that none is a period.
        stride = self._shape * self._size * rng.uniform(0.5, 1.5)
        end = int(rng.integers(_LEAPS // 2, _LEAPS))
        momentum = rng.normal(size=len(self._position))
        path = _trajectory(self._energy, self._position, momentum, stride, data)
        positions, totals, gradients, draws = (np.asarray(part) for part in path)
        error = np.nan_to_num(totals - totals[0], nan=np.inf)
        chosen = end if error[end] < rng.exponential() else 0
        self._position = positions[chosen].astype(float)
        self._steps += 1
        if self._steps <= self._tuning:
            self._tune(np.exp(-error[1:].clip(0)).mean(), gradients[np.abs(error) < 2])
        return np.asarray(draws[chosen], float)

    def _tune(self, acceptance: float, gradients: Floats) -> None:
        """The gradients' covariance estimates the curvature, and shows the stiffest directions first."""
        self._gradients.append(gradients)
        self._size *= np.exp(2 * (acceptance - _ACCEPTANCE) / np.sqrt(len(self._gradients)))
        # The last two windows settle the size alone.
        if len(self._gradients) == _WINDOW and self._steps <= self._tuning - 2 * _WINDOW:
            seen = np.concatenate(self._gradients, dtype=float)
            curvature = seen.T @ seen / max(len(seen), 1) + np.eye(len(self._position)) / 2
            self._shape = np.linalg.inv(np.linalg.cholesky(curvature)).T
            self._size, self._gradients = 0.2, []


@partial(jax.jit, static_argnums=0)
def _trajectory(
    energy: Energy, position: jax.Array, momentum: jax.Array, stride: jax.Array, data: Any
) -> tuple[jax.Array, ...]:
    """The position, total energy, gradient and draw at the start and after each leap."""

    def leap(state: tuple[jax.Array, jax.Array], has_moved: jax.Array) -> tuple[Any, tuple[jax.Array, ...]]:
        position, momentum = state
        (potential, draw), gradient = jax.value_and_grad(energy, has_aux=True)(position, data)
        half_kick = gradient @ stride / 2
        momentum = momentum - has_moved * half_kick
        total = potential + momentum @ momentum / 2
        momentum = momentum - half_kick
        return (position + stride @ momentum, momentum), (position, total, gradient, draw)

    return jax.lax.scan(leap, (position, momentum), jnp.arange(_LEAPS) > 0)[1]
