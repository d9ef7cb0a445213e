from dataclasses import replace

import pytest

from connectors.simulated import SCENARIOS, simulate
from models.mahcem import fit


@pytest.fixture(scope="session")
def market():
    return simulate(replace(SCENARIOS["confounded"], skus=120), seed=3)


@pytest.fixture(scope="session")
def panel(market):
    return market.panel()


@pytest.fixture(scope="session")
def posterior(panel):
    return fit(panel)
