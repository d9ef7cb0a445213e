"""One day of the real daemon and an operator, in a process that kills itself at a chosen point."""

import json
import logging
import os
import signal
import sys
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

from sqlalchemy import event

from agent.config import Config, DaemonSettings, DaskSettings
from agent.context import Agent
from agent.cycle.workers import fit_executor
from agent.daemon import Daemon
from agent.logs import configure_logs
from agent.services import suggestions
from benchmarks.fleet.shops import ACTOR, Clock, settle
from connectors.records import WriteResult
from connectors.simulated import Scenario, SimulatedConnector

BY_API, BY_FILE = "by-api", "by-file"
SCENARIO = Scenario(
    skus=16, days=70, volume=4, late_share=0, experiment_days=0, campaigns=False, flash_sales=False
)
# A point belongs to the stage of the innermost of these that is running.
STAGES = {
    "take_files": "ingest",
    "sync": "ingest",
    "close_day": "fit",
    "score_and_update": "fit",
    "prune": "fit",
    "decide": "approval",
    "approve": "approval",
    "draw": "write",
    "write_due": "write",
}


@dataclass(frozen=True)
class Stage:
    """All that outlives the process: the store, the marketplace's prices, and what was seen to happen."""

    folder: Path
    store_url: str | None
    dask: str

    def agent(self, market: SimulatedConnector, clock: Clock) -> Agent:
        daemon = DaemonSettings(tick_seconds=0.05, retrain=False, dask=DaskSettings(address=self.dask))
        config = Config.model_validate(
            {"data_dir": self.folder, "store_url": self.store_url, "daemon": daemon}
        )
        return Agent(config, clock, lambda _, shop: market if shop.id == BY_API else None)

    def market(self, clock: Clock) -> SimulatedConnector:
        return SimulatedConnector(SCENARIO, 0, clock, self.folder / "marketplace.json")

    def note(self, name: str, value: object) -> None:
        with (self.folder / f"{name}.jsonl").open("a") as file:
            file.write(json.dumps(value, default=str) + "\n")

    def notes(self, name: str) -> list[Any]:
        path = self.folder / f"{name}.jsonl"
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def live_a_day(stage: Stage, day: int, kill_at: tuple[str, int] | None) -> None:
    """Points lie before each statement and commit, after each commit, around each price and within a fit."""
    configure_logs(logging.ERROR)
    clock, passed = Clock.after(SCENARIO, day), Counter[str]()
    market = stage.market(clock)
    agent = stage.agent(market, clock)
    fits = fit_executor(agent.config.daemon)
    write_prices, submit = market.write_prices, fits.submit

    def point(*_: object) -> None:
        frame = sys._getframe()
        while frame and frame.f_code.co_name not in STAGES:
            frame = frame.f_back
        if frame:
            passed[name := STAGES[frame.f_code.co_name]] += 1
            if (name, passed[name]) == kill_at:
                os.kill(os.getpid(), signal.SIGKILL)

    def write_one_by_one(prices: Mapping[str, Decimal]) -> list[WriteResult]:
        results = []
        for sku, price in prices.items():
            point()
            stage.note("received", [sku, price])
            results += write_prices({sku: price})
            point()
        return results

    def submit_then_pass(*arguments: Any) -> Any:
        future = submit(*arguments)
        point()
        return future

    market.write_prices, fits.submit = write_one_by_one, submit_then_pass
    for name in ("before_cursor_execute", "commit", "checkin"):
        event.listen(agent.store.engine, name, point)

    daemon = Daemon(agent, fits)
    daemon.start()
    settle(daemon)
    best = suggestions.matching(agent, suggestions.Filter(shops=[BY_API]))[:2]
    for id_ in suggestions.approve(agent, best, ACTOR).done:
        stage.note("acknowledged", id_)
    settle(daemon)
    daemon.stop()
    stage.note("points", passed)
