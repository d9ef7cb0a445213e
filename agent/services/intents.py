"""The record of every price that the agent means to write, from before it is sent until it is settled.

pending -> sent -> live, or else blocked, failed or void. The API writer and the file export share it.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal

from sqlalchemy import ColumnElement, Connection, insert, or_, select, update

from agent.services import audit
from agent.shop import Shop
from agent.store.database import Record, among, update_each
from agent.store.tables import OPEN_WRITES, Purpose, WriteState, assignments, skus, writes
from policies.economics import plain


def add(
    db: Connection,
    shop: Shop,
    purpose: Purpose,
    prices: Mapping[str, Decimal],
    actor: str,
    expires_at: datetime | None = None,
    suggestion_ids: Mapping[str, int] | None = None,
) -> dict[str, int]:
    """Queue writes, and give their ids by SKU."""
    if not prices:
        return {}
    shared = {"shop": shop.id, "purpose": purpose, "state": WriteState.PENDING, "actor": actor}
    times = {"created_at": shop.now, "due_at": shop.now, "expires_at": expires_at}
    rows = [
        {**shared, **times, "sku": sku, "price": price, "suggestion_id": (suggestion_ids or {}).get(sku)}
        for sku, price in prices.items()
    ]
    return dict(db.execute(insert(writes).returning(writes.c.sku, writes.c.id), rows).all())


def open_writes(db: Connection, shop: Shop, *conditions: ColumnElement[bool]) -> list[Record]:
    query = select(writes).where(writes.c.state.in_(OPEN_WRITES), writes.c.shop == shop.id, *conditions)
    return list(db.execute(query.order_by(writes.c.id)))


def withdraw(db: Connection, shop: Shop, why: str, *conditions: ColumnElement[bool]) -> None:
    """Void the matching writes that are still waiting to be sent."""
    unsent = open_writes(db, shop, writes.c.state == WriteState.PENDING, *conditions)
    close(db, shop, WriteState.VOID, [(write, why) for write in unsent])


def close(db: Connection, shop: Shop, state: WriteState, reasons: Sequence[tuple[Record, str]]) -> None:
    rows = [{"id": write.id, "state": state, "settled_at": shop.now, "detail": why} for write, why in reasons]
    update_each(db, writes, rows)
    told = [(write.sku, f"{write.purpose} {plain(write.price)}: {why}") for write, why in reasons]
    audit.record_skus(db, shop, audit.AGENT, f"write {state}", told)


def postpone(
    db: Connection, shop: Shop, state: WriteState, wait: timedelta, reasons: Iterable[tuple[Record, str]]
) -> None:
    rows = [{"id": w.id, "state": state, "due_at": shop.now + wait, "detail": why} for w, why in reasons]
    update_each(db, writes, rows)


def mark_live(db: Connection, shop: Shop, landed: Sequence[Record], actor: str = audit.AGENT) -> None:
    """These writes, one for each SKU, are what buyers see now."""
    if not landed:
        return
    state = {"state": WriteState.LIVE, "settled_at": shop.now, "detail": None}
    update_each(db, writes, [{"id": write.id, **state} for write in landed])
    stamp = {"shop": shop.id, "priced_at": shop.now, "written_on": shop.today}
    update_each(db, skus, [{**stamp, "sku": write.sku, "price": write.price} for write in landed])
    rebased = [write for write in landed if write.purpose != Purpose.NUDGE]
    update_each(db, skus, [{"shop": shop.id, "sku": w.sku, "base_price": w.price} for w in rebased])

    # A file may have been uploaded any time since its export: only earlier days surely had the old price.
    ended_on = {write.id: shop.price_day(write.sent_at) for write in landed}
    for day in set(ended_on.values()):
        end_nudges(db, shop, [write.sku for write in landed if ended_on[write.id] == day], day)
    treated = update(assignments).where(among(db, assignments.c.write_id, [write.id for write in landed]))
    db.execute(treated.values(first_day=shop.price_day(), live=True))

    replaced = or_(writes.c.purpose == Purpose.NUDGE_END, writes.c.state == WriteState.SENT)
    earlier = {write.sku: write.id for write in landed}
    stale = open_writes(db, shop, among(db, writes.c.sku, earlier), replaced)
    stale = [write for write in stale if write.id < earlier[write.sku] or write.state == WriteState.PENDING]
    close(db, shop, WriteState.VOID, [(write, "Another price took its place.") for write in stale])
    told = [(w.sku, f"{w.purpose}: {plain(w.previous_price)} to {plain(w.price)}") for w in landed]
    audit.record_skus(db, shop, actor, "price live", told)


def cut_nudges_short(db: Connection, shop: Shop, of: Iterable[str]) -> None:
    """Make their end due now."""
    nudged = update(assignments).filter_by(shop=shop.id, live=True).where(among(db, assignments.c.sku, of))
    db.execute(nudged.values(ends_at=shop.now))


def end_nudges(db: Connection, shop: Shop, of: Iterable[str], day: date) -> None:
    ended = update(assignments).filter_by(shop=shop.id, live=True).where(among(db, assignments.c.sku, of))
    db.execute(ended.values(live=False, until_day=day))
