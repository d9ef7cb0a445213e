"""Bringing a connected shop's orders, listings, promotions and traffic into the store."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from agent.context import Agent
from agent.cycle.listings import read_listings
from agent.services import offers, pauses, review
from agent.shop import Shop
from agent.store import series
from agent.store.database import jsonable
from agent.store.tables import PauseCause
from connectors.base import Connector
from connectors.errors import NotPermitted, PauseShop, TryLater

OVERLAP = timedelta(days=3)  # late figures for days already seen
FIRST_TRAFFIC = timedelta(days=90)  # each day costs a call


def sync(agent: Agent, shop_id: str) -> None:
    with agent.connected(shop_id) as connector:
        shop = agent.shop(shop_id)
        if connector is None:
            if shop.by_api:
                raise PauseShop(f"The shop's connection is gone: run `pricepilot connect {shop_id}`.")
            return
        rules = jsonable(connector.rules)
        with agent.changing(shop_id) as (db, shop):
            shop.save(db, rules=rules)
        off: dict[str, str] = {}
        with _if_permitted("listings", off):
            read_listings(agent, shop_id, connector)
        with _if_permitted("promotions", off):
            _promotions(agent, shop, connector)

    shop = agent.shop(shop_id)
    _orders(agent, shop, connector)
    # Traffic sharpens the model, but its absence is no reason to hold up the shop.
    with _if_permitted("traffic", off), suppress(TryLater):
        _traffic(agent, shop, connector)
    with agent.changing(shop_id) as (db, fresh):
        if not fresh.by_api:
            return  # it was disconnected meanwhile
        fresh.save(db, synced_at=shop.now, features_off=off | getattr(connector, "features_off", {}))
        pauses.lift(db, fresh, PauseCause.MARKETPLACE)
        review.recheck(db, fresh)


def _orders(agent: Agent, shop: Shop, connector: Connector) -> None:
    since = shop.midnight(shop.today - timedelta(shop.settings.history_days))
    batches = connector.orders(shop.state.cursor, since, shop.now)
    while True:
        agent.checkpoint()
        # Batch by batch, so that a long backfill keeps no rollback waiting.
        with agent.connected(shop.id):
            batch = next(batches, None)
        if batch is None:
            return
        with agent.changing(shop.id) as (db, _):
            series.append(db, shop.id, series.SYNCED_ORDERS, batch.lines)
            shop.save(db, cursor=batch.cursor)


def _promotions(agent: Agent, shop: Shop, connector: Connector) -> None:
    since = shop.state.synced_at or shop.now - timedelta(shop.settings.history_days)
    found = connector.promotions(min(since, shop.now) - OVERLAP)
    with agent.changing(shop.id) as (db, shop):
        offers.replace_synced(db, shop, found)


def _traffic(agent: Agent, shop: Shop, connector: Connector) -> None:
    first, yesterday = shop.today - FIRST_TRAFFIC, shop.today - timedelta(days=1)
    if through := shop.state.traffic_through:
        if through == yesterday:
            return
        first = max(first, min(through, yesterday) - OVERLAP)
    with agent.connected(shop.id):
        rows = connector.traffic(first, yesterday)
    with agent.changing(shop.id) as (db, _):
        series.append(db, shop.id, series.TRAFFIC, rows)
        shop.save(db, traffic_through=yesterday)


@contextmanager
def _if_permitted(feature: str, off: dict[str, str]) -> Iterator[None]:
    try:
        yield
    except NotPermitted as error:
        off[feature] = str(error)
