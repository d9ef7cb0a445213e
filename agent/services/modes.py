"""Advisory or closed loop, for a shop or some of its categories."""

from sqlalchemy import Connection

from agent.context import Agent
from agent.services import audit, estimates, intents, pauses
from agent.services.items import load_items
from agent.shop import Shop
from agent.store.tables import Purpose, writes
from connectors.errors import InputError
from policies.gate import Gate, closed_loop_gate
from policies.monitoring import Scorecard


def gate(agent: Agent, shop_id: str) -> Gate:
    with agent.reading(shop_id) as (db, shop):
        return _gate(db, shop)


def close_loop(agent: Agent, shop_id: str, actor: str, category: str | None = None) -> None:
    """Let prices change without approval. The evidence is the whole shop's, also for one category."""
    with agent.changing(shop_id) as (db, shop):
        if not (checked := _gate(db, shop)).open:
            missing = " ".join(dict.fromkeys(check.detail for check in checked.checks if not check.passed))
            wait = f" Expect to wait about {checked.wait_days} days." if checked.wait_days else ""
            raise InputError(f"{shop_id} is not ready for closed loop. {missing}{wait}")
        if stale := pauses.staleness(shop):
            raise InputError(f"{shop_id} is not ready for closed loop. {stale}")
        if category is None:
            shop.save(db, closed_loop=True, loop_categories=[])
        elif category in {item.category for item in load_items(db, shop)}:
            shop.save(db, loop_categories=sorted({*shop.state.loop_categories, category}))
        else:
            raise InputError(f"{shop_id} has no category {category!r}")
        shop.save(db, cycled_revision=None, drifted_at=None)
        audit.record(db, shop, actor, "closed loop on", category or "the whole shop")


def make_advisory(agent: Agent, shop_id: str, actor: str, category: str | None = None) -> None:
    with agent.changing(shop_id) as (db, shop):
        if category is None:
            return_to_advisory(db, shop, actor, "the whole shop")
            return
        categories = {item.category for item in load_items(db, shop) if item.category}
        if category not in categories | set(shop.state.loop_categories):
            raise InputError(f"{shop_id} has no category {category!r}")
        looped = categories if shop.state.closed_loop else set(shop.state.loop_categories)
        return_to_advisory(db, shop, actor, category)
        shop.save(db, loop_categories=sorted(looped - {category}))


def return_to_advisory(db: Connection, shop: Shop, actor: str, why: str) -> None:
    shop.save(db, closed_loop=False, loop_categories=[], cycled_revision=None)
    unapproved = (writes.c.purpose == Purpose.PRICE, writes.c.actor == audit.AGENT)
    intents.withdraw(db, shop, "The shop went back to advisory.", *unapproved)
    audit.record(db, shop, actor, "closed loop off", why)


def _gate(db: Connection, shop: Shop) -> Gate:
    fit = estimates.latest(db, shop)
    return closed_loop_gate(fit.scorecard if fit else Scorecard())
