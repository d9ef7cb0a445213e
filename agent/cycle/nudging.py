"""Drawing each block's nudges under the approved plan."""

from datetime import datetime, timedelta
from decimal import Decimal

from sqlalchemy import Connection, insert, update

from agent.context import Agent
from agent.cycle import holds
from agent.services import audit, experiments, intents, pauses
from agent.services.items import load_items
from agent.shop import Shop
from agent.store.tables import Purpose, assignments, plans
from policies.experiments import Nudge, assign
from policies.limits import Item


def draw(agent: Agent, shop_id: str) -> None:
    """Once a block. A price approved later ends its SKU's nudge, since the approver could see the draw."""
    with agent.changing(shop_id) as (db, shop):
        stored = experiments.running(db, shop)
        if stored is None or shop.today < stored.starts or pauses.shop_pauses(db, shop):
            return
        block = experiments.block_start(shop, stored)
        until = min(block + timedelta(shop.limits.block_days), stored.ends + timedelta(1))
        if block == stored.drawn_block or shop.price_day() >= until:
            return

        drawn = assign(experiments.as_plan(stored), _candidates(db, shop), shop.limits, shop.today)
        _queue(db, shop, stored.id, drawn.nudges, shop.midnight(until))
        db.execute(update(plans).filter_by(id=stored.id).values(drawn_block=block))
        told = f"plan {stored.id}, block {drawn.block}: "
        told += f"{len(drawn.nudges):,} nudged, {len(drawn.skipped):,} skipped"
        audit.record(db, shop, audit.AGENT, "nudges drawn", told)


def _queue(db: Connection, shop: Shop, plan_id: int, nudges: list[Nudge], ends_at: datetime) -> None:
    prices = {nudge.sku: nudge.price for nudge in nudges}
    write_ids = intents.add(db, shop, Purpose.NUDGE, prices, audit.AGENT, expires_at=ends_at)
    shared = {"shop": shop.id, "plan_id": plan_id, "ends_at": ends_at}
    if rows := [
        dict(shared, sku=n.sku, write_id=write_ids[n.sku], price=n.price, perturbation=n.perturbation)
        for n in nudges
    ]:
        db.execute(insert(assignments), rows)


def _candidates(db: Connection, shop: Shop) -> list[Item]:
    items = holds.apply(load_items(db, shop), holds.busy(db, shop) | holds.respected(db, shop))
    if not shop.by_api:
        return items
    step = Decimal(shop.state.rules["price_step"])
    return holds.apply(
        items, {item.sku: "Its price could not be restored." for item in items if item.price % step}
    )
