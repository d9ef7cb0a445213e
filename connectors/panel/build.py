"""Builds one shop's daily panel from its order lines and whatever else is known."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from connectors.errors import InputError
from connectors.panel.aliases import Alias
from connectors.panel.columns import PRICE_SOURCES
from connectors.panel.costs import Cost, cost_frame
from connectors.panel.grid import Floats, Grid, Mask, bridged, either_side
from connectors.panel.offers import offers_in_orders, with_promotions
from connectors.panel.prices import offered_prices
from connectors.panel.sales import sort_lines
from connectors.panel.silences import on_sale, shop_days
from connectors.records import Promotion

MAX_SKU_DAYS = 40_000_000
_MISSED_SNAPSHOTS = 7
_SNAPSHOTS = pl.Schema(
    {"date": date, "sku": str, "price": float, "stock": float, "product": str, "category": str}
)
_EMPTY = pl.Schema({"date": date, "sku": str, "price": float, "units": int, "price_source": str})
_WHOLE = ("units", "in_stock", "stock", "campaign", "flash", "bundle_min_qty", "bundle_units", "impressions")
_DATE = pl.col("ordered_at").dt.date().alias("date")


@dataclass(frozen=True)
class BuiltPanel:
    panel: pl.DataFrame  # sorted by SKU and date; columns that nothing is known of are absent
    left_out: dict[str, int]  # lines, by reason
    unobserved: list[date]  # days on which the whole shop was silent or not covered


def build_panel(
    lines: pl.DataFrame,
    *,
    snapshots: pl.DataFrame | None = None,
    promotions: Sequence[Promotion] = (),
    traffic: pl.DataFrame | None = None,
    costs: Iterable[Cost] = (),
    aliases: Sequence[Alias] = (),
    covered: Sequence[tuple[date, date]] = (),
    until: date | None = None,
    timezone: str = "UTC",
) -> BuiltPanel:
    """`snapshots` (date, sku, price; stock, product, category) has a row for each SKU-day known.

    `covered` spans the imported files, and `until` is the last complete day.
    """
    lines = lines.with_columns(_DATE)
    listings = _listings(snapshots, aliases)
    if until is not None:
        lines, listings = (frame.filter(pl.col("date") <= until) for frame in (lines, listings))
    sales = sort_lines(lines, aliases)
    days, unobserved = shop_days(lines, listings["date"].unique(), covered, until)
    grid = Grid(pl.concat([sales.paid["sku"].unique(), listings["sku"].unique()]).unique().sort(), days)
    if 0 in grid.shape:
        return BuiltPanel(pl.DataFrame(schema=_EMPTY), sales.left_out, unobserved.to_list())
    if grid.shape[0] * grid.shape[1] > MAX_SKU_DAYS:
        raise InputError(
            f"{grid.shape[0]:,} SKUs over {grid.shape[1]:,} days ({days[0]} to {days[-1]}) is past "
            f"the limit of {MAX_SKU_DAYS:,} SKU-days. Check the dates, or use a shorter history."
        )
    paid, listings = grid.place(sales.paid), grid.place(listings)

    units = grid.total(paid, pl.col("quantity"))
    price, is_listed = _prices(grid, paid, listings)
    has_row, in_stock, stock = _availability(grid, units > 0, listings)
    columns = {"price": price, "units": units} | _subsidy(grid, paid, price) | {"in_stock": in_stock} | stock
    columns |= offers_in_orders(grid, paid, sales.gifts)
    if promotions:
        columns = with_promotions(columns, grid, promotions, price, timezone)
    if traffic is not None and traffic.height:
        columns |= _traffic(grid, merged_codes(traffic, aliases))
    panel = _as_frame(grid, has_row, columns, is_listed, _sku_facts(grid, paid, listings, costs))
    return BuiltPanel(panel, sales.left_out, unobserved.to_list())


def merged_codes(frame: pl.DataFrame, aliases: Sequence[Alias]) -> pl.DataFrame:
    """These rows carry no names, so only aliases of a whole code apply."""
    for alias in aliases:
        if (
            alias.product_name is None
            and alias.variation_name is None
            and alias.code not in (None, alias.sku)
        ):
            during = pl.col("date").is_between(alias.since or date.min, alias.until or date.max)
            renamed = pl.when(during, pl.col("sku") == alias.code).then(pl.lit(alias.sku)).otherwise("sku")
            frame = frame.with_columns(sku=renamed)
    return frame


def _listings(snapshots: pl.DataFrame | None, aliases: Sequence[Alias]) -> pl.DataFrame:
    listings = pl.DataFrame(schema=_SNAPSHOTS)
    if snapshots is None or snapshots.is_empty():
        return listings
    given = snapshots.select(
        pl.col(name).cast(dtype) for name, dtype in _SNAPSHOTS.items() if name in snapshots
    )
    return merged_codes(pl.concat([listings, given], how="diagonal"), aliases).filter(pl.col("price") > 0)


def _prices(grid: Grid, paid: pl.DataFrame, listings: pl.DataFrame) -> tuple[Floats, Mask]:
    """The price, and where it is known whether or not anything sold."""
    if listings.is_empty():
        return offered_prices(grid, paid), np.zeros(grid.shape, bool)
    snapped = grid.spread(listings, "price")
    unsnapped = paid.filter(pl.Series(snapped.ravel()).gather(paid["cell"]).is_nan())
    from_orders = offered_prices(grid, unsnapped)
    known = np.where(np.isnan(snapped), from_orders, snapped)
    held = bridged(snapped, _MISSED_SNAPSHOTS)
    is_listed = held == np.where(np.isnan(known), bridged(known, _MISSED_SNAPSHOTS), known)
    return np.where(is_listed, held, from_orders), is_listed


def _availability(grid: Grid, sold: Mask, listings: pl.DataFrame) -> tuple[Mask, Floats, dict[str, Floats]]:
    listed = np.zeros(grid.shape, bool)
    listed.ravel()[listings["cell"].to_numpy()] = True
    has_row, sold_out = on_sale(sold, listed)
    if listings["stock"].null_count() == listings.height:
        return has_row, np.where(sold_out, 0.0, 1.0), {}
    stock = grid.spread(listings, "stock")
    return has_row, np.where(sold_out | (stock <= 0), 0.0, 1.0), {"stock": stock}


def _subsidy(grid: Grid, paid: pl.DataFrame, price: Floats) -> dict[str, Floats]:
    """A subsidy belongs to a price, so it lasts through quiet days for as long as that price does."""
    if not (paid["subsidy"] > 0).any():
        return {}
    at_price = paid.filter(paid["price"] == pl.Series(price.ravel()).gather(paid["cell"]))
    daily = at_price.group_by("cell").agg(pl.col("subsidy").fill_null(0).median(), pl.first("price"))
    (subsidy, next_subsidy), (then, later) = (
        either_side(grid.spread(daily, name)) for name in ("subsidy", "price")
    )
    return {"subsidy": np.where(then == price, subsidy, np.where(later == price, next_subsidy, 0.0))}


def _traffic(grid: Grid, traffic: pl.DataFrame) -> dict[str, Floats]:
    """Reports skip SKUs with nothing to show, so on a reported day a missing row is 0."""
    columns, placed = {}, grid.place(traffic)
    for name in ("ad_spend", "impressions"):
        reported = grid.days.is_in(traffic.drop_nulls(name)["date"].unique().implode()).to_numpy()
        if reported.any():
            columns[name] = np.where(reported, grid.total(placed, pl.col(name)), np.nan)
    return columns


def _sku_facts(grid: Grid, paid: pl.DataFrame, listings: pl.DataFrame, costs: Iterable[Cost]) -> pl.DataFrame:
    """A row for each of the grid's SKUs. The seller's word comes first, then the latest listing or order."""
    facts = grid.skus.to_frame("sku").join(cost_frame(costs), on="sku", how="left", maintain_order="left")
    facts = facts.with_columns(product=pl.lit(None, pl.String))
    for source in (listings, paid):
        for name in ("category", "product"):
            known = source.select("row", "day", name).drop_nulls()
            latest = known.group_by("row").agg(pl.col(name).get(pl.col("day").arg_max()))
            found = pl.int_range(pl.len()).replace_strict(
                latest["row"], latest[name], default=None, return_dtype=pl.String
            )
            facts = facts.with_columns(pl.coalesce(name, found))
    facts = facts.select("category", "product", "unit_cost", "fee_rate")
    return facts.select(column for column in facts if column.null_count() < facts.height)


def _as_frame(
    grid: Grid, has_row: Mask, columns: dict[str, Floats], is_listed: Mask, facts: pl.DataFrame
) -> pl.DataFrame:
    rows, days = (pl.Series(index, dtype=pl.UInt32) for index in np.nonzero(has_row))
    measures = [
        pl.Series(name, values[has_row], nan_to_null=True).cast(pl.Int64 if name in _WHOLE else pl.Float64)
        for name, values in columns.items()
    ]
    source = pl.Series("price_source", PRICE_SOURCES).gather(pl.Series(~is_listed[has_row]).cast(pl.UInt32))
    keys = [grid.days.gather(days).alias("date"), grid.skus.gather(rows).alias("sku")]
    return pl.DataFrame([*keys, *measures[:2], source, *(fact.gather(rows) for fact in facts), *measures[2:]])
