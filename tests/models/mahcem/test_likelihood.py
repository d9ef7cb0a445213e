import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

from models.mahcem.likelihood import counts


def probabilities(count, mean, concentration, mixture=0.0, **data):
    """`counts` leaves out the count's factorial."""
    data = {name: jnp.asarray(value, jnp.float32) for name, value in ({"count": count} | data).items()}
    shape = (jnp.log(concentration), jnp.asarray(mixture))
    return np.exp(np.asarray(counts(jnp.log(mean), shape, data), float) - special.gammaln(count + 1))


@pytest.mark.parametrize("concentration", [0.01, 1.0, 30.0, 1e6])
@pytest.mark.parametrize("mean", [0.001, 2.0, 40.0])
def test_the_negative_binomial_matches_scipy_at_extremes(mean, concentration):
    count = np.arange(60)
    expected = stats.nbinom.pmf(count, concentration, concentration / (concentration + mean))
    assert probabilities(count, mean, concentration) == pytest.approx(expected, rel=2e-3, abs=1e-12)


@pytest.mark.parametrize("stay", [0.0, 0.8, 1.0])
def test_waits_and_sales_sum_to_one_given_that_the_price_held(stay):
    zero = probabilities(np.zeros(1), 0.7, 2.0)[0]
    sale = probabilities(np.arange(1, 80), 0.7, 2.0, stay=stay).sum()
    assert sale / (1 - stay * zero) == pytest.approx(1, abs=1e-3)


def test_the_mixture_is_a_distribution_with_the_stated_mean():
    count = np.arange(400)
    mass = probabilities(count, 3.0, 4.0, mixture=-1.0, size=3.0, offset=np.log(1.5))
    assert (mass.sum(), mass @ count) == pytest.approx((1, 4.5), rel=1e-3)
