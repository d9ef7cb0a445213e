"""Finds the main price where several run at once: a web and a trade list, say, or deals for some buyers.

A level is one price of one SKU. A spell is a run of its sightings with no gap too long for chance.
Lines come sorted by SKU and time.
"""

import numpy as np
import polars as pl

from connectors.panel.grid import Floats, Grid, Ints, Mask

LEAST_EVIDENCE = 4  # cases, before a shop or SKU is believed to run several prices at once
UNSURE = -1.0
_PARALLEL_SHARE = 0.02
_LEADING_SHARE = 0.5  # of a price's neighbours in a day's orders, that pay it too
_LONG_ORDER = 5  # lines
_LIST_GAP = 0.25  # in log price
_ABSENCE_SURPRISE = 7.0  # a price is withdrawn once its absence has a chance below about 1 in 1,000
_PRIOR_DAYS = 5
_SHORTEST_SPELL = 3  # sale days; a briefer price may be a change, or one buyer's deal
_HANDOVER = 2  # the old price ran, and the new one runs, at least this many times as long as they overlap
_SWEEP_ORDERS, _SWEEP_SHARE = 8, 0.8

_cell, _price, _step = pl.col("cell"), pl.col("price"), pl.col("step")


def sightings(lines: pl.DataFrame) -> pl.DataFrame:
    """A row for each price of each SKU-day."""
    return lines.group_by("cell", "level").agg(
        pl.first("row", "price"),
        pl.col("in_bundle").all(),
        lines=pl.len().cast(pl.Int32),
        fewest=pl.min("quantity"),
    )


def rows_with_parallel_prices(lines: pl.DataFrame) -> pl.Series:
    """Where one order often pays another price than those just before and after it, within a day."""
    between = (_cell.shift() == _cell.shift(-1)) & (_price.shift() == _price.shift(-1))
    odd = lines.select("row", odd=_price != _price.shift(), between=between).filter("between")
    often = (pl.sum("odd") >= LEAST_EVIDENCE) & (pl.mean("odd") >= _PARALLEL_SHARE)
    if odd.select(often).item():
        return lines["row"].unique()
    return odd.group_by("row").agg(often).filter("odd")["row"]


def taking_turns(lines: pl.DataFrame) -> pl.DataFrame:
    """The lines at prices that lead their days and hardly mix with each other, as nudges do.

    These are real changes however brief, whatever side prices run beside them.
    """
    same = _price == _price.shift()
    pairs = lines.select("level", before=pl.col("level").shift(), same=same).filter(
        lines.select(_cell == _cell.shift()).to_series()
    )
    ends = pl.concat([pairs.select("level", "same"), pairs.select(level="before", same="same")])
    leads = (pl.sum("same") >= 2 * LEAST_EVIDENCE) & (pl.mean("same") >= _LEADING_SHARE)
    levels = ends.group_by("level").agg(leads).filter("same")["level"]
    leading = lines.filter(pl.col("level").is_in(levels.implode()))
    steps = leading.select("row", switch=~same, same_day=_cell == _cell.shift())
    steps = steps.filter(pl.col("row") == pl.col("row").shift())
    # Parallel prices would switch within a day as readily as overnight.
    switch, same_day = pl.col("switch"), pl.col("same_day")
    by_chance = same_day.sum() * (switch & ~same_day).sum() / ((~same_day).sum() + 1)
    rows = steps.group_by("row").agg(turns=by_chance >= _ABSENCE_SURPRISE * (1 + (switch & same_day).sum()))
    return leading.filter(pl.col("row").is_in(rows.filter("turns")["row"].implode()))


def main_prices(grid: Grid, lines: pl.DataFrame) -> Floats:
    """NaN where a day has only side prices: those that mostly show while a stronger one is in force."""
    seen = _in_spells(sightings(lines.filter(~pl.col("level").is_in(_other_lists(lines).implode()))))
    spells = _ranked_spells(seen)
    rank = spells["spell"].arg_sort().cast(pl.Int64).to_numpy()[seen["spell"].to_numpy()]
    step = seen["step"].to_numpy()
    reached = spells.select(rank=pl.int_range(pl.len()), step=pl.int_ranges("start", "stop")).explode("step")
    reached_rank, reached_step = reached["rank"].to_numpy(), reached["step"].to_numpy()

    # A side price mustn't push out anything else, so the survivors are judged again.
    is_main = np.ones(spells.height, bool)
    for _ in range(3):
        in_force = np.full(step.max() + 1, -1)
        np.maximum.at(in_force, reached_step, np.where(is_main[reached_rank], reached_rank, -1))
        outranked = np.bincount(rank, in_force[step] > rank) * 2 > np.bincount(rank)
        is_main = ~outranked | spells["sweeps"].to_numpy()

    most_orders_then_rank = seen["lines"].cast(pl.Int64).to_numpy() * spells.height + rank
    best = np.full(grid.shape, -1)
    np.maximum.at(best.ravel(), seen["cell"].to_numpy(), np.where(is_main[rank], most_orders_then_rank, -1))
    is_sure = pl.col("sweeps") | (pl.col("days") >= _SHORTEST_SPELL) | (_price == _price.last().over("row"))
    prices = spells.select(pl.when(is_sure).then(_price).otherwise(UNSURE)).to_series().to_numpy()
    cells = np.flatnonzero(best >= 0)
    winners = best.ravel()[cells] % spells.height
    main = np.full(grid.shape, np.nan)
    main.ravel()[cells] = np.where(_in_handover(winners), UNSURE, prices[winners])
    return main


def _in_handover(winners: Ints) -> Mask:
    """After a change, some buyers pay the old price for a while. Which one leads on those days is chance.

    `winners` has the leading spell of each sale day, by SKU and date. A handover is brief beside the two
    spells that it joins, which tells it from prices that are set by turns.
    """
    first = np.unique(winners, return_index=True)[1]
    last = len(winners) - 1 - np.unique(winners[::-1], return_index=True)[1]
    first, last = np.sort(first), last[np.argsort(first)]
    start, stop = first[1:], last[:-1] + 1
    brief = (start < stop) & (_HANDOVER * (stop - start) <= np.minimum(start - first[:-1], last[1:] - stop))
    edges = np.bincount(start[brief], minlength=len(winners)) - np.bincount(
        stop[brief], minlength=len(winners)
    )
    return edges.cumsum() > 0


def _other_lists(lines: pl.DataFrame) -> pl.Series:
    """Prices paid by long orders that pay much more or less throughout than the day's other long orders."""
    markup = pl.col("markup")
    orders = (
        lines.select("row", "day", "order", markup=_price.log())
        .with_columns(markup - markup.mean().over("row"))
        .group_by("order")
        .agg(pl.first("day"), markup.mean(), pl.len())
        .filter(pl.col("len") >= _LONG_ORDER)
        .filter(pl.len().over("day") > 2, (markup - markup.median().over("day")).abs() > _LIST_GAP)
    )
    levels = (
        lines.select("row", "level", other=pl.col("order").is_in(orders["order"].implode()))
        .group_by("level")
        .agg(pl.first("row"), pl.mean("other") > 1 / 3)
    )
    return levels.filter("other", ~pl.col("other").all().over("row"))["level"]


def _in_spells(seen: pl.DataFrame) -> pl.DataFrame:
    """Time is counted in steps: the days on which the SKU sold."""
    cells = seen["cell"].to_numpy()
    day_lines = np.bincount(cells, seen["lines"].to_numpy())
    seen = seen.with_columns(step=(np.cumsum(day_lines > 0) - 1)[cells], day_lines=day_lines[cells])
    seen = seen.sort(pl.col("level") // 2**26 * 2**26 + _step.cast(pl.UInt64))  # by level, then step
    seen = seen.with_columns(wait=pl.when(pl.col("level") == pl.col("level").shift()).then(_step.diff()))
    wait = pl.col("wait")
    # Long waits are cut short, so that this says how often a price shows while it is in force.
    chance = (pl.len() - 0.5) / (wait.clip(upper_bound=3 * wait.median()).sum() + 1.5)
    patience = seen.group_by("level").agg(patience=_ABSENCE_SURPRISE / -(1 - chance).log())
    seen = seen.join(patience, on="level", maintain_order="left")
    return seen.with_columns(spell=(wait > pl.col("patience") + 1).fill_null(True).cum_sum() - 1)


def _ranked_spells(seen: pl.DataFrame) -> pl.DataFrame:
    """Each spell with the steps that it reaches, weakest first."""
    spells = seen.group_by("spell").agg(
        pl.first("row", "price", "patience"),
        pl.min("fewest"),
        pl.sum("lines", "day_lines"),
        days_won=(pl.col("lines") / pl.col("day_lines")).sum(),
        start=_step.min(),
        stop=_step.max(),
        days=pl.len(),
    )
    start, stop, days = pl.col("start"), pl.col("stop"), pl.col("days")
    # A campaign price takes nearly all the other orders of the days it shows on. A side price doesn't.
    same, others = pl.col("lines") - days, pl.col("day_lines") - days
    # A spell reaches past its first and last sighting, but a short one not far.
    reach = pl.min_horizontal(pl.col("patience") / 2, stop - start).cast(pl.Int64)
    return spells.with_columns(
        sweeps=(same >= _SWEEP_ORDERS) & (same >= _SWEEP_SHARE * others),
        # Its share of the orders says most about a price, but a long run is harder to get by chance.
        strength=(pl.col("days_won") / (stop - start + _PRIOR_DAYS) * days**0.25).round(9),
        start=pl.max_horizontal(start - reach, start.min().over("row")),
        stop=pl.min_horizontal(stop + reach, stop.max().over("row")) + 1,
    ).sort("strength", -pl.col("fewest"), "price", "spell")
