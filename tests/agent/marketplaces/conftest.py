import pytest

from tests.agent.marketplaces.rig import Rig
from tests.connectors.marketplaces.fakes import FAKES
from tests.connectors.marketplaces.fakes.shop import Shop


@pytest.fixture
def marketplace():
    """Shopee, whose refresh tokens work only once, unless a test is parametrised over this name."""
    return "shopee"


@pytest.fixture
def rig(tmp_path, marketplace):
    with FAKES[marketplace](Shop()) as fake, Rig(tmp_path / "data", fake) as rig:
        rig.shop.add_variant("MUG", 100)
        yield rig
