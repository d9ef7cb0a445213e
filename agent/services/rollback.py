"""Restoring prices in bulk."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from sqlalchemy import Connection, select, true

from agent.context import Agent
from agent.services import audit, intents, pauses
from agent.shop import Shop
from agent.store.database import among
from agent.store.tables import PauseCause, Purpose, WriteState, skus, writes


@dataclass(frozen=True)
class Restore:
    sku: str
    live_price: Decimal
    price: Decimal


def preview(
    agent: Agent, shop_id: str, only: Sequence[str] = (), since: datetime | None = None
) -> list[Restore]:
    with agent.reading(shop_id) as (db, shop):
        return _restores(db, shop, only, since)


def roll_back(
    agent: Agent, shop_id: str, actor: str, only: Sequence[str] = (), since: datetime | None = None
) -> list[Restore]:
    """Queue the prices that stood at `since`, or else the last that a person set, and pause them.

    The pause keeps the agent from making the same changes again. A later price of a person's is never undone.
    """
    with agent.changing(shop_id) as (db, shop):
        restores = _restores(db, shop, only, since)
        pauses.impose(db, shop, PauseCause.PERSON, f"Rolled back by {actor}.", actor, only)
        intents.withdraw(
            db, shop, "The shop was rolled back.", among(db, writes.c.sku, only) if only else true()
        )
        intents.add(db, shop, Purpose.ROLLBACK, {each.sku: each.price for each in restores}, actor)
        # Should the guard refuse a rollback, the nudge on that SKU still ends.
        intents.cut_nudges_short(db, shop, [each.sku for each in restores])
        scope = f"to {since:%Y-%m-%d %H:%M %Z}" if since else "to the prices that a person last set"
        audit.record(db, shop, actor, "rollback", f"{len(restores):,} SKUs {scope}")
    return restores


def _restores(db: Connection, shop: Shop, only: Sequence[str], since: datetime | None) -> list[Restore]:
    pauses.require_skus(db, shop, only)
    query = select(skus).filter_by(shop=shop.id, listed=True).order_by(skus.c.sku)
    rows = {row.sku: row for row in db.execute(query.where(among(db, skus.c.sku, only)) if only else query)}
    targets = {sku: row.base_price if since else row.anchor for sku, row in rows.items()}
    if since:
        made = (
            select(writes).filter_by(shop=shop.id, state=WriteState.LIVE).where(writes.c.settled_at >= since)
        )
        for write in db.execute(made.order_by(writes.c.id.desc())):
            row = rows.get(write.sku)
            if row and not (row.person_at and row.person_at >= write.settled_at):
                targets[write.sku] = write.previous_base
    # A write that has left but isn't confirmed may be live.
    unsure = {write.sku for write in intents.open_writes(db, shop, writes.c.attempts > 0)}
    return [
        Restore(sku, rows[sku].price, price)
        for sku, price in targets.items()
        if price != rows[sku].price or sku in unsure
    ]
