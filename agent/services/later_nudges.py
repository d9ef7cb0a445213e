"""Nudges that went live after a backup. Once it is restored they would pass for a person's prices."""

from collections import defaultdict
from dataclasses import replace
from datetime import timedelta

from sqlalchemy import Connection, select

from agent.services import audit, experiments, intents
from agent.services.items import load_items
from agent.shop import Shop
from agent.store.database import Record, mapping, update_each
from agent.store.tables import Purpose, WriteState, skus, writes
from policies.experiments import both_sides

MAY_BE_LIVE = "The lost store may have sent it. If it shows, it is ended."


def on_record(db: Connection) -> dict[str, list[Record]]:
    """The nudged SKUs of each shop, in the store that is about to be replaced."""
    found: dict[str, list[Record]] = defaultdict(list)
    for row in db.execute(select(skus).where(skus.c.price != skus.c.base_price)):
        found[row.shop].append(row)
    return found


def end_known(db: Connection, shop: Shop, nudged: list[Record]) -> None:
    known = mapping(db, select(*skus.c["sku", "price"]).filter_by(shop=shop.id))
    later = [row for row in nudged if known.get(row.sku, row.price) != row.price]
    kept = ("shop", "sku", "price", "base_price", "anchor", "priced_at")
    update_each(db, skus, [{name: getattr(row, name) for name in kept} for row in later])
    intents.add(db, shop, Purpose.NUDGE_END, {row.sku: row.base_price for row in later}, audit.AGENT)


def expect_unknown(db: Connection, shop: Shop) -> None:
    """With the old store gone, record each price that its plan could have drawn as sent and given up.

    Such a write is taken up if its price shows, and then ends like any nudge whose block is over.
    """
    if (stored := _plan_with_later_draws(db, shop)) is None:
        return
    # Whatever kept a SKU out on the day of the backup may have passed.
    items = {
        item.sku: replace(item, hold=None, stock=None, locked=False, no_rise=False, no_cut=False)
        for item in load_items(db, shop)
    }
    sides, _ = both_sides(experiments.as_plan(stored), list(items.values()), shop.limits)
    given_up = {"state": WriteState.VOID, "sent_at": shop.now, "settled_at": shop.now, "detail": MAY_BE_LIVE}
    for nudges in zip(*sides, strict=True):
        ids = experiments.queue_nudges(db, shop, stored.id, nudges, ends_at=shop.now)
        rows = [
            dict(given_up, id=id_, previous_price=items[sku].live, previous_base=items[sku].price)
            for sku, id_ in ids.items()
        ]
        update_each(db, writes, rows)


def _plan_with_later_draws(db: Connection, shop: Shop) -> Record | None:
    if (stored := experiments.running(db, shop, shop.day_of(shop.state.cycled_at or shop.now))) is None:
        return None
    drawn = stored.drawn_block
    next_draw = drawn + timedelta(shop.limits.block_days) if drawn else stored.starts
    return stored if next_draw <= min(shop.today, stored.ends) else None
