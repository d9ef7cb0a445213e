import json
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
import yaml

from agent.config import DaemonSettings, ServerSettings
from agent.daemon import Daemon, serving
from agent.metrics import StoreCollector
from agent.store.tables import PauseCause
from tests.agent.world import SHOP, Inline, World
from tests.servers import free_port, program, until

ROOT = Path(__file__).parents[2]
PROMETHEUS = ROOT / "deploy/prometheus"
GROUPS = yaml.safe_load((PROMETHEUS / "alerts.yml").read_text())["groups"]
RULES = {rule["alert"]: rule for group in GROUPS for rule in group["rules"]}


def test_rules_and_dashboard_use_only_metrics_that_exist(tmp_path):
    families = StoreCollector(World(tmp_path, by_api=False).agent).collect()
    served = {family.name + ("_total" if family.type == "counter" else "") for family in families}
    board = json.loads((ROOT / "deploy/grafana/dashboard.json").read_text())
    queries = [target["expr"] for panel in board["panels"] for target in panel["targets"]]
    queries += [variable["query"] for variable in board["templating"]["list"]]
    text = " ".join([*queries, *(rule["expr"] for rule in RULES.values())])
    used = set(re.findall(r"pricepilot_\w+", text))
    assert used and used <= served
    assert set("|".join(re.findall(r'cause=~?"(.*?)"', text)).split("|")) <= set(PauseCause)


def test_each_rule_has_a_runbook_entry_and_a_case_in_which_it_fires():
    cases = yaml.safe_load((PROMETHEUS / "alerts.test.yml").read_text())["tests"]
    assert {each["alertname"] for c in cases for each in c["alert_rule_test"] if each["exp_alerts"]} == set(
        RULES
    )
    sections = re.findall(r"^## ([^\n]+)\n\n`(\w+)`", (ROOT / "docs/runbooks.md").read_text(), re.MULTILINE)
    entries = {alert: "docs/runbooks.md#" + title.lower().replace(" ", "-") for title, alert in sections}
    assert entries == {name: rule["annotations"]["runbook"] for name, rule in RULES.items()}


@pytest.mark.system
def test_a_real_prometheus_scrapes_the_daemon_and_the_drift_alert_fires(tmp_path):
    binary, port = program("prometheus"), free_port()
    quick = {"server": ServerSettings(port=0), "daemon": DaemonSettings(tick_seconds=0.05, retrain=False)}
    world = World(tmp_path / "data", by_api=True, **quick)
    world.open_shop()
    world.start_experiment(days=120)

    def ask(query):
        with suppress(httpx.TransportError, json.JSONDecodeError):  # while it starts
            url = f"http://127.0.0.1:{port}/api/v1/query"
            return httpx.get(url, params={"query": query}, trust_env=False).json()["data"]["result"]

    def live(days):
        world.clock.skip(days=days)
        until(daemon.is_idle)

    with serving(daemon := Daemon(world.agent, Inline())) as address:
        daemon.start()
        settings = yaml.safe_load((PROMETHEUS / "prometheus.yml").read_text())
        settings["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        settings["scrape_configs"][0]["static_configs"] = [{"targets": [address.removeprefix("http://")]}]
        (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(settings))
        shutil.copy(PROMETHEUS / "alerts.yml", tmp_path)
        command = [binary, "--config.file=prometheus.yml", "--storage.tsdb.path=tsdb"]
        with subprocess.Popen([*command, f"--web.listen-address=127.0.0.1:{port}"], cwd=tmp_path) as server:
            try:
                for _ in range(5):
                    live(days=3)
                until(lambda: ask("pricepilot_scored_days == 15"))
                firing = 'ALERTS{alertname="PricepilotDrift", alertstate="firing"}'
                assert ask(firing) == []

                world.market.market.shift_elasticities(-12)
                for _ in range(15):
                    if not world.status.drifting:
                        live(days=3)
                assert [alert["metric"]["shop"] for alert in until(lambda: ask(firing), 30)] == [SHOP]
                for panel in json.loads((ROOT / "deploy/grafana/dashboard.json").read_text())["panels"]:
                    assert all(ask(t["expr"].replace("$shop", ".*")) is not None for t in panel["targets"])
            finally:
                server.kill()
