"""The real agent and store in front of a fake marketplace."""

import time
from contextlib import ExitStack
from dataclasses import astuple

from sqlalchemy import select

from agent.config import Config, DaemonSettings
from agent.context import Agent
from agent.credentials import connector_for
from agent.cycle.writing import shops_with_work
from agent.daemon import Daemon
from agent.services import experiments, imports, rollback, suggestions
from agent.services.connecting import Invitation
from agent.store import series, tables
from connectors.marketplaces.account import App
from tests.agent.world import ANA, SHOP, Inline, upload
from tests.connectors.marketplaces.fakes import give_consent, no_sleep, units_sold
from tests.connectors.marketplaces.fakes.server import APP_KEY, APP_SECRET, CALLBACK


class Rig(ExitStack):
    def __init__(self, folder, fake):
        super().__init__()
        self.fake, self.shop = fake, fake.shop
        self.config = Config(data_dir=folder, daemon=DaemonSettings(tick_seconds=0.3))
        self.agent = self.another_process()

    def another_process(self):
        agent = Agent(self.config, self.shop.clock, lambda agent, shop: self.connector(agent, shop.id))
        self.callback(agent.store.close)
        return agent

    def connector(self, agent=None, shop_id=SHOP, sleep=no_sleep):
        agent = agent or self.agent
        if connector := connector_for(agent, agent.shop(shop_id), sleep):
            self.callback(connector.close)
        return connector

    def connect(self, shop_id=SHOP):
        app = App(APP_KEY, APP_SECRET, self.fake.url)
        invitation = Invitation(self.agent, shop_id, self.fake.name, app, sleep=no_sleep)
        (account,) = invitation.accept(give_consent(invitation.url(CALLBACK)))
        invitation.complete(account, ANA)

    def rows(self, table, *conditions):
        with self.agent.store.read() as db:
            return db.execute(select(table).where(*conditions)).all()


class Journey:
    """A shop's life under the running daemon, checked against the marketplace's own state at every stop."""

    def __init__(self, rig, fault_rate):
        self.rig, self.agent, self.shop, self._fault_rate = rig, rig.agent, rig.shop, fault_rate
        self.daemon = Daemon(rig.agent, Inline())
        self._first = {variant.code: self._terms(variant) for variant in self.shop.variants.values()}
        self._bases = self._live()

    def connect_and_backfill(self):
        self.rig.connect()
        self.rig.fake.fault_rate = self._fault_rate
        imports.import_file(self.agent, SHOP, upload(self.shop.market.costs(), "costs.csv"), ANA)
        self.shop.clock.advance(hours=6)
        self.daemon.start()
        self.rig.callback(self.daemon.stop)
        self.wait()

    def approve(self, count):
        best = suggestions.queue(self.agent, suggestions.Filter(state="pending"), size=count).rows
        assert best
        assert not suggestions.approve(self.agent, [each.id for each in best], ANA).refused
        self._bases |= {each.sku: each.price for each in best}
        self.wait()
        return best

    def experiment(self, days):
        plan = experiments.draft(self.agent, SHOP, ANA, days=90, seed=5)
        experiments.approve(self.agent, SHOP, plan.id, ANA)
        self.wait()
        for _ in range(days):
            self.wait(days=1)
        return experiments.progress(self.agent, SHOP)[0]

    def roll_back(self):
        """Gives the SKUs that a promotion still locks, whose rollback waits."""
        restores = rollback.roll_back(self.agent, SHOP, ANA)
        self._bases = {sku: terms[0] for sku, terms in self._first.items()}
        self.wait()
        self.wait(days=1)
        now = {variant.code: self._terms(variant) for variant in self.shop.variants.values()}
        assert restores
        return {sku for sku, terms in self._first.items() if now[sku] != terms}

    def wait(self, **duration):
        """Until the daemon has nothing left that it could do. Then the orders and prices must be right."""
        self.shop.clock.advance(**duration)
        deadline = time.monotonic() + 1200
        while True:
            assert time.monotonic() < deadline
            time.sleep(0.3)
            if self.daemon.is_idle() and not shops_with_work(self.agent) and self.daemon.is_idle():
                failed = self.agent.shop(SHOP).state.cycle_error
                if not (failed or self._unsettled() - self._locked() or self._left_for_next_sync()):
                    break
                assert self._fault_rate, self.agent.shop(SHOP).state.cycle_error
                self.shop.clock.advance(minutes=self.agent.config.daemon.cycle_minutes)
        assert (error := self.agent.shop(SHOP).state.fit_error) is None, error
        assert not (wrong := self.wrong_orders()), f"Orders differ: {wrong}"
        assert not (wrong := self.wrong_prices()), f"Prices differ: {wrong}"

    def wrong_orders(self):
        with self.agent.reading(SHOP) as (db, shop):
            stored = units_sold(series.read(db, SHOP, series.SYNCED_ORDERS))
        expected = self.shop.units_sold(int(shop.state.synced_at.timestamp()))
        return {order for (order, _), _ in set(stored.items()) ^ set(expected.items())}

    def wrong_prices(self):
        """Those that are not the approved price, a nudge within its block, or locked and waiting."""
        nudges = tables.assignments
        running = self.rig.rows(nudges, nudges.c.live, nudges.c.ends_at > self.shop.clock())
        expected = self._bases | {nudge.sku: nudge.price for nudge in running}
        intended = {(write.sku, write.price) for write in self.rig.rows(tables.writes)}
        wrong = {sku for sku, price in self._live().items() if price != expected.get(sku, price)}
        never_intended = {sku for sku, _ in set(self.shop.price_writes) - intended}
        return wrong - (self._unsettled() & self._locked()) | never_intended

    def _left_for_next_sync(self):
        """A shifting row can take an order's last change past the end of the window being read."""
        synced = self.agent.shop(SHOP).state.synced_at.timestamp()
        changed = {str(order.id) for order in self.shop.orders.values() if order.updated > synced}
        return changed and changed & self.wrong_orders()

    def _live(self):
        return {variant.code: variant.regular_price(self.shop.now) for variant in self.shop.variants.values()}

    def _terms(self, variant):
        discount = variant.discount and astuple(variant.discount)
        return variant.regular_price(self.shop.now), variant.list_price, discount

    def _unsettled(self):
        return {
            write.sku for write in self.rig.rows(tables.writes, tables.writes.c.state.in_(tables.OPEN_WRITES))
        }

    def _locked(self):
        return {row.sku for row in self.rig.rows(tables.skus, tables.skus.c.locked)}
