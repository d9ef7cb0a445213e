"""Who did what, and when."""

from collections.abc import Collection, Iterable
from datetime import datetime

from sqlalchemy import Connection, insert, select, true

from agent.context import Agent
from agent.shop import Shop
from agent.store.database import Record
from agent.store.tables import audit

AGENT = "pricepilot"


def record(db: Connection, shop: Shop, actor: str, action: str, detail: str = "") -> None:
    record_skus(db, shop, actor, action, [(None, detail)])


def record_skus(
    db: Connection, shop: Shop, actor: str, action: str, details: Iterable[tuple[str | None, str]]
) -> None:
    shared = {"at": shop.now, "actor": actor, "action": action, "shop": shop.id}
    if rows := [{**shared, "sku": sku, "detail": detail} for sku, detail in details]:
        db.execute(insert(audit), rows)


def record_global(db: Connection, at: datetime, actor: str, action: str, detail: str = "") -> None:
    db.execute(insert(audit), {"at": at, "actor": actor, "action": action, "detail": detail})


def entries(
    agent: Agent,
    shops: Collection[str] | None = None,
    sku: str | None = None,
    before: int | None = None,
    limit: int = 100,
) -> list[Record]:
    """Newest first. Pass the last id seen as `before` for the next page."""
    query = select(audit).order_by(audit.c.id.desc()).limit(limit)
    if sku is not None:
        query = query.filter_by(sku=sku)
    if before is not None:
        query = query.where(audit.c.id < before)
    # Other entries with no shop tell of accounts, and so of other people's shops.
    of_every_shop = audit.c.shop.is_(None) & audit.c.action.in_(("paused", "resumed"))
    # Asked for apart, since with OR the database sorts all of a shop's entries.
    scopes = [true()] if shops is None else [audit.c.shop.in_(shops), of_every_shop]
    with agent.store.read() as db:
        rows = [row for scope in scopes for row in db.execute(query.where(scope))]
    return sorted(rows, key=lambda row: row.id, reverse=True)[:limit]
