import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import openpyxl
import polars as pl
import pytest
from typer.testing import CliRunner

from agent.cli import app, session
from tests.agent.world import Clock, Market, plain_lines
from tests.connectors.files.samples import workbook

PRICEPILOT = Path(sys.executable).with_name("pricepilot")


@pytest.fixture
def cli(api_shop, monkeypatch):
    monkeypatch.setattr(session, "open_agent", lambda config: api_shop.agent)

    def invoke(line, code=0):
        result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.output

    return invoke


def test_approve_write_and_roll_back_from_a_terminal(api_shop, cli):
    before, best = api_shop.market.prices(), json.loads(cli("suggestions list --json"))[0]
    assert best["sku"] in cli("suggestions list") and "Suggestions waiting" in cli("status")
    assert "Not approved" in cli(f"suggestions approve {best['id']} --price {int(best['price']) * 2}", code=1)
    assert "Approved: 1" in cli(f"suggestions approve {best['id']}")
    api_shop.write()
    assert "live" in cli("suggestions list --state approved")
    assert best["sku"] in cli("rollback --dry-run") and api_shop.market.prices() != before
    assert "read back: 1" in cli("rollback") and api_shop.market.prices() == before
    assert json.loads(cli("status --json"))[0]["paused"] and "Still paused" in cli("resume")
    assert "Still paused" not in cli("resume --shop shop") and "rollback" in cli("audit")


def test_a_template_is_filled_and_confirmed_from_a_terminal(file_shop, monkeypatch, tmp_path):
    monkeypatch.setattr(session, "open_agent", lambda config: file_shop.agent)
    monkeypatch.chdir(tmp_path)
    best = file_shop.approve_best()
    rows = [
        ["Product ID", "sku.skuId", "SpecialPrice", "SpecialPrice End", "*Price", "SellerSKU"],
        [11, 21, None, None, int(best.current_price), best.sku],
    ]
    Path("download.xlsx").write_bytes(workbook(template=rows))

    for line in ("suggestions export --template download.xlsx", "suggestions confirm"):
        assert CliRunner().invoke(app, line, catch_exceptions=False).exit_code == 0
    assert openpyxl.load_workbook("prices.xlsx").active["E2"].value == best.price
    assert file_shop.sku(best.sku).price == best.price


def test_the_other_commands_show_what_the_store_holds(api_shop, cli, tmp_path):
    best = api_shop.queue()[0]
    for line, expected in [
        ("skus", best.sku),
        (
            f"suggestions export --pending --out {tmp_path}/queue.xlsx",
            f"Suggestions: {len(api_shop.queue())}",
        ),
        (f"promotions what-if {best.sku}={best.price * 2}", "would refuse"),
        ("promotions sale --average-discount 0.05", "Average discount"),
        ("promotions bundles --json", "["),
        ("experiments plan --days 20", "experiments approve 1"),
        ("experiments approve 1", "approved"),
        ("experiments list", "running"),
        ("mode", "not yet"),
        (f"costs set {best.sku} --cost 0.01", "waits"),
        ("costs review", "sharply"),
        ("costs confirm --all", "confirmed: 1"),
        ("costs add-voucher --rate 0.1 --until 2025-04-01", "Added"),
        ("costs offers", "10%"),
        ("imports list", "costs.csv"),
        (f"aliases merge OLD {best.sku}", "counts as"),
        ("aliases list", "OLD"),
        ("suggestions reject --all", "Rejected"),
    ]:
        assert expected in cli(line), line


def pricepilot(folder, *arguments):
    done = subprocess.run([PRICEPILOT, *arguments], cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_quick_commands_never_import_jax(tmp_path):
    (tmp_path / "config.toml").touch()
    script = (
        "import sys; from agent.cli import app\n"
        "for line in ('--help', 'status', 'suggestions list'):\n"
        "    app(line.split(), standalone_mode=False)\n"
        "assert not {'jax', 'river', 'numpy', 'polars', 'fastapi'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True)


@pytest.mark.system
def test_init_drop_files_run_approve_export(tmp_path):
    pricepilot(tmp_path, "init")
    market = Market(Clock())
    plain_lines(market).write_csv(tmp_path / "data/inbox/orders.csv")
    market.costs().write_csv(tmp_path / "data/inbox/costs.csv")
    assert "Suggestions waiting" in pricepilot(tmp_path, "run", "--once")
    best = json.loads(pricepilot(tmp_path, "suggestions", "list", "--json"))[0]
    pricepilot(tmp_path, "suggestions", "approve", str(best["id"]))
    pricepilot(tmp_path, "suggestions", "export")
    exported = pl.read_csv(tmp_path / "prices.csv", infer_schema=False)
    assert exported.select("sku", "price").rows() == [(best["sku"], best["price"])]


@pytest.mark.system
def test_the_demo_shows_three_states_and_stops_cleanly():
    with subprocess.Popen([PRICEPILOT, "demo", "--port", "0"], stdout=subprocess.PIPE, text=True) as demo:
        try:
            said = ""
            while "Ready" not in said and demo.poll() is None:
                said += demo.stdout.readline()
            metrics = httpx.get(re.search(r"http://[\d.:]+", said)[0] + "/metrics", trust_env=False).text
        finally:
            demo.send_signal(signal.SIGTERM)
        assert demo.wait(30) == 0
    assert re.findall(r'closed_loop\{shop="(.*)"} 1', metrics) == ["home-goods"]
    assert re.findall(r'drifting\{shop="(.*)"} 1', metrics) == ["beauty-bar"]
    assert re.search(r'suggestions_waiting\{shop="tea-house"} [1-9]', metrics)
