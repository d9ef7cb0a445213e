"""Closing the day: the panel to learn from, and what the newest sales say about each SKU."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

import polars as pl
from sqlalchemy import Connection, select, update

from agent.context import Agent
from agent.panel_items import latest_facts, money, price_step
from agent.services import costs, estimates, history, identity, prices
from agent.services.items import LARGEST_SHARE
from agent.shop import Shop
from agent.store import series
from agent.store.database import mapping, update_each
from agent.store.tables import skus
from connectors.panel.aliases import Conflict
from connectors.panel.identity import find_conflicts
from connectors.panel.margins import margin_facts

SMALLEST_STEP = Decimal("0.0001")
SHARES = ("fee_rate", "voucher_rate", "return_rate")
AMOUNTS = ("subsidy", "gift_cost", "list_price")


@dataclass(frozen=True)
class ClosedDay:
    shop: Shop  # as it stood when its history was read
    day: date
    panel: pl.DataFrame


def close_day(agent: Agent, shop_id: str) -> ClosedDay | None:
    """None where there is nothing new to learn. The slow part runs outside any write transaction."""
    with agent.reading(shop_id) as (db, shop):
        day = history.closed_day(db, shop)
        if _is_learned(db, shop, day):
            return None
        past, aliases = history.load_history(db, shop), history.load_aliases(db, shop)
        whole = history.with_experiments(db, shop, past.panel)
        known_costs = costs.load(db, shop)

    panel = whole.filter(pl.col("date") <= past.closed_day)
    facts, step = pl.DataFrame(schema={"sku": str}), None
    if past.panel.height:
        step = max(price_step(past.panel["price"].cast(pl.Float64)), SMALLEST_STEP)
        if not shop.by_api:
            facts = _panel_facts(past.panel)
    if past.lines.height:
        from_orders = margin_facts(past.lines, known_costs, aliases)
        facts = from_orders.join(facts, on="sku", how="full", coalesce=True, suffix="_in_panel")
    conflicts = find_conflicts(past.lines, aliases)

    with agent.changing(shop_id) as (db, fresh):
        series.replace(db, shop.id, series.LAST_PANEL, whole)
        if not shop.by_api:
            _take_prices(db, fresh, facts, step or SMALLEST_STEP)
        _store_facts(db, fresh, facts, conflicts)
        fresh.save(db, price_step=step, conflicts=identity.CONFLICTS.dump_python(conflicts, mode="json"))
        if panel.is_empty():
            fresh.save(db, closed_day=day, closed_revision=shop.state.revision)
            # A connected shop's window moves with the clock, so an empty one means that its data is stale.
            if not shop.by_api:
                fresh.save(db, data_through=None)
    return ClosedDay(shop, past.closed_day, panel) if panel.height else None


def expects_news(shop: Shop) -> bool:
    """Whether its next cycle is likely to end in a fit."""
    new_day = shop.by_api and shop.state.closed_day != shop.today - history.DAY
    return bool(new_day or shop.state.revision != shop.state.closed_revision)


def _is_learned(db: Connection, shop: Shop, day: date | None) -> bool:
    state = shop.state
    if (day, state.revision) != (state.closed_day, state.closed_revision):
        return False
    # A stored fit that has become unreadable is made again.
    return state.data_through is None or (
        (fit := estimates.latest(db, shop)) is not None and fit.through == state.data_through
    )


def _panel_facts(panel: pl.DataFrame) -> pl.DataFrame:
    """With no listings to read, the newest sales show each SKU's price, and when it was last seen."""
    promoted = [pl.col(name).fill_null(0) > 0 for name in ("campaign", "flash") if name in panel.columns]
    nudged = pl.col("perturbation").fill_null(0) != 0 if "perturbation" in panel.columns else pl.lit(False)
    priced = panel.filter(pl.col("price").is_not_null(), ~pl.any_horizontal(False, *promoted))
    seen = priced.with_columns(nudged=nudged).group_by("sku").agg(pl.last("nudged"), seen_on=pl.last("date"))
    kept = ("sku", "regular", "listed", "product", "category", "stock", "subsidy")
    facts = latest_facts(panel).select(*kept, voucher_rate="voucher")
    return facts.join(seen, on="sku", how="left")


def _take_prices(db: Connection, shop: Shop, facts: pl.DataFrame, step: Decimal) -> None:
    written = mapping(db, select(*skus.c["sku", "written_on"]).filter_by(shop=shop.id))
    rows = [row for row in facts.iter_rows(named=True) if row.get("regular")]
    seen = {}
    for row in rows:
        if (last_write := written.get(row["sku"])) is None or (row["seen_on"] or date.min) > last_write:
            grain = step if row["nudged"] else SMALLEST_STEP
            seen[row["sku"]] = max(round(money(row["regular"]) / grain), 1) * grain
    prices.observe(db, shop, seen)
    db.execute(update(skus).filter_by(shop=shop.id).values(listed=False))
    described = [
        {key: row.get(key) for key in ("sku", "listed", "name", "product", "category", "stock")}
        for row in rows
    ]
    update_each(
        db, skus, [{**row, "shop": shop.id, "stock": row["stock"] and int(row["stock"])} for row in described]
    )


def _store_facts(db: Connection, shop: Shop, facts: pl.DataFrame, conflicts: list[Conflict]) -> None:
    # A connected shop's list prices come from its listings.
    amounts = [name for name in AMOUNTS if not (shop.by_api and name == "list_price")]

    def exact(row: dict[str, Any]) -> dict[str, object]:
        values = {
            name: None if row.get(name) is None else max(money(row[name]), Decimal(0))
            for name in (*SHARES, *amounts)
        }
        capped = {name: min(share, LARGEST_SHARE) for name in SHARES if (share := values[name]) is not None}
        return {"shop": shop.id, "sku": row["sku"], **values, **capped}

    update_each(db, skus, [exact(row) for row in facts.fill_nan(None).iter_rows(named=True)])
    db.execute(update(skus).filter_by(shop=shop.id).where(skus.c.hold.is_not(None)).values(hold=None))
    held = {sku: conflict.detail for conflict in conflicts for sku in conflict.skus}
    update_each(db, skus, [{"shop": shop.id, "sku": sku, "hold": why} for sku, why in held.items()])
