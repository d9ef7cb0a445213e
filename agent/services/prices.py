"""Taking in what a shop's prices are seen to be. One that the agent didn't write is a person's, and wins."""

from collections.abc import Mapping
from datetime import timedelta
from decimal import Decimal

from sqlalchemy import Connection, select, union_all

from agent.services import audit, intents, later_nudges, review
from agent.shop import Shop
from agent.store.database import Record, among, update_each, upsert
from agent.store.tables import OPEN_WRITES, Purpose, WriteState, skus, writes
from policies.economics import plain

# How long after it was given up a write may still turn out to have been applied. Downtime does not count.
LATE_BY_API, LATE_BY_FILE = timedelta(days=1), timedelta(days=30)
GIVEN_UP = (WriteState.BLOCKED, WriteState.FAILED, WriteState.VOID)


def observe(db: Connection, shop: Shop, seen: Mapping[str, Decimal]) -> None:
    """Register new SKUs, settle the writes that show, and adopt every other change."""
    query = select(*skus.c["sku", "price", "list_price", "priced_at"]).filter_by(shop=shop.id)
    query = query.where(among(db, skus.c.sku, seen), skus.c.base_unseen.is_not(True))
    known = {row.sku: row for row in db.execute(query)}

    def adopted(sku: str) -> dict[str, object]:
        return _at_price(shop, sku, seen[sku])

    upsert(db, skus, [adopted(sku) for sku in seen if sku not in known])
    changed = {sku for sku, row in known.items() if row.price != seen[sku]}
    if not changed:
        return

    landed = {
        write.sku: write
        for write in _unconfirmed(db, shop)
        if write.sku in changed
        and write.price == seen[write.sku]
        and (not write.settled_at or write.sent_at >= known[write.sku].priced_at)
    }
    intents.mark_live(db, shop, list(landed.values()))

    unexplained = changed - landed.keys()
    # By file, the list price is only as fresh as the last order.
    uncovered = {s: seen[s] for s in unexplained if shop.by_api and seen[s] == known[s].list_price}
    bases = hidden_nudges(db, shop, uncovered)
    rows = [{**adopted(sku), "base_price": base, "anchor": base} for sku, base in bases.items()]
    update_each(db, skus, rows)
    lost = later_nudges.drawn_elsewhere(db, shop, seen, unexplained - bases.keys())
    update_each(db, skus, [{"shop": shop.id, "sku": sku, "price": seen[sku]} for sku in lost])
    intents.add(db, shop, Purpose.NUDGE_END, bases | lost, audit.AGENT)

    by_person = sorted(unexplained - bases.keys() - lost.keys())
    update_each(db, skus, [{**adopted(sku), "person_at": shop.now} for sku in by_person])
    intents.end_nudges(db, shop, by_person, shop.price_day())
    overruled = intents.open_writes(db, shop, among(db, writes.c.sku, by_person))
    intents.close(db, shop, WriteState.VOID, [(write, "A person changed the price.") for write in overruled])
    told = [(sku, f"{plain(known[sku].price)} to {plain(seen[sku])}") for sku in by_person]
    audit.record_skus(db, shop, audit.AGENT, "price changed by a person", told)
    review.recheck(db, shop, changed)


def register_locked(db: Connection, shop: Shop, seen: Mapping[str, Decimal]) -> None:
    """A locked price is a promotion's, and passes. It stands in for a new SKU's own until that shows."""
    known = set(db.scalars(select(skus.c.sku).filter_by(shop=shop.id).where(among(db, skus.c.sku, seen))))
    upsert(db, skus, [_at_price(shop, sku, seen[sku], base_unseen=True) for sku in seen if sku not in known])


def _at_price(shop: Shop, sku: str, price: Decimal, base_unseen: bool = False) -> dict[str, object]:
    prices = dict.fromkeys(("price", "base_price", "anchor"), price)
    return {"shop": shop.id, "sku": sku, "priced_at": shop.now, "base_unseen": base_unseen, **prices}


def _unconfirmed(db: Connection, shop: Shop) -> list[Record]:
    """Writes that were sent and may yet show, oldest first."""
    lately = min(shop.now, shop.state.synced_at or shop.now) - (LATE_BY_API if shop.by_api else LATE_BY_FILE)
    sent = select(writes).filter_by(shop=shop.id).where(writes.c.sent_at.is_not(None))
    given_up = sent.where(writes.c.state.in_(GIVEN_UP), writes.c.settled_at >= lately)
    return list(db.execute(union_all(sent.where(writes.c.state.in_(OPEN_WRITES)), given_up).order_by("id")))


def hidden_nudges(db: Connection, shop: Shop, list_prices: Mapping[str, Decimal]) -> dict[str, Decimal]:
    """The base price of each of these list prices that is a nudge. A seller's discount can hide one."""
    live = select(writes).filter_by(shop=shop.id, state=WriteState.LIVE).order_by(writes.c.id)
    latest = {write.sku: write for write in db.execute(live.where(among(db, writes.c.sku, list_prices)))}
    return {
        sku: write.previous_base
        for sku, write in latest.items()
        if write.purpose == Purpose.NUDGE and write.price == list_prices[sku]
    }
