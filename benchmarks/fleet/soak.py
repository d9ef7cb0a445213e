"""A year of one connected shop, with SKUs coming and going, nudges running and advice being approved."""

import copyreg
import pickle
import shutil
import tempfile
import threading
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import psutil

from agent.config import Config, DaemonSettings
from agent.context import Agent
from agent.cycle.workers import fit_executor
from agent.services import estimates, suggestions
from benchmarks.fleet.shops import ACTOR, DAY, Clock, open_shop, show, start_experiment, timed_cycle
from connectors.simulated import Scenario, SimulatedConnector

SHOP = "shop"
STRETCH = 30  # days; the medians of these are compared
CYCLE = "cycle CPU seconds"

copyreg.pickle(type(threading.Lock()), lambda _: (threading.Lock, ()))  # a saved market gets a new lock


@dataclass
class Run:
    agent: Agent
    market: SimulatedConnector
    clock: Clock

    @classmethod
    def open(cls, folder: Path, market: SimulatedConnector, clock: Clock) -> "Run":
        return cls(Agent(Config(data_dir=folder), clock, lambda *_: market), market, clock)

    @classmethod
    def load(cls, folder: Path) -> "Run":
        return cls.open(folder, *pickle.loads((folder / "market").read_bytes()))

    def save(self, folder: Path) -> None:
        shutil.copytree(self.agent.config.data_dir, folder)
        with (folder / "market").open("wb") as file:
            pickle.dump((self.market, self.clock), file)

    def next_day(self, fits: Executor) -> dict[str, float]:
        suggestions.approve(self.agent, suggestions.matching(self.agent, suggestions.Filter())[:5], ACTOR)
        self.clock.now += DAY
        self.market.listings()  # plays the day, which is the simulator's work
        steps = timed_cycle(self.agent, SHOP, fits)
        return {CYCLE: sum(steps.values()), **steps}


def soak(days: int, skus: int, window: int) -> None:
    """The history window is full from the start, and full of the agent's own days after `window` more.

    A shared machine's own speed wanders, so the stretches from then on are also run again, in turns.
    """
    scenario = Scenario(skus=skus, days=window, turnover=0.3, late_share=0, experiment_days=0)
    clock = Clock.after(scenario)
    starts = range(window, days - STRETCH + 1, STRETCH)
    if not starts:
        raise SystemExit(f"--days must be at least {STRETCH} more than --window")
    with tempfile.TemporaryDirectory() as folder, fit_executor(DaemonSettings()) as fits:
        run = Run.open(Path(folder, "year"), SimulatedConnector(scenario, 0, clock), clock)
        open_shop(run.agent, SHOP, run.market, history_days=window)
        timed_cycle(run.agent, SHOP, fits)
        start_experiment(run.agent, SHOP, days)
        year = []
        for day in range(days):
            if day in starts:
                run.save(Path(folder, str(day)))
            start = day - (day - window) % STRETCH if day < starts[-1] else starts[-1]
            year.append({"from day": max(start, 0), CYCLE: run.next_day(fits)[CYCLE], **_sizes(run.agent)})
        _report(year, window, "in order", CYCLE, "daemon MB", "worker MB")

        saved = {start: Run.load(Path(folder, str(start))) for start in starts}
        turns = [
            {"from day": at, **each.next_day(fits)} for _ in range(STRETCH) for at, each in saved.items()
        ]
        _report(turns, window, "in turns", CYCLE)


def _report(rows: list[dict[str, float]], window: int, how: str, *judged: str) -> None:
    medians = pl.DataFrame(rows).group_by("from day", maintain_order=True).median()
    show(medians.columns, medians.rows())
    full = medians.filter(pl.col("from day") >= window)
    for name in judged:
        print(f"{name} {how}, highest over first from day {window}: {full[name].max() / full[name][0]:.2f}")


def _sizes(agent: Agent) -> dict[str, float]:
    process = psutil.Process()
    return {
        "rows fitted": estimates.fit_of(agent, SHOP).posterior.report.rows,
        "daemon MB": process.memory_info().rss / 1e6,
        "worker MB": sum(child.memory_info().rss for child in process.children()) / 1e6,
        "store MB": (agent.config.data_dir / "pricepilot.db").stat().st_size / 1e6,
    }
