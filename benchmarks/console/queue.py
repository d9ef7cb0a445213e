"""The queue with 50,000 suggestions against 500, and again while the daemon fits a shop."""

import time
from dataclasses import replace
from pathlib import Path

import httpx
import numpy as np

from agent.daemon import Daemon
from agent.services import imports, shops
from benchmarks.console.made_up import ACTOR, add_shops
from benchmarks.console.stores import console, open_store, upload
from benchmarks.fleet.shops import show
from connectors.simulated import SCENARIOS, simulate

FEW, MANY, SHOPS, REQUESTS, FIT_SKUS = 500, 50_000, 20, 30, 400
VIEWS = {
    "queue page": "/queue",
    "fifth page": "/queue?page=5",
    "rises only": "/queue?direction=up&max_chance_of_loss=0.25",
    "search": "/queue?search=ao+thun",
    "search, one match": "/queue?search=K000123",
    "one shop": "/queue?shop=shop-007",
    "API": "/api/suggestions",
}


def time_queue(folder: Path) -> None:
    agents = {count: open_store(folder / f"queue-{count}") for count in (FEW, MANY)}
    for count, agent in agents.items():
        add_shops(agent, SHOPS, count // SHOPS, count)
    with console(agents[FEW]) as (_, small), console(agents[MANY]) as (daemon, large):
        rows = []
        for name, path in VIEWS.items():
            # In turns, so that other load on the machine slows both alike.
            turns = [[_milliseconds(client, path) for client in (small, large)] for _ in range(REQUESTS)]
            few, many = np.median(turns, axis=0).tolist()
            rows.append((name, few, many, many / few))
        show(("median ms", f"{FEW:,} waiting", f"{MANY:,} waiting", "ratio"), rows)
        times = _during_a_fit(daemon, large)
    middle, slow, slowest = np.percentile(times, [50, 95, 100])
    print(f"Queue page during a fit of {FIT_SKUS:,} SKUs, {len(times)} requests:")
    print(f"median {middle:.0f} ms, 95th percentile {slow:.0f} ms, slowest {slowest:.0f} ms")


def _milliseconds(client: httpx.Client, path: str) -> float:
    started = time.perf_counter()
    client.get(path).raise_for_status()
    return 1000 * (time.perf_counter() - started)


def _during_a_fit(daemon: Daemon, client: httpx.Client) -> list[float]:
    """From the start of a new shop's first cycle to its end: reading history, the fit and the advice."""
    panel = simulate(replace(SCENARIOS["confounded"], skus=FIT_SKUS), 0).panel()
    shops.create_shop(daemon.agent, "new", ACTOR, currency="THB")
    imports.import_file(daemon.agent, "new", upload(panel, "history.parquet"), ACTOR)
    daemon.start()
    times = []
    while (state := daemon.agent.shop("new").state).cycled_at is None:
        times.append(_milliseconds(client, "/queue"))
        time.sleep(0.1)
    if state.fitted_at is None:
        raise RuntimeError(state.cycle_error or state.fit_error)
    return times
