"""A small simulated shop behind the real store and cycle, with a clock and faults that tests control."""

from concurrent.futures import Executor, Future
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import polars as pl
from sqlalchemy import select

from agent.config import Config
from agent.context import Agent
from agent.cycle.run import run_cycle
from agent.cycle.writing import write_due
from agent.services import audit, catalogue, experiments, imports, shops, status, suggestions
from connectors.files.table import Upload
from connectors.files.writing import table_bytes
from connectors.simulated import Scenario, SimulatedConnector, end_of_history, order_lines

SHOP, ANA, BO = "shop", "ana", "bo"
SCENARIO = Scenario(
    skus=12, days=70, volume=4, late_share=0, experiment_days=0, variation_share=0, campaigns=False,
    vouchers=False, bundles=False, flash_sales=False, ads=False, unrecorded=("impressions", "rank"),
)  # fmt: skip


class Clock:
    def __init__(self):
        self.now = end_of_history(SCENARIO) + timedelta(hours=6)

    def __call__(self):
        return self.now

    def skip(self, **span):
        self.now += timedelta(**span)


class Inline(Executor):
    def submit(self, fn, /, *args, **kwargs):
        future = Future()
        try:
            future.set_result(fn(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


class Market(SimulatedConnector):
    """`faults` take over one write each; `shown` overrides fields of listings."""

    def __init__(self, clock):
        super().__init__(SCENARIO, 3, clock)
        self.faults, self.sent, self.shown = [], [], {}

    def write_prices(self, prices):
        self.sent.append(dict(prices))
        return self.faults.pop(0)(prices) if self.faults else self.apply(prices)

    def apply(self, prices):
        return super().write_prices(prices)

    def listings(self, skus=None):
        return [replace(each, **self.shown.get(each.sku, {})) for each in super().listings(skus)]

    def prices(self):
        return {each.sku: each.price for each in self.listings()}


def upload(frame, name="file.csv"):
    return Upload(name, table_bytes(frame, ".csv"))


def plain_lines(market):
    market.listings()  # plays the days so far
    lines = order_lines(market.market)
    return lines.select("order_id", "sku", "quantity", "status", date="ordered_at", unit_price="price")


class World:
    def __init__(self, folder, by_api, **config):
        self.clock, self.by_api, self.config = Clock(), by_api, Config(data_dir=folder, **config)
        self.market = Market(self.clock)
        self.restart()

    def restart(self):
        self.agent = Agent(self.config, self.clock, lambda *_: self.market if self.by_api else None)

    def open_shop(self):
        shops.create_shop(self.agent, SHOP, ANA, seed=1, currency="THB")
        self.add(self.market.costs(), "costs.csv")
        if not self.by_api:
            self.add(plain_lines(self.market), "orders.csv")
        self.cycle()

    def add(self, frame, name="file.csv"):
        return imports.import_file(self.agent, SHOP, upload(pl.DataFrame(frame), name), ANA)

    def cycle(self):
        assert (error := run_cycle(self.agent, SHOP, Inline())) is None, error
        assert self.state.fit_error is None, self.state.fit_error

    def write(self):
        return write_due(self.agent, SHOP)

    def next_day(self, days=1):
        self.clock.skip(days=days)
        self.cycle()

    def queue(self, state="pending"):
        return suggestions.queue(self.agent, suggestions.Filter(state=state), size=1000).rows

    def approve_best(self):
        best = self.queue()[0]
        assert suggestions.approve(self.agent, [best.id], ANA).done == [best.id]
        return best

    def fate(self, suggestion):
        return suggestions.fetch(self.agent, [suggestion.id])[0]

    def start_experiment(self, days=30):
        plan = experiments.draft(self.agent, SHOP, ANA, days, seed=5)
        experiments.approve(self.agent, SHOP, plan.id, ANA)
        self.cycle()
        return plan

    def sku(self, sku):
        return catalogue.sku_rows(self.agent, SHOP, sku=sku)[0]

    def rows(self, table, **where):
        with self.agent.store.read() as db:
            return db.execute(select(table).filter_by(**where)).all()

    def audited(self, action):
        return [entry for entry in audit.entries(self.agent, limit=10_000) if entry.action == action]

    def set_by_person(self, sku, price):
        self.market.apply({sku: Decimal(price)})

    @property
    def state(self):
        return self.agent.shop(SHOP).state

    @property
    def status(self):
        return status.overview(self.agent, [SHOP])[0]

    @property
    def notices(self):
        return {notice.kind for notice in self.status.attention}
