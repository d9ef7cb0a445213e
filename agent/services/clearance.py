"""The guard, applied at the moment of writing. No price leaves by API or by file except through `clear`."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from sqlalchemy import Connection, Select, exists, select

from agent.services import audit, intents, pauses, review
from agent.shop import Shop
from agent.store.database import Record, among, mapping, update_each
from agent.store.tables import (
    OPEN_WRITES,
    RESTORES,
    PauseCause,
    Purpose,
    WriteState,
    assignments,
    skus,
    writes,
)
from policies.guard import Breach, Write, WriteKind, check_writes
from policies.limits import Item, Limit

SHORTLY, RETRY = timedelta(minutes=1), timedelta(minutes=5)
PASSING = (Limit.PAUSE, Limit.LOCK, Limit.CHANGES)
KINDS = {Purpose.PRICE: WriteKind.PRICE, Purpose.NUDGE: WriteKind.NUDGE}


def queue_due(db: Connection, shop: Shop) -> None:
    """Drop writes that have waited too long, and queue the end of every nudge whose block is over."""
    expired = intents.open_writes(db, shop, writes.c.expires_at <= shop.now)
    # What went to an API is settled by reading it back, never by the clock.
    expired = [write for write in expired if write.state == WriteState.PENDING or not shop.by_api]
    intents.close(db, shop, WriteState.VOID, [(write, "It was not made in time.") for write in expired])

    over = nudges_over(shop.now).where(assignments.c.shop == shop.id).with_only_columns(assignments.c.sku)
    bases = select(skus.c.sku, skus.c.base_price).filter_by(shop=shop.id).where(skus.c.sku.in_(over))
    intents.add(db, shop, Purpose.NUDGE_END, mapping(db, bases), audit.AGENT)


def nudges_over(now: datetime) -> Select[Any]:
    """The shop of each nudge that should have ended, with nothing on its way to end it."""
    ending = exists().where(
        writes.c.shop == assignments.c.shop,
        writes.c.sku == assignments.c.sku,
        writes.c.state.in_(OPEN_WRITES),
        writes.c.purpose.in_(RESTORES) | (writes.c.state == WriteState.SENT),
    )
    return select(assignments.c.shop).filter_by(live=True).where(assignments.c.ends_at <= now, ~ending)


def clear(db: Connection, shop: Shop, among_skus: Sequence[str]) -> list[Record]:
    """Guard these SKUs' open writes against the shop as it stands, and mark those that pass as sent.

    Commit before any of them leaves, so that a crash can always be reconciled.
    """
    items = {item.sku: item for item in review.recheck(db, shop, among_skus)}
    waiting = intents.open_writes(db, shop, among(db, writes.c.sku, among_skus))
    in_flight = {write.sku for write in waiting if shop.by_api and write.state == WriteState.SENT}
    passed, refused = _judge(db, shop, [write for write in waiting if write.sku not in in_flight], items)
    _turn_back(db, shop, refused, items)
    judged = {write.id for write in passed} | {write.id for write, _ in refused}
    _set_aside(db, shop, [write for write in waiting if write.id not in judged], passed)

    sent = [
        {
            "id": write.id,
            "state": WriteState.SENT,
            "attempts": write.attempts + 1,
            "sent_at": write.sent_at or shop.now,
            "previous_price": items[write.sku].live,
            "previous_base": items[write.sku].price,
            "detail": None,
        }
        for write in passed
    ]
    update_each(db, writes, sent)
    cleared = intents.open_writes(db, shop, among(db, writes.c.id, [write.id for write in passed]))
    # Only a read of the marketplace proves that a price is there already.
    there = {write.id for write in cleared if shop.by_api and write.price == write.previous_price}
    intents.mark_live(db, shop, [write for write in cleared if write.id in there])
    return [write for write in cleared if write.id not in there]


def _set_aside(db: Connection, shop: Shop, unjudged: list[Record], passed: list[Record]) -> None:
    """One write for a SKU goes at a time. Older ones are overtaken by it, and the rest wait their turn."""
    going = {write.sku: write.id for write in passed}
    overtaken = [(w, "Another price took its place.") for w in unjudged if w.id < going.get(w.sku, 0)]
    intents.close(db, shop, WriteState.VOID, overtaken)
    behind = [w for w in unjudged if w.id > going.get(w.sku, 0) and w.state == WriteState.PENDING]
    intents.postpone(
        db, shop, WriteState.PENDING, SHORTLY, [(w, "Another write goes first.") for w in behind]
    )


def _judge(
    db: Connection, shop: Shop, waiting: list[Record], items: dict[str, Item]
) -> tuple[list[Record], list[tuple[Record, Breach]]]:
    """A SKU's newest change goes first; if that can't be made, its restore still is."""
    changes = {write.sku: write for write in waiting if write.purpose not in RESTORES}
    restores = {write.sku: write for write in waiting if write.purpose in RESTORES}
    changes = {sku: write for sku, write in changes.items() if not _rolled_back(write, restores.get(sku))}

    def proposed(chosen: dict[str, Record]) -> list[Write]:
        return [
            Write(sku, write.price, KINDS.get(write.purpose, WriteKind.RESTORE), _live(items, write))
            for sku, write in chosen.items()
        ]

    stops = pauses.shop_pauses(db, shop)
    # By file, a person carries each approved price to the shop, and is told of stale data or a spike.
    halted = {
        sku: Breach(Limit.PAUSE, reason)
        for sku, write in changes.items()
        for cause, reason in stops.items()
        if shop.by_api or write.actor == audit.AGENT or cause == PauseCause.PERSON
    }
    allowed = {sku: write for sku, write in changes.items() if sku not in halted}
    breaches = halted | check_writes(proposed(allowed), list(items.values()), shop.limits)
    passed = {sku: write for sku, write in changes.items() if sku not in breaches}
    refused = [(changes[sku], breach) for sku, breach in breaches.items()]

    restores = {sku: write for sku, write in restores.items() if sku not in passed}
    going = {sku: write.price for sku, write in passed.items()}
    after = [
        replace(_on_trusted_cost(item), live_price=going.get(sku, item.live)) for sku, item in items.items()
    ]
    # A price that the seller once set may go back even if it keeps to none of the agent's steps.
    any_step = replace(shop.limits, price_step=Decimal("0.0001"), endings=())
    breaches = check_writes(proposed(restores), after, any_step)
    passed |= {sku: write for sku, write in restores.items() if sku not in breaches}
    return list(passed.values()), refused + [(restores[sku], breach) for sku, breach in breaches.items()]


def _on_trusted_cost(item: Item) -> Item:
    """A mistyped cost must not be able to bar the way back."""
    if item.costs is None or item.cost_doubt is None:
        return item
    trusted = None if item.confirmed_cost is None else replace(item.costs, unit_cost=item.confirmed_cost)
    return replace(item, costs=trusted)


def _rolled_back(change: Record, restore: Record | None) -> bool:
    return restore is not None and restore.purpose == Purpose.ROLLBACK and restore.id > change.id


def _live(items: dict[str, Item], write: Record) -> Decimal:
    price: Decimal = items[write.sku].live if write.sku in items else write.price
    return price


def _turn_back(
    db: Connection, shop: Shop, refused: list[tuple[Record, Breach]], items: dict[str, Item]
) -> None:
    """A refusal that will pass makes a write wait; any other ends it."""
    final = []
    for write, breach in refused:
        delisted_nudge = write.purpose == Purpose.NUDGE_END and write.sku not in items
        if delisted_nudge or (breach.limit in PASSING and write.purpose != Purpose.NUDGE):
            intents.postpone(db, shop, write.state, RETRY, [(write, breach.detail)])
        else:
            final.append((write, breach.detail))
    intents.close(db, shop, WriteState.BLOCKED, final)

    # The way back from these nudges now passes a limit, so the nudged price becomes the base.
    kept = [write.sku for write, _ in final if write.purpose == Purpose.NUDGE_END]
    update_each(db, skus, [{"shop": shop.id, "sku": sku, "base_price": items[sku].live} for sku in kept])
    intents.end_nudges(db, shop, kept, shop.price_day())
