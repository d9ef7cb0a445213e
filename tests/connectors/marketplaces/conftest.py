import pytest

from tests.connectors.marketplaces.fakes import FAKES, Copy, serving
from tests.connectors.marketplaces.fakes.shop import Shop


@pytest.fixture
def shop():
    """Empty, for the test to stock."""
    return Shop()


@pytest.fixture(params=FAKES)
def served(request, shop):
    with serving(request.param, shop) as pair:
        yield pair


@pytest.fixture
def fake(served):
    return served[0]


@pytest.fixture
def connector(served):
    return served[1]


@pytest.fixture
def copy(connector, shop):
    return Copy(connector, shop.opened, shop.clock)
