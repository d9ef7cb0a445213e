"""The single-unit price on offer, as far as order lines reveal it.

Quantity tiers and parallel price lists put several prices on one SKU at once. Which of them shows up on a day
depends on who bought, so reading them as price changes would invent an elasticity.
"""

import numpy as np
import polars as pl

from connectors.panel.grid import Floats, Grid, either_side

_LEAST_EVIDENCE = 4  # cases, before a shop or SKU is believed to run several prices at once
_PARALLEL_SHARE = 0.02
_TIER_SHARE = 0.8
_PRIOR_LINES = 10
_ABSENCE_SURPRISE = 7.0  # a price is withdrawn once its absence has a chance below about 1 in 1,000

_row, _cell, _price, _quantity = pl.col("row"), pl.col("cell"), pl.col("price"), pl.col("quantity")


def offered_prices(grid: Grid, paid: pl.DataFrame) -> Floats:
    """NaN on days without a sale. `paid` holds paid lines, placed on the grid."""
    lines = paid.select(
        "row", "cell", "ordered_at", "price", "quantity", pl.col("in_bundle").fill_null(False)
    )
    lines = lines.drop_nulls("price")
    # Ties in time are broken at random: sorting them by price or quantity would hide that prices mix.
    moment = pl.col("ordered_at").dt.time().to_physical() // 10**9
    shuffle = pl.struct("price", "quantity", pl.int_range(pl.len())).hash() % 2**14
    lines = lines.sort((_cell.cast(pl.Int64) * 2**17 + moment) * 2**14 + shuffle.cast(pl.Int64))
    lines = lines.drop("ordered_at").with_columns(level=pl.struct("row", "price").hash())
    bulk = lines["level"].is_in(_bulk_levels(lines).implode())
    parallel = lines["row"].is_in(_rows_with_parallel_prices(lines.filter(~bulk)).implode())
    sightings = _sightings(lines.filter(~bulk | parallel))
    mixed = sightings["row"].is_in(lines["row"].filter(parallel).unique().implode())
    likeliest = ("in_bundle", -pl.col("lines"), "fewest", "price")
    simple = sightings.filter(~mixed).sort(likeliest).unique("cell", keep="first")
    prices = grid.spread(simple, "price")
    if mixed.any():
        prices = np.fmax(prices, _main_prices(grid, sightings.filter(mixed)))
    return _with_side_days(prices, lines["cell"])


def _sightings(lines: pl.DataFrame) -> pl.DataFrame:
    """A row for each price of each SKU-day."""
    return lines.group_by("cell", "level").agg(
        pl.first("row", "price"),
        pl.col("in_bundle").all(),
        lines=pl.len().cast(pl.Int32),
        fewest=_quantity.min(),
    )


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
        return (tiered.sum() >= _LEAST_EVIDENCE) & (tiered.mean() >= _TIER_SHARE)

    # Real price changes rarely fall between two orders of one day, so such pairs are the cleaner evidence.
    has_tiers = mostly(pl.col("tiered")) | mostly(pl.col("tiered").filter("same_day"))
    if not steps.select(has_tiers).item():
        steps = steps.filter(has_tiers.over("row"))
    levels = lines.group_by("level").agg(pl.first("row"), fewest=_quantity.min())
    undercuts = pl.col("level").is_in(steps.filter("tiered")["cheaper"].unique().implode())
    return levels.filter(undercuts, pl.col("fewest") > pl.min("fewest").over("row"))["level"]


def _rows_with_parallel_prices(lines: pl.DataFrame) -> pl.Series:
    """Where one order often pays another price than those just before and after it, within a day."""
    between = (_cell.shift() == _cell.shift(-1)) & (_price.shift() == _price.shift(-1))
    odd = lines.select("row", odd=_price != _price.shift(), between=between).filter("between")
    often = (pl.sum("odd") >= _LEAST_EVIDENCE) & (pl.mean("odd") >= _PARALLEL_SHARE)
    if odd.select(often).item():
        return lines["row"].unique()
    return odd.group_by("row").agg(often).filter("odd")["row"]


def _main_prices(grid: Grid, sightings: pl.DataFrame) -> Floats:
    """A spell of one price is a side price if it mostly shows while a more common one is in force."""
    # Time is counted in steps: the days on which the SKU sold.
    cells = sightings["cell"].to_numpy()
    seen = sightings.with_columns(step=pl.Series((np.cumsum(np.bincount(cells) > 0) - 1)[cells]))
    seen, spells = _spells(seen)
    rank = spells["spell"].arg_sort().cast(pl.Int64).to_numpy()[seen["spell"].to_numpy()]
    step = seen["step"].to_numpy()
    reached = spells.select(rank=pl.int_range(pl.len()), step=pl.int_ranges("start", "stop")).explode("step")
    reached_rank, reached_step = reached["rank"].to_numpy(), reached["step"].to_numpy()

    # A side price mustn't push out anything else, so the survivors are judged again.
    is_main = np.ones(spells.height, bool)
    for _ in range(3):
        in_force = np.full(step.max() + 1, -1)
        np.maximum.at(in_force, reached_step, np.where(is_main[reached_rank], reached_rank, -1))
        is_main = np.bincount(rank, in_force[step] > rank) * 2 <= np.bincount(rank)
    best = np.full(grid.shape, -1)
    np.maximum.at(best.ravel(), seen["cell"].to_numpy(), np.where(is_main[rank], rank, -1))
    prices: Floats = np.append(spells["price"].to_numpy(), np.nan)[best]
    return prices


def _spells(seen: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Numbers each price's runs of sightings, and lists them with the steps they reach, weakest first."""
    step, wait = pl.col("step"), pl.col("wait")
    seen = seen.sort("level", "step")
    seen = seen.with_columns(wait=pl.when(pl.col("level") == pl.col("level").shift()).then(step.diff()))
    # Long waits are cut short, so that this says how often a price shows while it is in force.
    chance = (pl.len() - 0.5) / (wait.clip(upper_bound=3 * wait.median()).sum() + 1.5)
    patience = seen.group_by("level").agg(patience=_ABSENCE_SURPRISE / -(1 - chance).log())
    seen = seen.join(patience, on="level", maintain_order="left")
    seen = seen.with_columns(spell=(wait > pl.col("patience") + 1).fill_null(True).cum_sum() - 1)
    start, stop = pl.col("start"), pl.col("stop")
    # A spell reaches past its first and last sighting, but a short one not far.
    reach = pl.min_horizontal(pl.col("patience") / 2, stop - start).cast(pl.Int64)
    # Its share of the orders while it ran says most about a price, but a long run is harder to get by chance.
    so_far = pl.Series(np.bincount(seen["step"].to_numpy() + 1, seen["lines"].to_numpy()).cumsum())
    share = pl.col("lines") / (pl.lit(so_far).gather(stop + 1) - pl.lit(so_far).gather(start) + _PRIOR_LINES)
    spells = (
        seen.group_by("spell")
        .agg(
            pl.first("row", "price", "patience"),
            pl.min("fewest"),
            pl.sum("lines"),
            start=step.min(),
            stop=step.max(),
            days=pl.len(),
        )
        .with_columns(
            weight=share * pl.col("days") ** 0.25,
            start=pl.max_horizontal(start - reach, start.min().over("row")),
            stop=pl.min_horizontal(stop + reach, stop.max().over("row")) + 1,
        )
        .sort("weight", -pl.col("fewest"), "price", "spell")
    )
    return seen, spells


def _with_side_days(prices: Floats, sale_cells: pl.Series) -> Floats:
    """A day with only bulk or side prices takes the price around it, unless that changed meanwhile."""
    cells = sale_cells.to_numpy()
    cells = cells[np.isnan(prices.ravel()[cells])]
    if len(cells):
        earlier, later = (side.ravel()[cells] for side in either_side(prices))
        agreed = np.fmin(earlier, later)
        prices.ravel()[cells] = np.where(agreed == np.fmax(earlier, later), agreed, np.nan)
    return prices
