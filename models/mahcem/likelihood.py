"""The likelihoods, as functions of a linear predictor. The variational step and NUTS both call these."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from models.panel import Table

# (predictor, shape parameters, data) -> log probability, up to a constant in the data
LogLikelihood = Callable[[Array, tuple[Array, ...], dict[str, Array]], Array]

# One size for every call, so that no new day, SKU or shop compiles anything.
CHUNK = 16_384
MAX_VARIANCE = 2.0
LOG_MEAN_RANGE = (-15, 20)  # keeps derivatives within single precision


def _log_rising(base: Array, count: Array) -> Array:
    """log Γ(base + count) - log Γ(base) by Stirling's series, three steps up.

    Unlike a difference of gammaln it stays accurate in single precision, and has cheap derivatives.
    """
    low, high = base + 3, base + count + 3

    def tail(x: Array) -> Array:
        return (1 - 1 / (30 * x * x)) / (12 * x)

    series = (low - 0.5) * jnp.log1p(count / low) + count * (jnp.log(high) - 1) + tail(high) - tail(low)
    return series - sum(jnp.log1p(count / (base + step)) for step in range(3))


def _log_zero(log_mean: Array, log_concentration: Array) -> Array:
    return -jnp.exp(log_concentration) * jnp.log1p(jnp.exp(log_mean - log_concentration))


def _negative_binomial(log_mean: Array, log_concentration: Array, count: Array) -> Array:
    successes = -count * jnp.log1p(jnp.exp(log_concentration - log_mean))
    return _log_rising(jnp.exp(log_concentration), count) + successes + _log_zero(log_mean, log_concentration)


def counts(predictor: Array, shape: tuple[Array, ...], data: dict[str, Array]) -> Array:
    """Negative-binomial `count`, with two refinements that their data switch on.

    `size` and `offset`: only the total of single and bundle units is known. It is a mixture of the two
    kinds of buyer, with bundle buyers taking `size` times as much, and `offset` added to its log mean.

    `stay`: the row is in the data because something sold before the price changed, and `stay` is the
    chance that a price survives a period. At 0 this is zero truncation; at 1 it changes nothing.
    """
    count, log_concentration = data["count"], shape[0]
    if "size" in data:
        bundled = jax.nn.sigmoid(shape[1])
        single = predictor + data["offset"] - jnp.log1p(bundled * (data["size"] - 1))
        bundle = single + jnp.log(data["size"])

        def mix(part: Callable[[Array], Array]) -> Array:
            return jnp.logaddexp(jnp.log1p(-bundled) + part(single), jnp.log(bundled) + part(bundle))
    else:

        def mix(part: Callable[[Array], Array]) -> Array:
            return part(predictor)

    log_probability = mix(lambda log_mean: _negative_binomial(log_mean, log_concentration, count))
    if "stay" in data:
        sale = 1e-6 - jnp.expm1(mix(lambda log_mean: _log_zero(log_mean, log_concentration)))
        log_probability += jnp.log(data["stay"] + (1 - data["stay"]) / sale)
    return log_probability


def take_up(predictor: Array, shape: tuple[Array, ...], data: dict[str, Array]) -> Array:
    """Binomial: `count` of `trials` purchases took the bundle."""
    return data["count"] * predictor - data["trials"] * jnp.log1p(jnp.exp(predictor))


def _slope_and_curvature(function: Callable[[Array], Array], at: Array) -> tuple[Array, Array]:
    def slope(x: Array) -> Array:
        return jax.jvp(function, (x,), (jnp.ones_like(x),))[1]  # type: ignore[no-any-return]

    first, second = jax.jvp(slope, (at,), (jnp.ones_like(at),))
    return first, -second


@partial(jax.jit, static_argnums=0)
def _expected_derivatives(
    likelihood: LogLikelihood, mean: Array, variance: Array, shape: tuple[Array, ...], data: dict[str, Array]
) -> list[Array]:
    # Two Gauss-Hermite nodes: exact up to the third moment, with no sampling noise to control.
    mean, reach = jnp.clip(mean, *LOG_MEAN_RANGE), jnp.sqrt(jnp.clip(variance, 0, MAX_VARIANCE))

    def expected(mean: Array, shape: tuple[Array, ...]) -> Array:
        return (likelihood(mean - reach, shape, data) + likelihood(mean + reach, shape, data)) / 2

    def with_shape(position: int, value: Array) -> Array:
        return expected(mean, (*shape[:position], value, *shape[position + 1 :]))

    derivatives = [*_slope_and_curvature(lambda at: expected(at, shape), mean)]
    for position, value in enumerate(shape):
        derivatives += _slope_and_curvature(partial(with_shape, position), value)
    return derivatives


def expected_derivatives(
    likelihood: LogLikelihood, mean: Table, variance: Table, shape: list[Table], data: dict[str, Table]
) -> list[Table]:
    """Slope and curvature of each row's expected log likelihood: in the predictor, then in each shape."""

    def chunk(values: Table, start: int) -> Table:
        part = values[start : start + CHUNK]
        return part if len(part) == CHUNK else np.resize(part, CHUNK)

    chunks = [
        _expected_derivatives(
            likelihood, *jax.tree.map(partial(chunk, start=start), (mean, variance, tuple(shape), data))
        )
        for start in range(0, len(mean), CHUNK)
    ]
    return [np.concatenate(parts)[: len(mean)] for parts in zip(*chunks, strict=True)]
