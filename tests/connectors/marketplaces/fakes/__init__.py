"""Fake marketplaces on loopback, and connectors that have been through their consent."""

from contextlib import closing, contextmanager
from urllib.parse import parse_qsl, urlsplit

import httpx
import polars as pl

from connectors.marketplaces.account import App
from connectors.marketplaces.api import Consent
from connectors.marketplaces.connector import ApiConnector
from connectors.marketplaces.registry import MARKETPLACES
from connectors.marketplaces.session import ShopFacts
from connectors.panel.lines import merge_lines
from connectors.records import Status
from tests.connectors.marketplaces.fakes.lazada.gateway import FakeLazada
from tests.connectors.marketplaces.fakes.server import APP_KEY, APP_SECRET, CALLBACK
from tests.connectors.marketplaces.fakes.shop import ZONE
from tests.connectors.marketplaces.fakes.shopee.gateway import FakeShopee
from tests.connectors.marketplaces.fakes.tiktok.gateway import FakeTikTok

FAKES = {fake.name: fake for fake in (FakeShopee, FakeLazada, FakeTikTok)}
BUYER_SECRET = b"buyer secret"


def no_sleep(seconds):
    pass


class MemoryStore:
    def __init__(self, account):
        self.account = account

    def load(self):
        return self.account, False

    def lock(self):
        return self.account

    def unlock(self, account):
        self.account = account or self.account


def give_consent(url):
    """Plays the seller's browser, and returns the address that it is sent on to without going there."""
    assert urlsplit(url).hostname == "127.0.0.1"
    return httpx.get(url, trust_env=False, verify=False).headers["location"]


def consented_account(fake):
    app = App(APP_KEY, APP_SECRET, fake.url)
    api = MARKETPLACES[fake.name].api(fake.shop.clock, no_sleep)
    with closing(api.transport):
        landed = give_consent(api.consent_url(app, Consent("state", "THB", CALLBACK)))
        return api.accounts(app, dict(parse_qsl(urlsplit(landed).query)))[-1]


def connector_of(name, account, clock, sleep=no_sleep):
    facts = ShopFacts("mugs", "THB", ZONE, BUYER_SECRET)
    return ApiConnector(MARKETPLACES[name], MemoryStore(account), facts, clock, sleep)


@contextmanager
def serving(name, shop, seed=0):
    """A running fake, and a connector to it."""
    with (
        FAKES[name](shop, seed) as fake,
        closing(connector_of(name, consented_account(fake), shop.clock)) as connector,
    ):
        fake.calls.clear()
        yield fake, connector


class Copy:
    """Orders as a store keeps them: merged line by line, with the cursor of the last batch."""

    def __init__(self, connector, since, clock):
        self.connector, self.since, self.clock = connector, since, clock
        self.cursor, self.frames = None, []

    def sync(self, batches=None):
        for count, batch in enumerate(self.connector.orders(self.cursor, self.since, self.clock()), 1):
            self.cursor = batch.cursor
            self.frames.append(batch.lines)
            if count == batches:
                break
        return self

    @property
    def lines(self):
        return merge_lines(*self.frames)

    def units_sold(self):
        return units_sold(self.lines)


def units_sold(lines):
    """As `Shop.units_sold`."""
    kept = (pl.col("quantity") * (pl.col("status") != Status.CANCELLED.value)).sum()
    totals = lines.group_by("order_id", "sku").agg(kept, pl.col("returned_quantity").sum())
    return {(order, sku): (units, returned) for order, sku, units, returned in totals.iter_rows()}
