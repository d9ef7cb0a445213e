"""Whether a shop's day costs the same in a large fleet as in a small one, and what a second worker adds."""

import multiprocessing
import shutil
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from timeit import timeit

import polars as pl
import psutil
from distributed import Client
from sqlalchemy import insert, select

from agent.config import Config, DaemonSettings, DaskSettings
from agent.context import Agent
from agent.cycle.run import run_cycle
from agent.cycle.workers import fit_executor
from agent.daemon import Daemon
from agent.learner import learn
from agent.services.status import overview
from agent.store import tables
from benchmarks.fleet import dask_cluster
from benchmarks.fleet.shops import DAY, Clock, cpu_seconds, open_shop, require_success, settle, show
from connectors.simulated import Scenario, SimulatedConnector, simulate

FIRST = "shop-0"
CLONED = (tables.segments, tables.skus, tables.costs, tables.posteriors, tables.suggestions)


def shops(counts: list[int], skus: int) -> None:
    """Each fleet is copies of one connected shop with a year of orders. The daemon takes it through a day."""
    scenario = Scenario(skus=skus, experiment_days=0)
    clock = Clock.after(scenario)
    market = SimulatedConnector(scenario, 0, clock)
    rows = []
    with tempfile.TemporaryDirectory() as folder, fit_executor(DaemonSettings()) as fits:

        def agent_in(name: str) -> Agent:
            config = Config(data_dir=Path(folder, name), daemon=DaemonSettings(retrain=False, tick_seconds=1))
            return Agent(config, clock, lambda *_: market)

        first = agent_in("first")
        open_shop(first, FIRST, market)
        for _ in range(2):  # a cold fit, then a warm one, so that all is compiled
            run_cycle(first, FIRST, fits)
            clock.now += DAY
        first.store.close()
        for count in counts:
            shutil.copytree(first.config.data_dir, Path(folder, str(count)))
            agent = agent_in(str(count))
            _clone(agent, count)
            rows.append((count, *_day(agent, fits, count)))
            shutil.rmtree(agent.config.data_dir)
    each = ("seconds a shop", "daemon CPU", "worker CPU", "idle cycle CPU", "MB a shop")
    show(("shops", *each, "overview ms", "daemon MB"), rows)
    print(f"Time a shop, largest fleet over smallest: {rows[-1][1] / rows[0][1]:.2f} (target: 1.2 at most)")
    print(f"The same in CPU time: {sum(rows[-1][2:4]) / sum(rows[0][2:4]):.2f}")


def _clone(agent: Agent, count: int) -> None:
    with agent.store.write() as db:
        shop = db.execute(select(tables.shops)).mappings().one()
        owned = {table: db.execute(select(table)).mappings().all() for table in CLONED}
        for name in (f"shop-{number}" for number in range(1, count)):
            db.execute(insert(tables.shops), {**shop, "id": name})
            for table, rows in owned.items():
                if copies := [{k: v for k, v in row.items() if k != "id"} | {"shop": name} for row in rows]:
                    db.execute(insert(table), copies)


class _Borrowed(Executor):
    """Lends workers to a daemon, which would otherwise end them and their compiled programs."""

    def __init__(self, fits: Executor) -> None:
        self.submit = fits.submit


def _day(agent: Agent, fits: Executor, count: int) -> tuple[float, ...]:
    stored = sum(path.stat().st_size for path in agent.config.data_dir.glob("*.db*")) / 1e6
    daemon = Daemon(agent, _Borrowed(fits))
    before, started = cpu_seconds(), time.perf_counter()
    daemon.start()
    settle(daemon, 0.5)
    seconds, after = time.perf_counter() - started, cpu_seconds()
    daemon.stop()
    agent.stopping.clear()
    require_success(agent)
    assert all(shop.state.closed_day == shop.today - DAY for shop in agent.shops())

    started = time.process_time()
    for shop in agent.shops()[:10]:
        run_cycle(agent, shop.id, fits)
    idle = (time.process_time() - started) / min(count, 10)
    started = time.perf_counter()
    overview(agent)
    listing = (time.perf_counter() - started) * 1000
    used = [(end - start) / count for start, end in zip(before, after, strict=True)]
    agent.store.close()
    return seconds / count, *used, idle, stored / count, listing, psutil.Process().memory_info().rss / 1e6


def workers(fits: int, rounds: int, skus: int) -> None:
    """Daily updates through real schedulers, one with a worker and one with two, each held to a core.

    They take turns, since a shared machine's own speed wanders.
    """
    panel = simulate(Scenario(skus=skus), 0).panel()
    job = learn, panel, learn(panel.filter(pl.col("date") < pl.max("date")), None, None, 0).fit, None, 0

    def rate(executor: Executor) -> float:
        started = time.perf_counter()
        updates = [executor.submit(*job) for _ in range(fits)]
        assert not any(update.result().failure for update in updates)
        return fits / (time.perf_counter() - started)

    spawn = multiprocessing.get_context("spawn")
    with _cluster(1, job) as one, _cluster(2, job) as two, ExitStack() as stack:
        cores = psutil.Process().cpu_affinity()[:2]
        bare = [stack.enter_context(ProcessPoolExecutor(1, spawn, _hold_to, (core,))) for core in cores]

        def bare_rate(count: int) -> float:
            running = [pool.submit(_repeat, job, fits // 4) for pool in bare[:count]]
            return sum(each.result() for each in running)

        rates = [(rate(one), rate(two), bare_rate(2) / bare_rate(1)) for _ in range(rounds)]
    rows = [(a, b, b / a, ceiling) for a, b, ceiling in rates]
    show(("updates a second, one worker", "two", "ratio", "ratio with nothing to send"), rows)
    print(f"Two workers over one, median: {median(row[2] for row in rows):.2f} (target: 1.7 at least)")


def _hold_to(core: int) -> None:
    psutil.Process().cpu_affinity([core])


def _repeat(job: tuple[object, ...], times: int) -> float:
    """Updates a second in a plain process, which shows what the machine's second core is worth."""
    call = partial(*job)
    call()
    return times / timeit(call, number=times)


@contextmanager
def _cluster(count: int, job: tuple[object, ...]) -> Iterator[Executor]:
    with dask_cluster.running() as cluster:
        for core in psutil.Process().cpu_affinity()[:count]:
            cluster.add_worker(core)
        with Client(cluster.address) as client:
            client.wait_for_workers(count)
            client.run(*job)  # each compiles before the timing
        with fit_executor(DaemonSettings(dask=DaskSettings(address=cluster.address))) as executor:
            executor.submit(*job).result()
            yield executor
