import pytest

from connectors.simulated import Scenario
from tests.agent.marketplaces.rig import Journey, Rig
from tests.connectors.marketplaces.fakes import FAKES
from tests.connectors.marketplaces.fakes.server import FAILURES
from tests.connectors.marketplaces.fakes.shop import Shop

SCENARIO = Scenario(skus=16, days=60, volume=0.3, late_share=0, experiment_days=0, variation_share=0.2)


@pytest.mark.system
@pytest.mark.parametrize("name", FAKES)
def test_the_daemon_backfills_prices_experiments_and_rolls_back_while_a_fifth_of_calls_fail(name, tmp_path):
    with FAKES[name](Shop(SCENARIO, seed=2)) as fake, Rig(tmp_path / "data", fake) as rig:
        journey = Journey(rig, fault_rate=0.2)

        journey.connect_and_backfill()
        approved = journey.approve(3)
        assert set(fake.shop.price_writes) == {(each.sku, each.price) for each in approved}

        progress = journey.experiment(days=4)
        assert progress.went_live > progress.live_now > 0

        assert journey.roll_back() == set()
        assert set(fake.faults_injected) >= set(FAILURES)
