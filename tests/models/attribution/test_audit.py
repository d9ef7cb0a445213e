import numpy as np
import pytest
from scipy.signal import lfilter

from models.attribution.audit import anticipates, follows, judge

DAYS = 300
KNOWN = np.column_stack([np.ones(DAYS), np.linspace(-1, 1, DAYS)])


def confounded_share(make_driver):
    verdicts = []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        shock = rng.standard_t(5, DAYS)
        demand = lfilter([1], [1, -0.7], shock)
        driver = make_driver(rng, demand)
        lagged = np.column_stack([np.roll(driver, lag) for lag in range(4)])
        verdicts.append(
            judge(follows(driver, demand, np.zeros(DAYS), KNOWN), anticipates(lagged, shock, KNOWN), False)[0]
        )
    return verdicts.count("confounded") / len(verdicts)


@pytest.mark.parametrize(
    "driver",
    [
        lambda rng, _: rng.normal(size=DAYS),
        lambda rng, _: rng.gamma(0.5, size=DAYS) * (rng.random(DAYS) < 0.2),
        lambda rng, _: np.repeat(rng.normal(size=DAYS // 3), 3),
        lambda rng, _: rng.normal(size=DAYS).cumsum(),
        lambda rng, _: (np.arange(DAYS) % 7 == 0).astype(float),
    ],
    ids=["noise", "bursts", "blocks", "wandering", "weekly"],
)
def test_drivers_that_move_on_their_own_rarely_fail(driver):
    assert confounded_share(driver) <= 0.1


@pytest.mark.parametrize("delay", [1, 2, 5, 0, -6])
def test_drivers_that_follow_or_anticipate_demand_fail(delay):
    assert confounded_share(lambda rng, demand: 0.6 * np.roll(demand, delay) + rng.normal(size=DAYS)) >= 0.9


def test_following_sales_that_another_driver_caused_counts_too():
    demand, others, whim = np.random.default_rng(0).normal(size=(3, DAYS))
    assert follows(np.roll(others, 1) + whim, demand, others, KNOWN) < 1e-4


def test_the_rounding_left_by_an_exact_fit_is_no_evidence():
    driver = np.random.default_rng(0).normal(size=DAYS)
    assert anticipates(driver[:, None], 1e-3 * np.roll(driver, 1), KNOWN) == 1


def test_calling_a_driver_randomised_does_not_hide_that_it_follows():
    assert judge(0.5, 0.5, randomised=True)[0] == "experimental"
    assert judge(1e-4, 0.5, randomised=True)[0] == "confounded"
    assert judge(0.5, 0.5, randomised=False)[0] == "observed"
