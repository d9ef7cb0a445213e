"""A year of one connected shop, with SKUs coming and going, nudges running and advice being approved."""

import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from agent.config import Config
from agent.context import Agent
from agent.cycle.run import run_cycle
from agent.cycle.workers import fit_executor
from agent.services import estimates, suggestions
from benchmarks.fleet.shops import (
    ACTOR,
    DAY,
    Clock,
    cpu_seconds,
    open_shop,
    require_success,
    show,
    start_experiment,
)
from connectors.simulated import Scenario, SimulatedConnector

SHOP = "shop"
STRETCH = 30  # days; the medians of these are compared


def soak(days: int, skus: int, window: int) -> None:
    """The history window is full from the start, and full of the agent's own days after `window` more."""
    scenario = Scenario(skus=skus, days=window, turnover=0.3, late_share=0, experiment_days=0)
    clock = Clock.after(scenario)
    market = SimulatedConnector(scenario, 0, clock)
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        config = Config(data_dir=Path(folder))
        agent = Agent(config, clock, lambda *_: market)
        open_shop(agent, SHOP, market, history_days=window)
        with fit_executor(config.daemon) as fits:
            for day in range(days + 1):
                market.listings()  # plays the day, which is the simulator's work
                before = sum(cpu_seconds())
                run_cycle(agent, SHOP, fits)
                seconds = sum(cpu_seconds()) - before
                require_success(agent)
                if day == 0:
                    start_experiment(agent, SHOP, days)
                else:
                    times = {"cycle CPU seconds": seconds, "in yardsticks": seconds / _yardstick()}
                    rows.append({"day": day, **times, **_sizes(agent)})
                suggestions.approve(agent, suggestions.matching(agent, suggestions.Filter())[:5], ACTOR)
                clock.now += DAY
    stretch = ((pl.col("day") - 1) // STRETCH).clip(upper_bound=max(days // STRETCH - 1, 0)).alias("stretch")
    table = pl.DataFrame(rows).group_by(stretch, maintain_order=True)
    medians = table.agg(pl.max("day"), pl.exclude("day").median()).drop("stretch")
    show(medians.columns, medians.rows())
    full = medians.filter(pl.col("day") >= min(window + STRETCH, days))
    for name in ("cycle CPU seconds", "in yardsticks", "daemon MB", "worker MB"):
        print(f"{name}, highest over first from day {window}: {full[name].max() / full[name][0]:.2f}")


def _yardstick() -> float:
    """CPU seconds of a fixed job, since a shared machine's own speed wanders over a long run."""
    started = time.process_time()
    numbers = np.random.default_rng(0).random(1_000_000)
    sum(np.sort(numbers).tolist())
    return time.process_time() - started


def _sizes(agent: Agent) -> dict[str, float]:
    process = psutil.Process()
    return {
        "rows fitted": estimates.fit_of(agent, SHOP).posterior.report.rows,
        "daemon MB": process.memory_info().rss / 1e6,
        "worker MB": sum(child.memory_info().rss for child in process.children()) / 1e6,
        "store MB": (agent.config.data_dir / "pricepilot.db").stat().st_size / 1e6,
    }
