import jax.numpy as jnp
import numpy as np
import pytest

from models.attribution.hamiltonian import Hamiltonian
from models.attribution.result import MOST_R_HAT
from models.attribution.sampler import split_r_hat


def test_draws_match_a_narrow_tilted_density_with_a_skewed_margin():
    def energy(position, width):
        log_gamma, across = position[0], position[1] - position[0]
        return jnp.exp(log_gamma) - 3 * log_gamma + (across / width) ** 2 / 2, jnp.stack([log_gamma, across])

    sampler = Hamiltonian(energy, np.zeros(2), 90, np.random.default_rng(0))
    log_gamma, across = np.array([sampler.step(0.01) for _ in range(2090)])[90:].T

    assert (np.exp(log_gamma).mean(), np.exp(log_gamma).var()) == pytest.approx((3, 3), rel=0.15)
    assert across.std() == pytest.approx(0.01, rel=0.1)


def test_chains_that_differ_drift_or_stand_still_have_not_converged():
    mixed = np.random.default_rng(0).normal(size=(2, 200))
    cases = mixed, mixed + np.c_[0:2], mixed + np.linspace(0, 2, 200), 0 * mixed

    assert (split_r_hat(np.dstack(cases)) < MOST_R_HAT).tolist() == [True, False, False, False]
