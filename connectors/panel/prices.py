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
    """Prices that only larger quantities ever paid, in SKUs or shops where the larger order is the cheaper."""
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
    """A price is a side price if it mostly appears while a more common one is still in force."""
    level = pl.col("level")
    ranked = (
        sightings.group_by("level")
        .agg(pl.first("price"), pl.min("fewest"), days=pl.len())
        .sort("days", -pl.col("fewest"), "price")
    )
    # From here on `level` is the rank, and time is counted in the SKU's days with a sale.
    cells = sightings["cell"].to_numpy()
    sale_day = np.cumsum(np.bincount(cells) > 0) - 1
    seen = sightings.select(
        "row",
        "cell",
        level=level.replace_strict(ranked["level"], pl.int_range(ranked.height, eager=True)),
        step=pl.Series(sale_day[cells]),
    ).sort(level * 2**31 + pl.col("step"))
    rank, step = seen["level"].to_numpy(), seen["step"].to_numpy()
    outranked = np.bincount(rank, _best_in_force(seen)[step] > rank) * 2 > np.bincount(rank)
    best = np.full(grid.shape, -1)
    np.maximum.at(best.ravel(), seen["cell"].to_numpy(), np.where(outranked[rank], -1, rank))
    prices: Floats = np.append(ranked["price"].to_numpy(), np.nan)[best]
    return prices


def _best_in_force(seen: pl.DataFrame) -> Floats:
    """For each sale day, the highest rank whose absence from it could be chance."""
    step, level = pl.col("step"), pl.col("level")
    # The median wait between sightings says how often a price shows while in force, however often it isn't.
    waits = seen.select("level", wait=pl.when(level == level.shift()).then(step.diff()))
    usual = waits.group_by("level").agg(
        pl.col("wait").clip(upper_bound=3 * pl.median("wait")).sum(), n=pl.len()
    )
    chance = (pl.col("n") - 0.5) / (pl.col("wait") + 1.5)
    patience = usual.sort("level").select(_ABSENCE_SURPRISE / -(1 - chance).log()).to_series().to_numpy()
    limits = seen.group_by("row").agg(first=step.min(), last=step.max())
    patient = pl.Series(patience[seen["level"].to_numpy()])
    spells = (
        seen.with_columns(patience=patient, spell=(waits["wait"] > patient + 1).fill_null(True).cum_sum())
        .group_by("spell")
        .agg(pl.first("row", "level", "patience"), start=step.min(), stop=step.max(), n=pl.len())
        .join(limits, on="row")
    )
    # A spell reaches past its first and last sighting, but a short one not far.
    reach = pl.min_horizontal(pl.col("patience") / 2, pl.col("stop") - pl.col("start")).cast(pl.Int64)
    start = pl.max_horizontal(pl.col("start") - reach, "first")
    covered = spells.select(
        "level", step=pl.int_ranges(start, pl.min_horizontal(pl.col("stop") + reach, "last") + 1)
    )
    covered = covered.explode("step")
    best = np.full(seen["step"].to_numpy().max() + 1, -1.0)
    np.maximum.at(best, covered["step"].to_numpy(), covered["level"].cast(pl.Float64).to_numpy())
    return best


def _with_side_days(prices: Floats, sale_cells: pl.Series) -> Floats:
    """A day with only bulk or side prices takes the price around it, unless that changed meanwhile."""
    cells = sale_cells.to_numpy()
    cells = cells[np.isnan(prices.ravel()[cells])]
    if len(cells):
        earlier, later = (side.ravel()[cells] for side in either_side(prices))
        agreed = np.fmin(earlier, later)
        prices.ravel()[cells] = np.where(agreed == np.fmax(earlier, later), agreed, np.nan)
    return prices
