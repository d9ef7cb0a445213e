"""Deleting a shop's tokens and returning it to working by file, with no nudged price left behind."""

import time
from dataclasses import dataclass
from decimal import Decimal

from sqlalchemy import Connection, delete, select, update

from agent.context import Agent
from agent.cycle import turns
from agent.lease import Lease
from agent.services import audit, clearance, experiments, intents, modes, pauses, prices
from agent.shop import Shop
from agent.store.tables import PauseCause, Purpose, WriteState, assignments, credentials, skus, writes
from connectors.errors import InputError

_COMMAND = "disconnect"
_CYCLE_SECONDS = 60


@dataclass(frozen=True)
class Loose:
    """A price that the agent set, or may have set, and has yet to put right."""

    sku: str
    price: Decimal
    wanted: Decimal
    why: str


@dataclass(frozen=True)
class Outcome:
    disconnected: bool
    loose: list[Loose]
    error: str | None  # the marketplace's, while the nudges were being ended


def disconnect(agent: Agent, shop_id: str, actor: str, force: bool = False) -> Outcome:
    """Ends the nudges first. While one is loose the tokens stay, unless forced: then it waits for export."""
    _stop_changes(agent, shop_id, actor)
    error = turns.write_now(agent, shop_id, _COMMAND)
    with agent.changing(shop_id) as (db, shop):
        # Whatever was approved meanwhile is caught here, in the transaction that deletes the tokens.
        if experiments.running(db, shop):
            raise InputError(f"An experiment has just been approved for {shop_id}. Run this again.")
        loose = _loose_prices(db, shop)
        if loose and not force:
            return Outcome(False, loose, error)
        _leave_for_export(db, shop)
        db.execute(delete(credentials).filter_by(shop=shop.id))
        _work_by_file(db, shop)
        audit.record(db, shop, actor, "disconnected", f"{len(loose):,} prices left to put right by hand")
    _outlast_running_cycle(agent, shop_id)
    return Outcome(True, loose, error)


def _stop_changes(agent: Agent, shop_id: str, actor: str) -> None:
    with agent.reading(shop_id) as (db, shop):
        if not (shop.by_api or _has_tokens(db, shop)):
            raise InputError(f"{shop_id} is not connected")
        plan = experiments.running(db, shop)
    if plan:
        experiments.stop(agent, shop_id, plan.id, actor)
    with agent.changing(shop_id) as (db, shop):
        if shop.state.closed_loop or shop.state.loop_categories:
            modes.return_to_advisory(db, shop, actor, "the shop is being disconnected")
        intents.cut_nudges_short(db, shop, db.scalars(select(skus.c.sku).filter_by(shop=shop.id)).all())
        waiting = update(writes).filter_by(shop=shop.id, state=WriteState.PENDING)
        db.execute(waiting.values(due_at=shop.now))


def _has_tokens(db: Connection, shop: Shop) -> bool:
    return db.scalar(select(credentials.c.shop).filter_by(shop=shop.id)) is not None


def _loose_prices(db: Connection, shop: Shop) -> list[Loose]:
    rows = {row.sku: row for row in db.execute(select(skus).filter_by(shop=shop.id))}
    discounted = {sku: row.list_price for sku, row in rows.items() if row.list_price != row.price}
    why = "A discount hides this nudged list price. Restore it in the seller centre."
    hidden = prices.hidden_nudges(db, shop, discounted)
    found = {sku: Loose(sku, discounted[sku], base, why) for sku, base in hidden.items()}
    for sku in db.scalars(select(assignments.c.sku).filter_by(shop=shop.id, live=True)):
        found[sku] = Loose(sku, rows[sku].price, rows[sku].base_price, "A nudge is live.")
    for write in intents.open_writes(db, shop, writes.c.attempts > 0):
        row, why = rows[write.sku], write.detail or "A write is not confirmed."
        if write.purpose == Purpose.NUDGE:
            found[row.sku] = Loose(row.sku, write.price, row.base_price, f"A nudge may be live. {why}")
        else:
            found[row.sku] = Loose(row.sku, row.price, write.price, why)
    return [found[sku] for sku in sorted(found)]


def _leave_for_export(db: Connection, shop: Shop) -> None:
    """No read will now tell whether an unconfirmed nudge went live, so it is ended as if it had."""
    nudges = intents.open_writes(db, shop, writes.c.purpose == Purpose.NUDGE)
    intents.close(db, shop, WriteState.VOID, [(write, "The shop was disconnected.") for write in nudges])
    bases = {write.sku: write.previous_base for write in nudges if write.attempts}
    intents.add(db, shop, Purpose.NUDGE_END, bases, audit.AGENT)
    clearance.queue_due(db, shop)
    # By file, "sent" would mean that a person has the price in an export.
    unsure = update(writes).filter_by(shop=shop.id, state=WriteState.SENT)
    db.execute(unsure.values(state=WriteState.PENDING))


def _work_by_file(db: Connection, shop: Shop) -> None:
    """The cursor stays, so that a later connection reads only what it has missed."""
    shop.save(db, rules=None, synced_at=None, features_off={}, cycle_error=None, write_error=None)
    # The prices last read are newer than any that today's sales or snapshot show.
    as_read = {"locked": False, "discount_ends_at": None, "written_on": shop.today}
    db.execute(update(skus).filter_by(shop=shop.id).values(as_read))
    pauses.lift(db, shop, PauseCause.MARKETPLACE)
    shop.touch(db)


def _outlast_running_cycle(agent: Agent, shop_id: str) -> None:
    """A cycle that began with the tokens fails without them, and may mark the shop as connected again."""
    request, deadline = turns.CycleRequest(agent, [shop_id]), time.monotonic() + _CYCLE_SECONDS
    with Lease(agent, _COMMAND) as lease:
        lease.wait(lambda: request.is_met() or time.monotonic() > deadline)
    with agent.changing(shop_id) as (db, shop):
        if not _has_tokens(db, shop):
            _work_by_file(db, shop)
