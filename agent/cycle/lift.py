"""The holdout: which listings are left alone, and how much better the others do."""

from datetime import timedelta

import polars as pl
from sqlalchemy import Connection, select

from agent.services.items import load_items
from agent.shop import Shop
from agent.store.database import update_each
from agent.store.tables import skus
from policies.draws import draw_groups
from policies.economics import ONE, ZERO
from policies.holdout import Lift, held_out, measure_lift

BASELINE = timedelta(days=56)


def choose_holdout(db: Connection, shop: Shop) -> None:
    """A new share starts a new comparison."""
    share = shop.settings.holdout
    if share != shop.state.holdout_share:
        shop.save(db, holdout_share=share, holdout_since=shop.today if share else None, lift=None)
    chosen = held_out(load_items(db, shop), share, shop.state.seed) if share else frozenset()
    before = set(db.scalars(select(skus.c.sku).filter_by(shop=shop.id, held_out=True)))
    update_each(
        db, skus, [{"shop": shop.id, "sku": sku, "held_out": sku in chosen} for sku in before ^ chosen]
    )


def holdout_lift(db: Connection, shop: Shop, panel: pl.DataFrame) -> Lift | None:
    """Both periods are valued at today's costs, so that only prices and sales can differ."""
    if (since := shop.state.holdout_since) is None:
        return None
    items = load_items(db, shop)
    listing, left_alone = draw_groups(items), held_out(items, shop.state.holdout_share, shop.state.seed)
    margins = pl.DataFrame(
        [
            (
                item.sku,
                listing[item.sku],
                item.sku in left_alone,
                *map(float, (costs.margin(ZERO), costs.margin(ONE))),
            )
            for item in items
            if (costs := item.costs)
        ],
        schema={"sku": str, "listing": str, "held_out": bool, "at_zero": float, "at_one": float},
        orient="row",
    )
    rows = panel.filter(pl.col("date") >= since - BASELINE).join(margins, on="sku")
    profit = pl.col("units") * (pl.col("at_zero") + pl.col("price") * (pl.col("at_one") - pl.col("at_zero")))
    after = pl.col("date") >= since
    arms = rows.group_by("listing", "held_out").agg(
        before=profit.filter(~after).sum(), after=profit.filter(after).sum()
    )
    return measure_lift(arms)
