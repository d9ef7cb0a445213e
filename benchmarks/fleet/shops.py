"""Simulated shops behind the real store and daemon."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise

import psutil

from agent.cli.session import print_table
from agent.context import Agent
from agent.cycle.run import run_cycle
from agent.daemon import Daemon
from agent.services import experiments, imports, shops
from connectors.files.table import Upload
from connectors.files.writing import table_bytes
from connectors.simulated import Scenario, SimulatedConnector, end_of_history

ACTOR = "benchmark"
DAY = timedelta(days=1)


@dataclass
class Clock:
    now: datetime

    @classmethod
    def after(cls, scenario: Scenario, days: int = 0) -> "Clock":
        """In the morning, before the shop opens."""
        return cls(end_of_history(scenario) + timedelta(days, hours=6))

    def __call__(self) -> datetime:
        return self.now


def open_shop(agent: Agent, shop_id: str, market: SimulatedConnector, **settings: object) -> None:
    shops.create_shop(agent, shop_id, ACTOR, 1, currency="THB", **settings)
    imports.import_file(agent, shop_id, Upload("costs.csv", table_bytes(market.costs(), ".csv")), ACTOR)


def start_experiment(agent: Agent, shop_id: str, days: int) -> None:
    experiments.approve(agent, shop_id, experiments.draft(agent, shop_id, ACTOR, days, seed=1).id, ACTOR)


def settle(daemon: Daemon, seconds: float = 0.05) -> None:
    while not daemon.is_idle():
        time.sleep(seconds)


def require_success(agent: Agent) -> None:
    for shop in agent.shops():
        if error := shop.state.cycle_error or shop.state.fit_error or shop.state.write_error:
            raise RuntimeError(f"{shop.id}: {error}")


def cpu_seconds() -> tuple[float, float]:
    """Of this process, and of its workers, past and present."""
    own = psutil.Process().cpu_times()
    living = sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())
    return own.user + own.system, own.children_user + own.children_system + living


def timed_cycle(agent: Agent, shop_id: str, fits: Executor) -> dict[str, float]:
    """The CPU seconds of each step, daemon and worker together."""
    marks, spent = [], defaultdict[str, float](float)
    run_cycle(agent, shop_id, fits, lambda step: marks.append((step, sum(cpu_seconds()))))
    for (step, start), (_, end) in pairwise([*marks, ("", sum(cpu_seconds()))]):
        spent[step] += end - start
    require_success(agent)
    return spent


def show(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print_table(headers, rows)
    print(f"Load average: {psutil.getloadavg()[0]:.1f} on {psutil.cpu_count()} cores\n")
