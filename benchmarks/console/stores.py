"""Installations to time: one fitted shop, and a fleet of made-up ones around it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import httpx
import polars as pl
from sqlalchemy import func, select

from agent.config import load_config
from agent.context import Agent
from agent.cycle.run import run_cycle
from agent.cycle.workers import fit_executor
from agent.daemon import Daemon, serving
from agent.services import imports, operators, shops
from agent.services.slow_models import ATTRIBUTION, ICDN
from agent.store import tables as t
from agent.store.access import Role
from agent.store.database import upsert
from benchmarks.console.made_up import ACTOR, add_shops
from connectors.files.table import Upload
from connectors.files.writing import table_bytes
from connectors.simulated import Scenario, order_lines, simulate
from models.attribution.shop import attribute_shop
from models.icdn.fitting import fit as fit_icdn

SHOP, SEED = "main", 41
ORDERS, COSTS = "orders.csv", "costs.csv"
ICDN_DAYS = 84  # its stored result is as large as after a year, and comes sooner


@dataclass(frozen=True)
class Size:
    skus: int  # of the fitted shop
    other_shops: int = 0
    their_skus: int = 0
    suggestions: int = 0  # in all


SMALL, LARGE = Size(50), Size(3_000, 199, 400, 50_000)


def open_store(folder: Path) -> Agent:
    folder.mkdir(parents=True, exist_ok=True)
    (config := folder / "config.toml").write_text("[server]\nport = 0\n[daemon]\ntick_seconds = 0.5\n")
    return Agent(load_config(config))


def build(folder: Path, size: Size) -> None:
    """Leaves the shop's files in `folder` too, to upload again."""
    agent = open_store(folder)
    market = simulate(Scenario(skus=size.skus, start=date.today() - timedelta(365)), SEED)
    panel, lines = market.panel(), order_lines(market)
    columns = {"buyer": "buyer_key", "date": "ordered_at", "unit_price": "price"}
    lines.select("order_id", "sku", "category", "quantity", "status", **columns).write_csv(folder / ORDERS)
    costs = panel.group_by("sku").agg(cost=pl.last("unit_cost"), fee_rate=pl.last("fee_rate"))
    costs.write_csv(folder / COSTS)
    shops.create_shop(agent, SHOP, ACTOR, SEED, currency="THB")
    for name in (ORDERS, COSTS):
        imports.import_file(agent, SHOP, folder / name, ACTOR)
    with fit_executor(agent.config.daemon) as fits:
        if error := run_cycle(agent, SHOP, fits) or agent.shop(SHOP).state.fit_error:
            raise RuntimeError(error)
    _store_slow_models(agent, panel)
    with agent.store.read() as db:
        advised = db.execute(select(func.count()).select_from(t.suggestions)).scalar_one()
    add_shops(agent, size.other_shops, size.their_skus, max(size.suggestions - advised, 0))
    agent.store.close()


@contextmanager
def console(agent: Agent) -> Iterator[tuple[Daemon, httpx.Client]]:
    """A server whose daemon has not started, and a browser signed in as its admin."""
    operators.add(agent, ACTOR, ACTOR, Role.ADMIN)
    with (
        serving(daemon := Daemon(agent, fit_executor(agent.config.daemon))) as address,
        httpx.Client(base_url=address, trust_env=False, timeout=120) as client,
    ):
        client.get(operators.sign_in_link(agent, ACTOR))
        yield daemon, client


def upload(frame: pl.DataFrame, name: str) -> Upload:
    return Upload(name, table_bytes(frame, Path(name).suffix))


def _store_slow_models(agent: Agent, panel: pl.DataFrame) -> None:
    recent = panel.filter(pl.col("date") > pl.max("date") - timedelta(ICDN_DAYS))
    results = {ICDN: fit_icdn(recent).to_bytes(), ATTRIBUTION: attribute_shop(panel).to_bytes()}
    with agent.changing(SHOP) as (db, shop):
        row = {"shop": SHOP, "revision": shop.state.revision, "due_on": date.max}
        upsert(db, t.slow_fits, [row | {"model": name, "result": data} for name, data in results.items()])
