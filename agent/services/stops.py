"""Pauses as one operator sees and sets them, who may have only some of the shops."""

from collections.abc import Collection

from sqlalchemy import select

from agent.context import Agent
from agent.services import pauses
from agent.store import tables
from agent.store.database import Record


def standing_pauses(agent: Agent, shops: Collection[str] | None, of_skus: bool = False) -> list[Record]:
    """Those on whole shops, or on single SKUs. The pause on everything has an empty `shop`."""
    c = tables.pauses.c
    query = select(tables.pauses).where(c.sku != pauses.EVERY if of_skus else c.sku == pauses.EVERY)
    if shops is not None:
        query = query.where(c.shop.in_([pauses.EVERY, *shops]))
    with agent.store.read() as db:
        return list(db.execute(query.order_by(c.shop, c.sku)))


def pause_all(agent: Agent, actor: str, shops: Collection[str] | None, reason: str = "") -> None:
    for shop_id in [None] if shops is None else shops:
        pauses.pause(agent, actor, shop_id, reason=reason)


def resume_all(agent: Agent, actor: str, shops: Collection[str] | None) -> list[str]:
    """Undoes `pause_all`. Gives the reasons for which writes are still stopped."""
    scopes = [None] if shops is None else shops
    left = [pauses.resume(agent, actor, shop_id, of_causes=[tables.PauseCause.PERSON]) for shop_id in scopes]
    return list(dict.fromkeys(why for reasons in left for why in reasons))
