"""Writing prices by API: read, guard, record the intent, write an absolute price, read back, record.

After a timeout or a crash the intent is still marked sent, and the next read settles it.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError
from datetime import timedelta
from decimal import Decimal

import structlog
from sqlalchemy import ColumnElement, Connection, and_, select, union, update

from agent.context import Agent
from agent.cycle.failures import describe
from agent.cycle.listings import read_listings
from agent.services import clearance, intents
from agent.services.clearance import RETRY, SHORTLY
from agent.services.items import load_items
from agent.shop import Shop
from agent.store.database import Record, among
from agent.store.tables import OPEN_WRITES, RESTORES, Purpose, WriteState, shops, writes
from connectors.base import Connector
from connectors.records import WriteOutcome, WriteResult

ROUNDS = 3
MAX_ATTEMPTS = 5
SKUS_AT_ONCE = 50  # few enough to be sent within one term of the lease
AT_ONCE = timedelta(0)
NO_ANSWER = WriteResult("", WriteOutcome.UNKNOWN, "The write was cut off, and the price is not live.")

log = structlog.get_logger()


def shops_with_work(agent: Agent) -> set[str]:
    now = agent.clock()
    waiting = select(writes.c.shop).join(shops).where(writes.c.state.in_(OPEN_WRITES))
    due = waiting.where(writes.c.due_at <= now, shops.c.synced_at.is_not(None))
    with agent.store.read() as db:
        return set(db.scalars(union(due, clearance.nudges_over(now))))


def write_due(agent: Agent, shop_id: str) -> str | None:
    """Send what is due. Gives the marketplace's failure, if any; whatever is left is tried again shortly."""
    with agent.changing(shop_id) as (db, shop):
        clearance.queue_due(db, shop)
        if not shop.by_api or not intents.open_writes(db, shop, _is_due(shop)):
            return None
    error = None
    try:
        with agent.connected(shop_id) as connector:
            for _ in range(ROUNDS):
                if connector is None or not _round(agent, shop_id, connector):
                    break
    except CancelledError:
        raise
    except Exception as failure:
        error = describe(agent, shop_id, "write", failure)
    with agent.changing(shop_id) as (db, shop):
        shop.save(db, write_error=error)
        if error:
            db.execute(
                update(writes).filter_by(shop=shop_id).where(_is_due(shop)).values(due_at=shop.now + SHORTLY)
            )
    return error


def _is_due(shop: Shop) -> ColumnElement[bool]:
    # A time far ahead means that the clock has since been set back.
    in_wait = writes.c.due_at.between(shop.now + timedelta(microseconds=1), shop.now + RETRY)
    return and_(writes.c.state.in_(OPEN_WRITES), ~in_wait)


def _round(agent: Agent, shop_id: str, connector: Connector) -> bool:
    with agent.changing(shop_id) as (db, shop):
        clearance.queue_due(db, shop)
        if not (due := sorted({write.sku for write in intents.open_writes(db, shop, _is_due(shop))})):
            return False
        products = {item.sku: item.product for item in load_items(db, shop, due)}
    read_listings(agent, shop_id, connector, {*due, *products})

    with agent.changing(shop_id) as (db, shop):
        lost = intents.open_writes(db, shop, _is_due(shop), writes.c.state == WriteState.SENT)
        _settle(db, shop, lost, {})
        cleared = clearance.clear(db, shop, due)
    if not cleared:
        return True
    results = []
    for batch in _batches(cleared, products):
        # A marketplace checks no token, so make sure of the lease just before each call.
        if agent.lease:
            agent.lease.renew()
        results += connector.write_prices(batch)

    read_listings(agent, shop_id, connector, [write.sku for write in cleared])
    with agent.changing(shop_id) as (db, shop):
        not_live = intents.open_writes(db, shop, among(db, writes.c.id, [write.id for write in cleared]))
        _settle(db, shop, not_live, {result.sku: result for result in results})
    log.info("prices written", shop=shop_id, sent=len(cleared), not_live=len(not_live))
    return True


def _batches(cleared: list[Record], products: Mapping[str, str | None]) -> Iterator[dict[str, Decimal]]:
    """Variations of one listing stay together, since a marketplace checks the ratio between them."""
    listings: dict[str, dict[str, Decimal]] = defaultdict(dict)
    for write in cleared:
        listings[products.get(write.sku) or write.sku][write.sku] = write.price
    batch: dict[str, Decimal] = {}
    for prices in listings.values():
        if len(batch) >= SKUS_AT_ONCE:
            yield batch
            batch = {}
        batch |= prices
    yield batch


def _settle(db: Connection, shop: Shop, not_live: list[Record], results: Mapping[str, WriteResult]) -> None:
    """Decide what becomes of sent writes that a fresh read does not show. A nudge's end is never given up."""
    for write in not_live:
        result = results.get(write.sku, NO_ANSWER)
        why = [(write, result.detail or f"The marketplace answered: {result.outcome}.")]
        locked, spent = result.outcome is WriteOutcome.LOCKED, write.attempts >= MAX_ATTEMPTS
        refused = result.outcome is WriteOutcome.REFUSED or (locked and write.purpose == Purpose.NUDGE)
        if result.outcome is WriteOutcome.ACCEPTED:
            intents.postpone(db, shop, WriteState.SENT, SHORTLY, [(write, "Accepted, but not showing yet.")])
        elif (refused and write.purpose != Purpose.NUDGE_END) or (spent and write.purpose not in RESTORES):
            intents.close(db, shop, WriteState.FAILED, why)
        else:
            wait = RETRY if refused or locked or spent else AT_ONCE
            intents.postpone(db, shop, WriteState.PENDING, wait, why)
