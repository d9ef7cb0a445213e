"""From what is stored about a shop to its panel."""

from dataclasses import dataclass, fields
from datetime import date, timedelta

import polars as pl
from sqlalchemy import BigInteger, Connection, String, cast, select

from agent.context import Agent
from agent.services import costs, offers
from agent.shop import Shop
from agent.store import series
from agent.store.tables import ImportState, aliases, assignments, imports
from connectors.files.panels import merge_panels
from connectors.panel.build import build_panel
from connectors.panel.identity import Alias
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
    days = (series.last_day(db, shop.id, each) for each in (series.IMPORTED_ORDERS, series.PANEL_ROWS))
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
        rows = with_experiments(db, shop, load_history(db, shop).panel.filter(sku=sku))
        scored = series.read(db, shop.id, series.FORECASTS, window_start(db, shop))
    if scored is None:
        return rows
    return rows.join(scored.select(*KEY, "mean", "lower", "upper"), on=KEY, how="left", maintain_order="left")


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
    """Add `perturbation` on the days that a nudge was really the price, and closed-loop `exploration`."""
    c = assignments.c
    # Dates as text and money as stored spare a Python conversion for each of many rows.
    days = cast(c.first_day, String), cast(c.until_day, String)
    query = select(c.sku, c.plan_id, cast(c.price, BigInteger), c.perturbation, *days)
    rows = db.execute(
        query.filter_by(shop=shop.id).where(c.first_day >= window_start(db, shop)).order_by(c.id)
    )
    schema = {"sku": str, "plan": int, "set_price": int, "size": float, "first": str, "until": str}
    treated = pl.DataFrame([tuple(row) for row in rows], schema=schema, orient="row")
    if treated.is_empty():
        return panel
    until = pl.col("until").str.to_date().fill_null(shop.today + DAY)
    treated = treated.with_columns(date=pl.date_ranges(pl.col("first").str.to_date(), until, closed="left"))
    treated = treated.explode("date").drop_nulls("date")
    nudges, draws = (
        treated.filter(pl.col("plan").is_null() == drawn).unique(KEY, keep="last") for drawn in (False, True)
    )
    shown = ((pl.col("price") * 10_000 - pl.col("set_price")).abs() < 1).fill_null(True)
    given = pl.col("perturbation") if "perturbation" in panel.columns else None
    return (
        panel.join(nudges.select(*KEY, "set_price", "size"), on=KEY, how="left", maintain_order="left")
        .join(draws.select(*KEY, exploration="size"), on=KEY, how="left", maintain_order="left")
        .with_columns(perturbation=pl.coalesce(pl.when(shown).then("size"), given, 0.0))
        .drop("set_price", "size")
    )
