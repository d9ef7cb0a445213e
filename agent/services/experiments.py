"""Standing experiment plans: drafted with their cost and lesson, approved once, stopped at any time."""

import secrets
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from datetime import date, timedelta

from sqlalchemy import Connection, func, insert, select, update

from agent.context import Agent
from agent.services import audit, intents
from agent.services.estimates import as_input_error, outlook
from agent.shop import Shop
from agent.store.database import Record, jsonable
from agent.store.tables import Purpose, assignments, plans, writes
from connectors.errors import InputError
from policies import experiments

MAX_DAYS = 730


@dataclass(frozen=True)
class Progress:
    plan: Record  # its row of `tables.plans`; `preview` holds the fields of `policies.experiments.Preview`
    state: str  # draft, running, finished or stopped
    drawn: int
    went_live: int
    live_now: int


def draft(
    agent: Agent,
    shop_id: str,
    actor: str,
    days: int = 56,
    only: Sequence[str] = (),
    smallest: float = 0.03,
    largest: float = 0.05,
    seed: int | None = None,
) -> Record:
    """Store a plan with its preview. Nothing is nudged until it is approved."""
    if not 1 <= days <= MAX_DAYS:
        raise InputError(f"a plan runs for 1 to {MAX_DAYS} days")
    view = outlook(agent, shop_id)
    starts, limits = view.shop.price_day(), view.shop.limits
    if largest > limits.max_nudge:
        raise InputError(f"nudges of {largest:.0%} pass this shop's max_nudge of {limits.max_nudge:.0%}")
    seed = secrets.randbits(31) if seed is None else seed
    with as_input_error():
        ends = starts + timedelta(days - 1)
        plan = experiments.draft_plan(
            view.curves, view.items, starts, ends, seed, only or None, smallest, largest
        )
    preview = experiments.preview(plan, view.curves, view.items, limits, view.posterior.period_days)
    with agent.changing(shop_id) as (db, shop):
        row = {**asdict(plan), "shop": shop.id, "preview": jsonable(preview)}
        stored = db.execute(insert(plans).returning(plans), row).one()
        audit.record(db, shop, actor, "experiment drafted", f"plan {stored.id}: {preview.summary}")
    return stored


def approve(agent: Agent, shop_id: str, plan_id: int, actor: str) -> date:
    """Gives the day of its first nudges."""
    with agent.changing(shop_id) as (db, shop):
        plan = _find(db, shop, plan_id)
        if _state(plan, shop) != "draft":
            raise InputError(f"plan {plan_id} is {_state(plan, shop)}, not a draft")
        if other := running(db, shop):
            raise InputError(f"plan {other.id} is running: stop it first")
        db.execute(update(plans).filter_by(id=plan_id).values(approved_by=actor, approved_at=shop.now))
        audit.record(db, shop, actor, "experiment approved", f"plan {plan_id}, until {plan.ends}")
        shop.save(db, cycled_revision=None)
    first: date = max(plan.starts, shop.today)
    return first


def stop(agent: Agent, shop_id: str, plan_id: int, actor: str) -> None:
    """Its live nudges end now."""
    with agent.changing(shop_id) as (db, shop):
        if (state := _state(_find(db, shop, plan_id), shop)) in ("stopped", "finished"):
            raise InputError(f"plan {plan_id} is {state} already")
        db.execute(update(plans).filter_by(id=plan_id).values(stopped_at=shop.now))
        unfinished = update(assignments).filter_by(plan_id=plan_id).where(assignments.c.ends_at > shop.now)
        db.execute(unfinished.values(ends_at=shop.now))
        if state == "running":
            intents.withdraw(db, shop, "The experiment was stopped.", writes.c.purpose == Purpose.NUDGE)
        audit.record(db, shop, actor, "experiment stopped", f"plan {plan_id}")


def progress(agent: Agent, shop_id: str) -> list[Progress]:
    """Newest first. What has been learned is in the shop's health and elasticities."""
    c = assignments.c
    counts = select(func.count(), func.count(c.first_day), func.count().filter(c.live))
    with agent.reading(shop_id) as (db, shop):
        rows = db.execute(select(plans).filter_by(shop=shop_id).order_by(plans.c.id.desc())).all()
        return [
            Progress(plan, _state(plan, shop), *db.execute(counts.where(c.plan_id == plan.id)).one())
            for plan in rows
        ]


def running(db: Connection, shop: Shop, on: date | None = None) -> Record | None:
    approved = select(plans).filter_by(shop=shop.id, stopped_at=None).where(plans.c.approved_at.is_not(None))
    return db.execute(approved.where(plans.c.ends >= (on or shop.today))).first()


def as_plan(stored: Record) -> experiments.Plan:
    return experiments.Plan(**{field.name: getattr(stored, field.name) for field in fields(experiments.Plan)})


def block_start(shop: Shop, plan: Record | None) -> date:
    """The first day of today's block. Closed loop keeps step with the plan, so its prices settle first."""
    origin = plan.starts if plan else date.min
    return shop.today - timedelta((shop.today - origin).days % shop.limits.block_days)


def _state(plan: Record, shop: Shop) -> str:
    if plan.stopped_at:
        return "stopped"
    if plan.ends < shop.today:
        return "finished"
    return "running" if plan.approved_at else "draft"


def _find(db: Connection, shop: Shop, plan_id: int) -> Record:
    if row := db.execute(select(plans).filter_by(shop=shop.id, id=plan_id)).first():
        return row
    raise InputError(f"{shop.id} has no plan {plan_id}")
