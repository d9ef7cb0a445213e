"""Stopping writes for one SKU, one shop or everything. No pause blocks a rollback or the end of a nudge."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from sqlalchemy import Connection, delete, select, update

from agent.context import Agent
from agent.services import audit
from agent.shop import Shop
from agent.store.database import Record, among, insert_new
from agent.store.tables import PauseCause, WriteState, pauses, skus, writes
from connectors.errors import InputError

EVERY = ""


def pause(
    agent: Agent, actor: str, shop_id: str | None = None, only: Sequence[str] = (), reason: str = ""
) -> None:
    """Pause `only` these SKUs of a shop, the whole shop, or with no shop everything."""
    reason = reason or f"Paused by {actor}."
    if shop_id is None:
        _need_no_skus(only)
        with agent.store.write() as db:
            pause_everything(db, agent.clock(), actor, reason)
        return
    with agent.changing(shop_id) as (db, shop):
        require_skus(db, shop, only)
        impose(db, shop, PauseCause.PERSON, reason, actor, only)


def pause_everything(db: Connection, now: datetime, actor: str, reason: str) -> None:
    row = {"shop": EVERY, "sku": EVERY, "cause": PauseCause.PERSON, "reason": reason}
    if insert_new(db, pauses, {**row, "actor": actor, "since": now}):
        audit.record_global(db, now, actor, "paused", reason)


def resume(
    agent: Agent,
    actor: str,
    shop_id: str | None = None,
    only: Sequence[str] = (),
    of_causes: Iterable[PauseCause] = PauseCause,
) -> list[str]:
    """Lift the pause of exactly this scope. Gives the reasons for which writes there are still stopped."""
    waiting = update(writes).filter_by(state=WriteState.PENDING).values(due_at=agent.clock())
    if shop_id is None:
        _need_no_skus(only)
        with agent.store.write() as db:
            if db.execute(delete(pauses).filter_by(shop=EVERY)).rowcount:
                audit.record_global(db, agent.clock(), actor, "resumed")
            db.execute(waiting)
            left = db.execute(select(pauses).filter_by(sku=EVERY).order_by(pauses.c.shop))
            return [f"{row.shop}: {row.reason}" for row in left]
    with agent.changing(shop_id) as (db, shop):
        require_skus(db, shop, only)
        for cause in of_causes:
            lift(db, shop, cause, actor, only)
        db.execute(waiting.filter_by(shop=shop_id))
        shop.save(db, cycled_revision=None)
        return list(shop_pauses(db, shop).values())


def impose(
    db: Connection,
    shop: Shop,
    cause: PauseCause,
    reason: str,
    actor: str = audit.AGENT,
    only: Sequence[str] = (),
) -> None:
    row = {"shop": shop.id, "cause": cause, "reason": reason, "actor": actor, "since": shop.now}
    new = [sku for sku in only or [EVERY] if insert_new(db, pauses, {**row, "sku": sku})]
    audit.record_skus(db, shop, actor, "paused", [(sku or None, f"{cause}: {reason}") for sku in new])


def lift(
    db: Connection, shop: Shop, cause: PauseCause, actor: str = audit.AGENT, only: Sequence[str] = ()
) -> None:
    chosen = (
        delete(pauses).filter_by(shop=shop.id, cause=cause).where(among(db, pauses.c.sku, only or [EVERY]))
    )
    lifted = db.scalars(chosen.returning(pauses.c.sku)).all()
    audit.record_skus(db, shop, actor, "resumed", [(sku or None, cause) for sku in lifted])


def shop_pauses(db: Connection, shop: Shop) -> dict[PauseCause, str]:
    """Why the whole shop is stopped. Staleness is judged now, since no cycle may have run to notice it."""
    rows = db.execute(select(pauses).filter_by(sku=EVERY).where(pauses.c.shop.in_([EVERY, shop.id])))
    return causes(shop, list(rows))


def causes(shop: Shop, rows: Sequence[Record]) -> dict[PauseCause, str]:
    found = {PauseCause(row.cause): row.reason for row in rows if row.cause != PauseCause.STALE}
    return found | ({PauseCause.STALE: why} if (why := staleness(shop)) else {})


def staleness(shop: Shop) -> str | None:
    last = shop.state.data_through
    if last is None or (shop.today - last).days <= shop.settings.stale_days:
        return None
    return f"The newest sales are from {last}, {(shop.today - last).days:,} days ago."


def require_skus(db: Connection, shop: Shop, wanted: Sequence[str]) -> None:
    known = db.scalars(select(skus.c.sku).filter_by(shop=shop.id).where(among(db, skus.c.sku, wanted)))
    if unknown := set(wanted) - set(known):
        raise InputError(f"{shop.id} has no SKU {min(unknown)!r}")


def _need_no_skus(only: Sequence[str]) -> None:
    if only:
        raise InputError("name the shop that these SKUs belong to")
