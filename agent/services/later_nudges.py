"""Nudges that went live after a backup. Once it is restored they would pass for a person's prices."""

from collections import defaultdict
from collections.abc import Mapping, Set
from dataclasses import replace
from decimal import Decimal
from typing import Any

from sqlalchemy import Connection, select

from agent.services import audit, experiments, intents
from agent.services.items import load_items
from agent.shop import Shop
from agent.store.database import mapping, upsert
from agent.store.tables import OPEN_WRITES, Purpose, skus, writes
from policies.draws import draw_groups
from policies.experiments import both_sides, tosses

PROOF = 10  # coin tosses that came out as drawn; chance does that once in a thousand
WRONG_TOSS = 3  # takes back this many

Nudged = dict[str, dict[str, Any]]  # rows of `skus`, by SKU


def on_record(db: Connection) -> dict[str, Nudged]:
    """Each shop's SKUs that are nudged, or may be, in the store that is about to be replaced."""
    found: dict[str, Nudged] = defaultdict(dict)
    for row in db.execute(select(skus).where(skus.c.price != skus.c.base_price)):
        found[row.shop][row.sku] = row._asdict()
    same_sku = (writes.c.shop == skus.c.shop) & (writes.c.sku == skus.c.sku)
    sent = select(skus, writes.c.price.label("sent")).join(writes, same_sku).filter_by(purpose=Purpose.NUDGE)
    for row in db.execute(sent.where(writes.c.state.in_(OPEN_WRITES), writes.c.sent_at.is_not(None))):
        state = row._asdict()
        found[row.shop][row.sku] = state | {"price": state.pop("sent")}
    return found


def end_recorded(db: Connection, shop: Shop, nudged: Nudged) -> None:
    known = mapping(db, select(*skus.c["sku", "price"]).filter_by(shop=shop.id))
    later = [row for sku, row in nudged.items() if known.get(sku) != row["price"]]
    upsert(db, skus, later)
    intents.add(db, shop, Purpose.NUDGE_END, {row["sku"]: row["base_price"] for row in later}, audit.AGENT)


def drawn_elsewhere(
    db: Connection, shop: Shop, seen: Mapping[str, Decimal], changed: Set[str]
) -> dict[str, Decimal]:
    """The base price of each `changed` SKU whose new price is a nudge that only a lost store knew of.

    One price proves nothing, since a 5% rise looks like a nudge. A block's pattern of ups and downs does.
    """
    last_cycle = shop.day_of(shop.state.cycled_at or shop.now)
    if not changed or (stored := experiments.running(db, shop, last_cycle)) is None:
        return {}
    plan, days = experiments.as_plan(stored), shop.limits.block_days
    drawn = (stored.drawn_block - plan.starts).days // days if stored.drawn_block else -1
    # Whatever kept a SKU out on the day of the backup may have passed.
    items = [
        replace(item, hold=None, stock=None, locked=False, no_rise=False, no_cut=False)
        for item in load_items(db, shop)
    ]
    sides, listing = both_sides(plan, items, shop.limits)[0], draw_groups(items)
    alike = [nudge for pair in sides for nudge in pair if seen.get(nudge.sku) == nudge.price]
    for block in range(max(drawn, 0), (min(shop.today, plan.ends) - plan.starts).days // days + 1):
        # That known nudges fit their own block is no evidence.
        rises, witnesses = tosses(plan, items, block), changed if block == drawn else seen
        right = {each.sku: each.base for each in alike if rises[each.sku] == (each.price > each.base)}
        votes = {listing[each.sku]: each.sku in right for each in alike if each.sku in witnesses}
        if sum(1 if is_right else -WRONG_TOSS for is_right in votes.values()) >= PROOF:
            return {sku: base for sku, base in right.items() if sku in changed}
    return {}
