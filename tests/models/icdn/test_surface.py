from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from models.icdn import counts
from models.icdn.surface import Prices, Surface, basis

RIVAL = np.array([[1, 2], [0, 3], [3, 4], [4, 0], [2, 1]])
KNOTS = np.array([[-0.3, 0.1], [-0.1, 0.1], [-0.2, 0.4], [-0.15, 0.2], [-0.5, 0.1]])
ROWS = np.arange(5)
INDEX = (1 - np.eye(5)) * [0.4, 0.3, 0.1, 0.1, 0.1]


def any_surface(seed):
    rng = np.random.default_rng(seed)
    return Surface(*(rng.normal(size=(5, *shape)) for shape in [(), (3,), (2, 3), (2, 3, 3), ()]))


def prices(u):
    return Prices(basis(u, KNOTS), basis(u[RIVAL], KNOTS[RIVAL]), INDEX @ u)


def jacobian(surface, u):
    result = np.diag(surface.own_elasticity(prices(u))) + surface.category[:, None] * INDEX
    result[ROWS[:, None], RIVAL] += surface.cross_elasticity(prices(u))
    return result


@jax.jit
def by_autodiff(surface, u):
    first = jax.jacfwd(lambda u: surface.log_demand(prices(u)))
    return first(u), jax.jacfwd(first)(u)[ROWS, ROWS, ROWS]


@pytest.mark.parametrize("seed", range(5))
def test_derivatives_match_autodiff(seed):
    surface, u = any_surface(seed), np.random.default_rng(seed).normal(0, 0.2, 5)
    first, second = by_autodiff(surface, jnp.asarray(u))
    np.testing.assert_allclose(jacobian(surface, u), first, rtol=1e-3, atol=1e-4)
    np.testing.assert_allclose(surface.curvature(prices(u)), second, rtol=1e-3, atol=1e-3)


def test_every_price_path_integrates_to_the_same_demand():
    surface = any_surface(0)
    start, end, detour = np.random.default_rng(1).normal(0, 0.3, (3, 5))

    def along(*corners):
        steps = np.linspace(0, 1, 101)
        return sum(
            integrate.simpson([jacobian(surface, a + t * (b - a)) @ (b - a) for t in steps], x=steps, axis=0)
            for a, b in pairwise(corners)
        )

    change = surface.log_demand(prices(end)) - surface.log_demand(prices(start))
    one_at_a_time = [np.where(moved > ROWS, end, start) for moved in range(6)]
    for path in ([start, end], [start, detour, end], one_at_a_time):
        np.testing.assert_allclose(along(*path), change, atol=1e-3)


@given(st.integers(0, 1000), st.lists(st.floats(-5, 5), min_size=5, max_size=5))
def test_demand_slopes_down_whatever_the_weights_and_prices(seed, u):
    assert (any_surface(seed).own_elasticity(prices(np.array(u))) < 0).all()


@given(st.integers(0, 10**6), st.floats(-8, 14), st.floats(0.01, 6))
def test_surprise_is_the_mode_of_the_hidden_rate(units, log_rate, variance):
    gap = counts.surprise(units, np.array(log_rate), variance)
    rate = np.exp(log_rate + gap)
    assert abs(units - rate - gap / variance) / (rate + 1 / variance) < 1e-4


@pytest.mark.parametrize("log_rate", [-3.0, 0.0, 2.0, 8.0])
def test_quantiles_match_simulated_sales(log_rate):
    rng = np.random.default_rng(0)
    units = rng.poisson(stats.lognorm.rvs(0.6, scale=np.exp(log_rate), size=50_000, random_state=rng))
    for level in (0.05, 0.5, 0.9):
        found = counts.quantile(level, np.array([log_rate]), np.array([0.6]))[0]
        assert found == pytest.approx(np.quantile(units, level), rel=0.07)
