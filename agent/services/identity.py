"""Merging and splitting SKUs, by dated aliases that leave the stored orders as they are."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import date

from pydantic import TypeAdapter
from sqlalchemy import delete, insert, select

from agent.context import Agent
from agent.services import audit
from agent.store.database import Record
from agent.store.tables import aliases
from connectors.errors import InputError
from connectors.panel.aliases import Alias, Conflict

CONFLICTS = TypeAdapter(list[Conflict])


def merge(agent: Agent, shop_id: str, actor: str, old: str, into: str, since: date | None = None) -> None:
    """Count sales of the code `old` as `into`. Merging a code into itself says that it is fine as it is."""
    add_aliases(agent, shop_id, actor, [Alias(into, code=old, since=since)])


def split(
    agent: Agent,
    shop_id: str,
    actor: str,
    code: str,
    new_sku: str,
    product_name: str | None = None,
    variation_name: str | None = None,
    since: date | None = None,
    until: date | None = None,
) -> None:
    """Count the sales of `code` under these names, or between these days, as `new_sku`."""
    if (product_name, variation_name, since, until) == (None,) * 4:
        raise InputError("say which sales to split off: by product name, variation name or dates")
    add_aliases(agent, shop_id, actor, [Alias(new_sku, code, product_name, variation_name, since, until)])


def add_aliases(agent: Agent, shop_id: str, actor: str, new: Sequence[Alias]) -> None:
    """Also takes a conflict's `fix`."""
    for alias in new:
        if not alias.sku.strip() or (alias.code, alias.product_name, alias.variation_name) == (None,) * 3:
            raise InputError("an alias needs a SKU, and a code or name that it stands for")
        if alias.since and alias.until and alias.since > alias.until:
            raise InputError(f"the first day, {alias.since}, is after the last, {alias.until}")
    with agent.changing(shop_id) as (db, shop):
        for alias in new:
            db.execute(insert(aliases), {"shop": shop.id, **asdict(alias)})
        told = [(alias.sku, _describe(alias)) for alias in new]
        audit.record_skus(db, shop, actor, "alias added", told)
        shop.touch(db)


def remove_alias(agent: Agent, shop_id: str, actor: str, alias_id: int) -> None:
    with agent.changing(shop_id) as (db, shop):
        sku = db.scalar(delete(aliases).filter_by(shop=shop.id, id=alias_id).returning(aliases.c.sku))
        if sku is None:
            raise InputError(f"{shop_id} has no alias {alias_id}")
        audit.record_skus(db, shop, actor, "alias removed", [(sku, str(alias_id))])
        shop.touch(db)


def list_aliases(agent: Agent, shop_id: str) -> list[Record]:
    with agent.reading(shop_id) as (db, _):
        return list(db.execute(select(aliases).filter_by(shop=shop_id).order_by(aliases.c.id)))


def conflicts(agent: Agent, shop_id: str) -> list[Conflict]:
    """As of the last cycle. Their SKUs get no advice until a person rules on them."""
    return CONFLICTS.validate_python(agent.shop(shop_id).state.conflicts or [])


def _describe(alias: Alias) -> str:
    return ", ".join(f"{name} {value}" for name, value in asdict(alias).items() if value and name != "sku")
