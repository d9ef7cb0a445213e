"""The single-unit price on offer, as far as order lines reveal it.

Quantity tiers and parallel price lists put several prices on one SKU at once. Which of them shows up on a day
depends on who bought, so reading them as price changes would invent an elasticity.
"""

import numpy as np
import polars as pl

from connectors.panel.grid import Floats, Grid, either_side
from connectors.panel.price_lists import (
    LEAST_EVIDENCE,
    UNSURE,
    main_prices,
    rows_with_parallel_prices,
    sightings,
    taking_turns,
)

_TIER_SHARE = 0.8

_row, _cell, _price, _quantity = pl.col("row"), pl.col("cell"), pl.col("price"), pl.col("quantity")


def offered_prices(grid: Grid, paid: pl.DataFrame) -> Floats:
    """NaN on days without a sale. `paid` holds paid lines, placed on the grid."""
    lines = _in_time_order(paid)
    bulk = lines["level"].is_in(_bulk_levels(lines).implode())
    parallel = lines["row"].is_in(rows_with_parallel_prices(lines.filter(~bulk)).implode())
    prices = _most_paid(grid, lines.filter(~bulk & ~parallel))
    if parallel.any():
        prices = np.fmax(prices, main_prices(grid, lines.filter(parallel)))
        turns = grid.spread(taking_turns(lines.filter(parallel & ~bulk)), "price")
        prices = np.where(np.isnan(turns), prices, turns)
    prices = _with_side_days(prices, lines["cell"])
    return np.where(prices == UNSURE, np.nan, prices)


def _most_paid(grid: Grid, lines: pl.DataFrame) -> Floats:
    """Most days have one price, so only the others are counted."""
    mixed = lines.filter(_cell == _cell.shift(), _price != _price.shift())["cell"]
    likeliest = ("in_bundle", -pl.col("lines"), "fewest", "price")
    chosen = (
        sightings(lines.filter(_cell.is_in(mixed.implode()))).sort(likeliest).unique("cell", keep="first")
    )
    prices = grid.spread(lines, "price")
    prices.ravel()[chosen["cell"].to_numpy()] = chosen["price"].to_numpy()
    return prices


def _in_time_order(paid: pl.DataFrame) -> pl.DataFrame:
    """By SKU, then time. Ties fall at random, since sorting them by price would hide that prices mix."""
    second = pl.col("ordered_at").dt.time().to_physical() // 10**9
    order = pl.col("order_id").hash()
    shuffle = (order.xor(_price.hash()) % 2**14).cast(pl.Int64)
    lines = paid.select(
        *("row", "day", "cell", "price", "quantity"),
        pl.col("in_bundle").fill_null(False),
        order=order,
        level=pl.struct("row", "price").hash(),
        place=(_cell.cast(pl.Int64) * 2**17 + second) * 2**14 + shuffle,
    )
    lines = lines.drop_nulls("price").sort("place")
    # Lazada has a line for each unit, and an order is one piece of evidence however many lines it has.
    return lines.filter(
        pl.col("place").ne_missing(pl.col("place").shift()) | (pl.col("order") != pl.col("order").shift())
    ).drop("place")


def _bulk_levels(lines: pl.DataFrame) -> pl.Series:
    """Prices that only larger quantities ever paid, in SKUs or shops that show quantity tiers."""
    steps = lines.select(
        "row",
        changed=(_row == _row.shift()) & (_price != _price.shift()),
        tiered=(_price - _price.shift()) * (_quantity - _quantity.shift()) < 0,
        same_day=_cell == _cell.shift(),
        cheaper=pl.when(_price < _price.shift()).then("level").otherwise(pl.col("level").shift()),
    ).filter("changed")

    def mostly(tiered: pl.Expr) -> pl.Expr:
        return (tiered.sum() >= LEAST_EVIDENCE) & (tiered.mean() >= _TIER_SHARE)

    # Real price changes rarely fall between two orders of one day, so such pairs are the cleaner evidence.
    has_tiers = mostly(pl.col("tiered")) | mostly(pl.col("tiered").filter("same_day"))
    if not steps.select(has_tiers).item():
        steps = steps.filter(has_tiers.over("row"))
    levels = lines.group_by("level").agg(pl.first("row"), fewest=_quantity.min())
    undercuts = pl.col("level").is_in(steps.filter("tiered")["cheaper"].unique().implode())
    return levels.filter(undercuts, pl.col("fewest") > pl.min("fewest").over("row"))["level"]


def _with_side_days(prices: Floats, sale_cells: pl.Series) -> Floats:
    """A day with only bulk or side prices takes the price around it, unless that changed meanwhile."""
    cells = sale_cells.to_numpy()
    cells = cells[np.isnan(prices.ravel()[cells])]
    if len(cells):
        earlier, later = (side.ravel()[cells] for side in either_side(prices))
        agreed = np.fmin(earlier, later)
        prices.ravel()[cells] = np.where(agreed == np.fmax(earlier, later), agreed, np.nan)
    return prices
