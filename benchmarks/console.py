"""Times the queue over real HTTP: 50,000 suggestions against 500, and again while the daemon fits a shop.

python -m benchmarks.console [--large N] [--requests N] [--fit-skus N]
"""

import argparse
import logging
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import httpx
import numpy as np
from sqlalchemy import insert

from agent.config import Config, DaemonSettings, ServerSettings
from agent.context import Agent
from agent.cycle.workers import fit_executor
from agent.daemon import Daemon, serving
from agent.logs import configure_logs
from agent.services import imports, operators, shops
from agent.services.suggestions import searchable
from agent.store.access import Role
from agent.store.tables import SuggestionState, suggestions
from connectors.files.table import Upload
from connectors.files.writing import table_bytes
from connectors.simulated import SCENARIOS, simulate

SMALL, SHOPS = 500, 20
NAMES = ("ชาไทย สูตรเข้มข้น", "Áo thun cổ tròn", "Kopi gayo 250 g", "Bamboo chopping board")
VIEWS = {
    "queue page": "/queue",
    "fifth page": "/queue?page=5",
    "rises only": "/queue?direction=up&max_chance_of_loss=0.25",
    "search": "/queue?search=ao+thun",
    "search, one match": "/queue?search=K000123",
    "one shop": "/queue?shop=shop-07",
    "API": "/api/suggestions",
}


def fill(agent: Agent, count: int) -> None:
    random, now = np.random.default_rng(0), agent.clock()
    for number in range(SHOPS):
        shops.create_shop(agent, f"shop-{number:02}", "benchmark", currency=("THB", "VND", "IDR")[number % 3])
        with agent.changing(f"shop-{number:02}") as (db, shop):
            shop.save(db, cycled_at=now, cycled_revision=0)  # or a cycle would void these made-up rows
    shared = {
        "state": SuggestionState.PENDING,
        "current_price": Decimal(200),
        "unit_cost": Decimal(90),
        "units_change": -0.08,
        "elasticity": -1.7,
        "reason": "A price 5% higher earns 9% more on each sale and should sell about 8% fewer units.",
        "made_on": now.date(),
        "expires_at": now + timedelta(7),
    }
    rows = []
    for at, gain in enumerate(random.lognormal(3, 1, count).tolist()):
        sku, name = f"K{at:06}", NAMES[random.integers(len(NAMES))]
        named = {
            "shop": f"shop-{at % SHOPS:02}",
            "sku": sku,
            "name": name,
            "search_text": searchable(f"{sku} {name}"),
        }
        worth = {"gain": gain, "gain_lower": gain / 2, "gain_upper": gain * 2, "rank": -gain}
        drawn = {"price": Decimal(190 + 20 * int(random.integers(2))), "chance_of_loss": random.random() / 2}
        rows.append(shared | named | worth | drawn)
    with agent.store.write() as db:
        db.execute(insert(suggestions), rows)


@contextmanager
def console(count: int) -> Iterator[tuple[Daemon, httpx.Client]]:
    with tempfile.TemporaryDirectory() as folder:
        daemon = DaemonSettings(tick_seconds=0.5)
        config = Config(server=ServerSettings(port=0), daemon=daemon)
        agent = Agent(config.model_copy(update={"data_dir": Path(folder), "store_url": None}))
        fill(agent, count)
        operators.add(agent, "benchmark", "benchmark", Role.ADMIN)
        with (
            serving(running := Daemon(agent, fit_executor(daemon))) as address,
            httpx.Client(base_url=address, trust_env=False, timeout=60) as client,
        ):
            client.get(operators.sign_in_link(agent, "benchmark"))
            yield running, client


def milliseconds(client: httpx.Client, path: str) -> float:
    started = time.perf_counter()
    client.get(path).raise_for_status()
    return 1000 * (time.perf_counter() - started)


def during_a_fit(daemon: Daemon, client: httpx.Client, skus: int) -> list[float]:
    """From the start of a new shop's first cycle to its end: reading history, the fit and the advice."""
    panel = simulate(replace(SCENARIOS["confounded"], skus=skus), 0).panel()
    shops.create_shop(daemon.agent, "new", "benchmark", currency="THB")
    imports.import_file(
        daemon.agent, "new", Upload("history.parquet", table_bytes(panel, ".parquet")), "benchmark"
    )
    daemon.start()
    times = []
    while (state := daemon.agent.shop("new").state).cycled_at is None:
        times.append(milliseconds(client, "/queue"))
        time.sleep(0.1)
    if state.fitted_at is None:
        raise RuntimeError(state.cycle_error or state.fit_error)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", type=int, default=50_000)
    parser.add_argument("--requests", type=int, default=30)
    parser.add_argument("--fit-skus", type=int, default=400, help="0 skips the fit")
    options = parser.parse_args()
    configure_logs(logging.ERROR)

    with console(SMALL) as (_, small), console(options.large) as (daemon, large):
        print(f"{'median ms':<20}{SMALL:>8,}{options.large:>10,}   ratio")
        for name, path in VIEWS.items():
            # In turns, so that other load on the machine slows both alike.
            turns = [
                [milliseconds(client, path) for client in (small, large)] for _ in range(options.requests)
            ]
            few, many = np.median(turns, axis=0)
            print(f"{name:<20}{few:>8.1f}{many:>10.1f}{many / few:>8.2f}")
        if options.fit_skus:
            times = during_a_fit(daemon, large, options.fit_skus)
            middle, slow, slowest = np.percentile(times, [50, 95, 100])
            print(f"\nqueue page during a fit of {options.fit_skus:,} SKUs, {len(times)} requests:")
            print(f"median {middle:.0f} ms, 95th percentile {slow:.0f} ms, slowest {slowest:.0f} ms")


if __name__ == "__main__":
    main()
