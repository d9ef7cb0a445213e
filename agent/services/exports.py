"""Prices for shops that work by file, and the queue as a spreadsheet."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl
from sqlalchemy import Connection, select

from agent.context import Agent
from agent.services import audit, clearance, intents, pauses, review, suggestions
from agent.services.items import is_discounted
from agent.shop import Shop
from agent.store.database import Record, among, update_each
from agent.store.tables import WriteState, skus, writes
from connectors.errors import InputError
from connectors.files.table import Source
from connectors.files.templates import FilledTemplate, fill_template
from policies.economics import plain

_QUEUE_COLUMNS = (
    "id", "shop", "sku", "name", "category", "state", "current_price", "price", "approved_price", "gain",
    "gain_lower", "gain_upper", "chance_of_loss", "elasticity", "bound_by", "reason", "write_state",
)  # fmt: skip


@dataclass(frozen=True)
class Export:
    prices: pl.DataFrame  # shop, sku, name, current_price, price, currency, field, purpose
    template: FilledTemplate | None
    held_back: dict[str, str]  # SKU to reason
    warnings: list[str]


def export_prices(agent: Agent, shop_id: str, actor: str, template: Source | None = None) -> Export:
    """Every price waiting to go out, past the guard. Those exported before and not yet live come again."""
    with agent.changing(shop_id) as (db, shop):
        if shop.by_api:
            raise InputError(f"{shop_id} is connected by API, so its approved prices are written for you")
        clearance.queue_due(db, shop)
        waiting = intents.open_writes(db, shop)
        cleared = clearance.clear(db, shop, [write.sku for write in waiting])
        query = select(skus).filter_by(shop=shop.id).where(among(db, skus.c.sku, [w.sku for w in cleared]))
        rows = {row.sku: row for row in db.execute(query)}

        filled = None
        if template is not None and cleared:
            filled = _fill(shop, template, cleared, rows)
            left = {write.id: filled.skipped[write.sku] for write in cleared if write.sku in filled.skipped}
            as_before = [
                {
                    "id": w.id,
                    "state": w.state,
                    "attempts": w.attempts,
                    "sent_at": w.sent_at,
                    "detail": left[w.id],
                }
                for w in waiting
                if w.id in left
            ]
            update_each(db, writes, as_before)
            cleared = [write for write in cleared if write.sku not in filled.skipped]
        told = [(write.sku, f"{write.purpose} {plain(write.price)}") for write in cleared]
        audit.record_skus(db, shop, actor, "exported", told)
        held_back = _held_back(db, waiting, cleared)
        warnings = list(pauses.shop_pauses(db, shop).values())
    return Export(_price_table(shop, cleared, rows), filled, held_back, warnings)


def confirm_live(agent: Agent, shop_id: str, actor: str, only: Sequence[str] = ()) -> int:
    """The operator has uploaded the exported prices, or `only` these. Gives how many went live."""
    with agent.changing(shop_id) as (db, shop):
        if shop.by_api:
            raise InputError(
                f"{shop_id} is connected by API, so its prices are confirmed by reading them back"
            )
        sent = {
            write.sku: write for write in intents.open_writes(db, shop, writes.c.state == WriteState.SENT)
        }
        if missing := set(only) - sent.keys():
            raise InputError(f"no exported price is waiting for {min(missing)!r}")
        landed = [sent[sku] for sku in set(only) or sent]
        intents.mark_live(db, shop, landed, actor)
        review.recheck(db, shop, [write.sku for write in landed])
    return len(landed)


def queue_table(agent: Agent, wanted: suggestions.Filter) -> pl.DataFrame:
    """For reading only: exporting the queue sends nothing to a shop."""
    rows = suggestions.fetch(agent, suggestions.matching(agent, wanted))
    currencies = {shop.id: shop.currency for shop in agent.shops()}
    columns = dict(zip(rows[0]._fields, zip(*rows, strict=True), strict=True)) if rows else {}
    table = pl.DataFrame({name: columns.get(name, ()) for name in _QUEUE_COLUMNS})
    currency = pl.col("shop").cast(pl.String).replace_strict(currencies, return_dtype=pl.String)
    return table.with_columns(pl.selectors.float().round(4), currency=currency)


def _fill(shop: Shop, template: Source, cleared: list[Record], rows: dict[str, Record]) -> FilledTemplate:
    discounted = [sku for sku, row in rows.items() if is_discounted(row)]
    selling_at = {sku: row.price for sku, row in rows.items()}
    prices = {write.sku: write.price for write in cleared}
    return fill_template(template, prices, discounted, selling_at=selling_at, today=shop.today)


def _held_back(db: Connection, waiting: list[Record], cleared: list[Record]) -> dict[str, str]:
    gone = {write.sku for write in cleared}
    ids = [write.id for write in waiting if write.sku not in gone]
    return {row.sku: row.detail for row in db.execute(select(writes).where(among(db, writes.c.id, ids)))}


def _price_table(shop: Shop, cleared: list[Record], rows: dict[str, Record]) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "shop": [shop.id] * len(cleared),
            "sku": [write.sku for write in cleared],
            "name": [rows[write.sku].name for write in cleared],
            "current_price": [write.previous_price for write in cleared],
            "price": [write.price for write in cleared],
            "currency": [shop.currency] * len(cleared),
            "field": ["discount price" if is_discounted(rows[w.sku]) else "list price" for w in cleared],
            "purpose": [write.purpose for write in cleared],
        }
    )
