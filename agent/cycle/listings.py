"""Reading live prices and stock from a marketplace, into each SKU's state and the day's snapshot."""

from collections.abc import Collection, Sequence

import polars as pl
from sqlalchemy import Connection, update

from agent.context import Agent
from agent.services import prices, shops
from agent.shop import Shop
from agent.store import series
from agent.store.database import among, update_each
from agent.store.tables import skus
from connectors.base import Connector
from connectors.errors import PauseShop
from connectors.records import MONEY, Listing

SNAPSHOT = pl.Schema([("sku", str), ("price", MONEY), ("stock", int), ("product", str), ("category", str)])


def read_listings(
    agent: Agent, shop_id: str, connector: Connector, only: Collection[str] | None = None
) -> None:
    """Call it while holding `agent.connected`, so that no write falls between the read and its record."""
    listings = [listing for listing in connector.listings(only) if listing.price > 0]
    with agent.changing(shop_id) as (db, shop):
        if listings:
            _check_currency(db, shop, listings[0].currency)
            shop = agent.load(db, shop_id)
        prices.register_locked(db, shop, {each.sku: each.price for each in listings if each.locked})
        prices.observe(db, shop, {each.sku: each.price for each in listings if not each.locked})
        asked = update(skus).filter_by(shop=shop_id).values(listed=False)
        db.execute(asked if only is None else asked.where(among(db, skus.c.sku, only)))
        update_each(db, skus, [_state(shop, listing) for listing in listings])
        _snapshot(db, shop, listings, whole=only is None)


def _check_currency(db: Connection, shop: Shop, currency: str) -> None:
    if shop.currency not in (None, currency):
        raise PauseShop(f"The marketplace prices in {currency}, but this shop's currency is {shop.currency}.")
    shops.learn_settings(db, shop, currency=currency)


def _state(shop: Shop, listing: Listing) -> dict[str, object]:
    copied = ("sku", "product", "category", "list_price", "stock", "locked", "discount_ends_at")
    name = " / ".join(filter(None, (listing.name, listing.variation_name)))
    return {"shop": shop.id, "listed": True, "name": name, **{key: getattr(listing, key) for key in copied}}


def _snapshot(db: Connection, shop: Shop, listings: Sequence[Listing], whole: bool) -> None:
    """A day's snapshot is the shop as it stood at noon, or else when it was first seen that day."""
    stored = series.read(db, shop.id, series.SNAPSHOTS, shop.today)
    if stored is None and not whole:
        return
    if stored is not None and stored["date"].gt(shop.today).any():
        return  # the clock has gone back, and today's price is no record of that day
    rows = pl.DataFrame({name: [getattr(each, name) for each in listings] for name in SNAPSHOT}, SNAPSHOT)
    rows = rows.with_columns(date=shop.today)
    if stored is not None:
        same = rows.columns if shop.price_day() == shop.today else ["date", "sku"]
        rows = rows.join(stored, on=same, how="anti", nulls_equal=True)
    series.append(db, shop.id, series.SNAPSHOTS, rows)
