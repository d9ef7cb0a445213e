import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from agent.config import DaemonSettings, ServerSettings
from agent.daemon import Daemon, serving
from agent.services import shops
from connectors.errors import InputError
from tests.agent.world import ANA, SHOP, Inline
from tests.servers import until


@pytest.fixture
def daemon(api_shop):
    quick = {"server": ServerSettings(port=0), "daemon": DaemonSettings(tick_seconds=0.05, retrain=False)}
    api_shop.agent.config = api_shop.config.model_copy(update=quick)
    return Daemon(api_shop.agent, Inline())


def test_a_hanging_and_a_broken_shop_hold_up_no_other(api_shop, daemon):
    def connect(agent, shop):
        if shop.id == "hanging":
            agent.stopping.wait()
        return api_shop.market if shop.id == SHOP else 1 / 0

    api_shop.agent._connect = connect
    for shop_id in ("broken", "hanging"):
        shops.create_shop(api_shop.agent, shop_id, ANA)
    with serving(daemon) as address:
        daemon.start()
        best = api_shop.approve_best()
        until(
            lambda: (
                api_shop.fate(best).write_state == "live" and api_shop.agent.shop("broken").state.cycle_error
            )
        )
        api_shop.clock.skip(days=1)
        until(lambda: api_shop.state.health["scored_days"] == 1)
        assert httpx.get(f"{address}/healthz", trust_env=False).status_code == 200
        families = text_string_to_metric_families(httpx.get(f"{address}/metrics", trust_env=False).text)
    samples = [
        sample for family in families for sample in family.samples if sample.name.startswith("pricepilot")
    ]
    values = {(sample.name, sample.labels["shop"]): sample.value for sample in samples}
    assert (values["pricepilot_cycle_failing", "broken"], values["pricepilot_cycle_failing", SHOP]) == (1, 0)
    assert values["pricepilot_scored_days", SHOP] == 1 and ("pricepilot_scored_days", "broken") not in values
    assert {label for sample in samples for label in sample.labels} == {"shop", "cause"}


def test_a_port_in_use_is_named(api_shop, daemon):
    with serving(daemon) as address:
        taken = ServerSettings(port=httpx.URL(address).port)
        api_shop.agent.config = api_shop.config.model_copy(update={"server": taken})
        with pytest.raises(InputError, match=f"can't listen on .*{taken.port}"), serving(daemon):
            pass
