"""From what is stored about a shop to its panel."""

from dataclasses import dataclass, fields
from datetime import date, timedelta

import polars as pl
from sqlalchemy import Connection, String, cast, select

from agent.context import Agent
from agent.services import audit, costs, offers
from agent.shop import HALF_DAY, Shop
from agent.store import series
from agent.store.database import Query
from agent.store.tables import ImportState, Purpose, WriteState, aliases, assignments, imports, writes
from agent.store.types import Money
from connectors.files.panels import merge_panels
from connectors.panel.aliases import Alias
from connectors.panel.build import build_panel, merged_codes
from connectors.panel.lines import merge_lines

DAY = timedelta(days=1)
KEY = ("date", "sku")


@dataclass(frozen=True)
class History:
    lines: pl.DataFrame
    panel: pl.DataFrame  # by SKU and date, through the newest day, which may be unfinished
    closed_day: date


def newest_day(db: Connection, shop: Shop) -> date | None:
    if shop.state.synced_at:
        return shop.day_of(shop.state.synced_at)
    once_synced = () if shop.by_api else (series.SYNCED_ORDERS,)  # a disconnected shop keeps its orders
    sources = (series.IMPORTED_ORDERS, series.PANEL_ROWS, *once_synced)
    days = (series.last_day(db, shop.id, each) for each in sources)
    return max(filter(None, days), default=None)


def closed_day(db: Connection, shop: Shop) -> date | None:
    """The last whole day. An export may have been downloaded halfway through its own last one."""
    newest = newest_day(db, shop)
    if newest is None or (not shop.by_api and newest == series.last_day(db, shop.id, series.PANEL_ROWS)):
        return newest
    return newest - DAY


def window_start(db: Connection, shop: Shop) -> date:
    return min(newest_day(db, shop) or shop.today, shop.today) - timedelta(shop.settings.history_days)


def order_lines(db: Connection, shop: Shop, since: date) -> pl.DataFrame:
    """Each line once. Where an order came both by API and by file, the API's copy counts."""
    imported = merge_lines(*series.parts(db, shop.id, series.IMPORTED_ORDERS, since))
    synced = series.read(db, shop.id, series.SYNCED_ORDERS, since)
    if synced is None:
        return imported
    return pl.concat([imported.join(synced, on="order_id", how="anti"), synced], how="diagonal_relaxed")


def sku_history(agent: Agent, shop_id: str, sku: str) -> pl.DataFrame:
    """One SKU's panel rows, with `mean`, `lower` and `upper` on the days that were forecast and scored."""
    with agent.reading(shop_id) as (db, shop):
        rows = last_panel(db, shop, sku=sku)
        scored = series.read(db, shop.id, series.FORECASTS, window_start(db, shop), sku=sku)
    if scored is None:
        return rows
    return rows.join(scored.select(*KEY, "mean", "lower", "upper"), on=KEY, how="left", maintain_order="left")


def last_panel(db: Connection, shop: Shop, **only: str) -> pl.DataFrame:
    """As the last cycle built it, or built now if none has."""
    if (stored := series.read(db, shop.id, series.LAST_PANEL, date.min, **only)) is not None:
        return stored
    return with_experiments(db, shop, load_history(db, shop).panel).filter(True, **only)


def load_aliases(db: Connection, shop: Shop) -> list[Alias]:
    columns = (aliases.c[field.name] for field in fields(Alias))
    return [
        Alias(*row) for row in db.execute(select(*columns).filter_by(shop=shop.id).order_by(aliases.c.id))
    ]


def load_history(db: Connection, shop: Shop) -> History:
    since = window_start(db, shop)
    lines, closed = order_lines(db, shop, since), closed_day(db, shop) or since
    spans = select(*imports.c["first_day", "last_day"]).filter_by(
        shop=shop.id, kind="orders", state=ImportState.ACTIVE
    )
    built = build_panel(
        lines,
        snapshots=series.read(db, shop.id, series.SNAPSHOTS, since),
        promotions=offers.load(db, shop, shop.midnight(since)),
        traffic=series.read(db, shop.id, series.TRAFFIC, since),
        costs=costs.load(db, shop),
        aliases=load_aliases(db, shop),
        covered=[] if shop.by_api else [(first, last) for first, last in db.execute(spans)],
        until=closed if shop.by_api else None,
        timezone=shop.zone.key,
    ).panel
    if (ready := series.read(db, shop.id, series.PANEL_ROWS, since)) is not None:
        built = merge_panels([built, ready] if built.height else [ready]).sort("sku", "date")
    return History(lines, built, closed)


def with_experiments(db: Connection, shop: Shop, panel: pl.DataFrame) -> pl.DataFrame:
    """Add `perturbation` on days when a nudge was really the price, and mark the closed loop's own days."""
    since = window_start(db, shop)
    if (nudges := _nudged_days(db, shop, since)).height:
        shown = ((pl.col("price") - pl.col("nudged_to")).abs() < 1e-4).fill_null(True)
        given = pl.col("perturbation") if "perturbation" in panel.columns else None
        panel = (
            panel.join(nudges, on=KEY, how="left", maintain_order="left")
            .with_columns(perturbation=pl.coalesce(pl.when(shown).then("size"), given, 0.0))
            .drop("nudged_to", "size")
        )
    if (looped := _looped_days(db, shop, since)).height:
        panel = panel.join(looped, on=KEY, how="left", maintain_order="left")
        panel = panel.with_columns(pl.col("closed_loop").fill_null(False))
    return panel


def _nudged_days(db: Connection, shop: Shop, since: date) -> pl.DataFrame:
    c = assignments.c
    query = select(c.sku, c.price, c.perturbation, c.first_day, c.until_day).filter_by(shop=shop.id)
    rows = _as_text(db, query.where(c.first_day >= since).order_by(c.id))
    until = pl.col("until_day").str.to_date("%F").fill_null(shop.today + DAY)
    days = rows.select(
        "sku",
        nudged_to=pl.col("price").cast(pl.Float64) / 10**Money.places,
        size=pl.col("perturbation").cast(pl.Float64),
        date=pl.date_ranges(pl.col("first_day").str.to_date("%F"), until, closed="left"),
    )
    by_day = merged_codes(days.explode("date").drop_nulls("date"), load_aliases(db, shop))
    return by_day.unique(KEY, keep="last")


def _looped_days(db: Connection, shop: Shop, since: date) -> pl.DataFrame:
    query = select(writes.c.sku, writes.c.settled_at).where(writes.c.settled_at >= shop.midnight(since))
    own = {"shop": shop.id, "state": WriteState.LIVE, "purpose": Purpose.PRICE, "actor": audit.AGENT}
    live_at = pl.col("settled_at").str.head(19).str.to_datetime("%F %T", time_zone="UTC")
    first = (live_at.dt.convert_time_zone(shop.zone.key) + HALF_DAY).dt.date()
    block = pl.date_ranges(first, first + timedelta(shop.limits.block_days), closed="left")
    days = _as_text(db, query.filter_by(**own)).select("sku", date=block, closed_loop=True)
    return days.explode("date").unique(KEY)


def _as_text(db: Connection, query: Query) -> pl.DataFrame:
    """Polars parses a year of rows far faster than Python would make dates and decimals of them."""
    columns = query.selected_columns
    rows = db.execute(query.with_only_columns(*(cast(column, String) for column in columns))).all()
    return pl.DataFrame(list(map(tuple, rows)), dict.fromkeys(columns.keys(), pl.String), orient="row")
