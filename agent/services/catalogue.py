"""A shop's listed SKUs and their price changes, as stored."""

from collections.abc import Collection
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, func, select

from agent.context import Agent
from agent.services.suggestions import searchable
from agent.store.database import Record, among
from agent.store.tables import costs, skus, skus_with_costs, writes
from connectors.errors import InputError

NOTICE = timedelta(days=7)  # of a discount that lapses, or of consent that expires


def problems(now: datetime) -> dict[str, ColumnElement[bool]]:
    return {
        "no_cost": costs.c.cost.is_(None),
        "no_fee": costs.c.fee_rate.is_(None) & skus.c.fee_rate.is_(None),
        "doubtful_costs": skus.c.cost_doubt.is_not(None),
        "breaches": skus.c.breach.is_not(None),
        "lapsing_discounts": skus.c.discount_ends_at.between(now, now + NOTICE),
    }


def sku_rows(
    agent: Agent,
    shop_id: str,
    problem: str | None = None,
    sku: str | None = None,
    search: str = "",
    offset: int = 0,
    limit: int | None = None,
) -> list[Record]:
    """With their costs. `problem` is a key of `problems`, and `search` is in the code or the name."""
    own = costs.c["cost", "order_fee", "base_sku", "pack_size", "min_price", "max_price"]
    stated = costs.c.fee_rate.label("own_fee_rate"), costs.c.category.label("own_category")
    listed = skus.c.shop == shop_id, skus.c.listed
    query = select(skus, *own, *stated).select_from(skus_with_costs).where(*listed)
    with agent.reading(shop_id) as (db, shop):
        if problem is not None:
            query = query.where(problems(shop.now)[problem])
        if sku is not None:
            query = query.where(skus.c.sku == sku)
        if wanted := searchable(search):
            named = db.execute(select(*skus.c["sku", "name"]).where(*listed))
            found = [code for code, name in named if wanted in searchable(f"{code} {name or ''}")]
            query = query.where(among(db, skus.c.sku, found))
        return list(db.execute(query.order_by(skus.c.sku).offset(offset).limit(limit)))


def one(agent: Agent, shop_id: str, sku: str) -> Record:
    if rows := sku_rows(agent, shop_id, sku=sku):
        return rows[0]
    raise InputError(f"{shop_id} has no listed SKU {sku!r}")


def labels(agent: Agent, shop_id: str, only: Collection[str] | None = None) -> dict[str, Record]:
    """The name and base price of every listed SKU, or of `only` these, listed or not."""
    query = select(*skus.c["sku", "name", "base_price"]).filter_by(shop=shop_id).order_by(skus.c.sku)
    with agent.store.read() as db:
        chosen = skus.c.listed if only is None else among(db, skus.c.sku, only)
        return {row.sku: row for row in db.execute(query.where(chosen))}


def names(agent: Agent, shop_id: str, only: Collection[str]) -> dict[str, str | None]:
    return {sku: row.name for sku, row in labels(agent, shop_id, only).items()}


def categories(agent: Agent, shop_id: str) -> list[str]:
    category = func.coalesce(costs.c.category, skus.c.category)
    query = select(category).distinct().select_from(skus_with_costs)
    with agent.store.read() as db:
        return sorted(filter(None, db.scalars(query.where(skus.c.shop == shop_id, skus.c.listed))))


def recent_writes(
    agent: Agent, shop_id: str, sku: str | None = None, since: datetime | None = None, limit: int | None = 100
) -> list[Record]:
    newest_first = writes.c.created_at.desc(), writes.c.id.desc()
    query = select(writes).filter_by(shop=shop_id).order_by(*newest_first).limit(limit)
    if since is not None:
        query = query.where(writes.c.created_at >= since)
    with agent.reading(shop_id) as (db, _):
        return list(db.execute(query if sku is None else query.filter_by(sku=sku)))
