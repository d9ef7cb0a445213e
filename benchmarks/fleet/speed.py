"""Every command as a new process, and every stage of a cycle, on a small shop and on a large one."""

import re
import resource
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir
from datetime import date
from functools import partial
from pathlib import Path

import polars as pl
import typer

from agent.cli import app
from agent.config import Config
from agent.context import Agent
from agent.cycle.workers import fit_executor
from agent.services import suggestions
from benchmarks.fleet.shops import (
    ACTOR,
    DAY,
    Clock,
    open_shop,
    show,
    start_experiment,
    timed_cycle,
)
from connectors.simulated import Scenario, SimulatedConnector, order_lines, simulate

SHOP, SEED = "main", 77

UNTIMED = {"connect", "disconnect", "demo"}  # two wait on a marketplace, and one never ends

# In the order of a user's first week. {said} is the last word printed, and {id} the last table's first id.
COMMANDS = """
--help
init
panel orders.csv --out panel.csv
fit orders.csv --out elasticities.csv
fit panel.csv --out elasticities.csv --report report.html
fit panel.csv --model icdn --out elasticities.csv
backtest panel.csv --from {fortnight} --out forecasts.csv
attribute daily.csv --outcome revenue --drivers ad_spend --out effects.csv
imports add orders.csv costs.csv --shop main
run --once
imports add yesterday.csv
run --once
run --once
status
skus
doctor
suggestions list
suggestions list --search a --json
suggestions export --pending --out queue.xlsx
promotions bundles
promotions vouchers
promotions sale
promotions what-if {sku}={price}
suggestions reject {id}
suggestions approve --all
suggestions export
suggestions confirm
experiments plan
experiments approve 1
experiments list
experiments stop 1
mode
costs set {sku} --cost 1
costs review
costs confirm --all
costs offers
costs add-voucher --rate 0.05 --until {tomorrow}
costs end-offer {said}
imports add stranger.csv
imports release 4
imports list
aliases conflicts
aliases merge OLD {sku}
aliases split {sku} NEW --variation large
aliases list
aliases remove 1
audit
pause
resume
rollback
operators add ana
operators add bo
operators invite bo
operators change bo --role viewer
operators list
operators remove bo
tokens create ana --label script
tokens list
tokens revoke {id}
backup store.backup
restore store.backup
imports undo 3
"""


def commands(sizes: list[int]) -> None:
    if untimed := [name for name in _names(typer.main.get_command(app)) if f"\n{name}" not in COMMANDS]:
        sys.exit(f"Add to the list: {', '.join(untimed)}")
    columns = [list(_time_commands(skus)) for skus in sizes]
    headers = [f"{skus} SKUs: {what}" for skus in sizes for what in ("seconds", "CPU")]
    rows = [
        (row[0][0], *(figure for each in row for figure in each[1:])) for row in zip(*columns, strict=True)
    ]
    show(("command", *headers), rows)


def _names(command: object, words: str = "") -> Iterator[str]:
    for word, inner in getattr(command, "commands", {}).items():
        yield from _names(inner, f"{words} {word}".strip())
    if not hasattr(command, "commands") and words not in UNTIMED:
        yield words


def _time_commands(skus: int) -> Iterator[tuple[str, float, float]]:
    market = simulate(Scenario(skus=skus, start=date.today() - 365 * DAY), SEED)
    panel, lines = market.panel(), order_lines(market)
    lines = lines.select(
        "order_id", "sku", "quantity", "status", buyer="buyer_key", date="ordered_at", unit_price="price"
    )
    best = panel.filter(pl.col("date") == pl.max("date")).sort("units").row(-1, named=True)
    named = {"fortnight": date.today() - 14 * DAY, "sku": best["sku"], "price": round(best["price"] * 1.02)}
    named["tomorrow"] = date.today() + DAY
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        is_last = pl.col("date").dt.date() == pl.max("date").dt.date()
        lines.filter(~is_last).write_csv("orders.csv")
        lines.filter(is_last).write_csv("yesterday.csv")
        lines.filter(is_last).with_columns(pl.col("sku", "order_id") + "X").write_csv("stranger.csv")
        panel.group_by("sku").agg(cost=pl.last("unit_cost"), fee_rate=pl.last("fee_rate")).write_csv(
            "costs.csv"
        )
        revenue = (pl.col("price") * pl.col("units")).sum()
        panel.group_by("date").agg(pl.sum("ad_spend"), revenue=revenue).sort("date").write_csv("daily.csv")
        for line in COMMANDS.strip().splitlines():
            command = [Path(sys.executable).with_name("pricepilot"), *shlex.split(line.format(**named))]
            started, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            done = subprocess.run(command, capture_output=True, text=True)
            cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used
            if done.returncode:
                print(
                    f"Failed on {skus} SKUs: {line}: {(done.stderr or done.stdout)[-300:]}", file=sys.stderr
                )
            named["said"] = done.stdout.rstrip(".\n").rpartition(" ")[2]
            if first_row := re.match(r"id .*\n(\d+)", done.stdout):
                named["id"] = first_row[1]
            yield line.partition(" --out")[0], time.perf_counter() - started, cpu


def stages(sizes: list[int]) -> None:
    """CPU seconds of daemon and worker, for a connected shop. The simulator's are in `syncing`."""
    columns = {f"{skus} SKUs: {kind}": each for skus in sizes for kind, each in _time_cycles(skus)}
    names = dict.fromkeys(name for each in columns.values() for name in each)
    rows = [(name, *(each.get(name) for each in columns.values())) for name in names]
    show(("stage", *columns), [*rows, ("all", *(sum(each.values()) for each in columns.values()))])


def _time_cycles(skus: int) -> Iterator[tuple[str, dict[str, float]]]:
    scenario = Scenario(skus=skus, experiment_days=0)
    clock = Clock.after(scenario)
    market = SimulatedConnector(scenario, SEED, clock)
    market.listings()
    with tempfile.TemporaryDirectory() as folder:
        config = Config(data_dir=Path(folder))
        agent = Agent(config, clock, lambda *_: market)
        open_shop(agent, SHOP, market)
        with fit_executor(config.daemon) as fits:
            cycle = partial(timed_cycle, agent, SHOP, fits)
            yield "first", cycle()
            for _ in range(2):
                clock.now += DAY
                daily = cycle()
            yield "new day", daily
            yield "hourly", cycle()
            start_experiment(agent, SHOP, 30)
            suggestions.approve(agent, suggestions.matching(agent, suggestions.Filter()), ACTOR)
            yield "all written", cycle()
