"""Lets ICDN's cross effects stand in for MA-HCEM's substitution term, where they forecast better."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.special import stdtrit

from models.curves import Codes, DemandCurves, Floats, Neighbours
from models.icdn.result import DemandMap

_BLOCK_DAYS = 3  # prices are set by block, so days within one are not separate evidence
_FEWEST_BLOCKS = 7
_CONFIDENCE = 0.975


@dataclass(frozen=True)
class Rivals(Neighbours):
    """The category's pull, and on top of it each SKU's closest rivals."""

    rival: Codes  # [sku, slot]
    slope: Floats  # [draw, sku, slot]

    def shift(self, log_change: Floats) -> Floats:
        return np.asarray(super().shift(log_change) + (self.slope * log_change[..., self.rival]).sum(-1))

    def spillover(self, profit: Floats) -> Floats:
        pull = np.moveaxis(self.slope * profit[..., None], (-2, -1), (0, 1))
        totals = np.zeros((len(pull), *pull.shape[2:]))
        np.add.at(totals, self.rival, pull)
        return super().spillover(profit) + np.moveaxis(totals, 0, -1)


def with_cross_effects(
    curves: DemandCurves, demand: DemandMap, seed: int = 0, shop: str | None = None
) -> DemandCurves:
    """`curves` with ICDN's cross effects. Own-price effects stay, and so does all of a SKU new to ICDN."""
    places = demand.places(shop)
    row = np.array([places.get(sku, -1) for sku in curves.skus])
    known = row >= 0
    position = np.full(len(demand.series), -1)
    position[row[known]] = np.flatnonzero(known)
    rival = position[demand.rival[row]]

    draws = len(curves.elasticity)
    noise = np.random.default_rng(seed).standard_normal((draws, len(row), rival.shape[1] + 1)) * (draws > 1)
    effect = demand.surface.category[row] + demand.columns["category_sd"][row] * noise[..., 0]
    slope = demand.surface.cross[row, :, 1] + demand.cross_sd[row] * noise[..., 1:]
    rivals = Rivals(
        group=demand.columns["group"][row],
        weight=known * demand.columns["share"][row],
        effect=known * effect,
        rival=np.maximum(rival, 0),
        slope=(known[:, None] & (rival >= 0)) * slope,
    )
    kept = [] if known.all() else [replace(term, effect=~known * term.effect) for term in curves.neighbours]
    return replace(curves, neighbours=(rivals, *kept))


@dataclass(frozen=True)
class Contest:
    icdn_wins: bool
    days: int  # held out
    gain: float  # in log likelihood over those days
    detail: str


def _block(demand: DemandMap) -> int:
    return max(_BLOCK_DAYS // demand.period_days, 1)


def periods_needed(demand: DemandMap) -> int:
    """Held-out periods before the comparison can go ICDN's way."""
    return _FEWEST_BLOCKS * _block(demand)


def compare_cross_effects(
    demand: DemandMap, curves: DemandCurves, scored: pl.DataFrame, shop: str | None = None
) -> Contest:
    """Swaps the substitution term in MA-HCEM's forecasts for ICDN's, and sees which fits the sales better.

    `curves` is the posterior mean (`draws=0`). `scored` holds forecasts made before their day, with
    date, sku, price, units, mean and dispersion. Only days after those that ICDN learned from count.
    """
    rows = (
        scored.filter(pl.col("date") > demand.last_date, pl.col("mean") > 0, pl.col("sku").is_in(curves.skus))
        .drop_nulls("units")
        .select(
            "date",
            pl.col("price", "units", "mean", "dispersion").cast(pl.Float64),
            place=pl.col("sku").replace_strict(curves.skus, range(len(curves.skus)), return_dtype=pl.Int64),
            day=pl.col("date").rank("dense").cast(pl.Int64) - 1,
        )
    )
    days, unit = rows["date"].n_unique(), "days" if demand.period_days == 1 else "periods"
    if days < periods_needed(demand):
        detail = f"{days} held-out {unit} so far; the comparison needs {periods_needed(demand)}."
        return Contest(False, days, 0.0, detail)

    day, place = rows["day"].to_numpy(), rows["place"].to_numpy()
    change = np.zeros((days, len(curves.skus)))
    change[day, place] = np.nan_to_num(np.log(rows["price"].to_numpy() / curves.usual_price[place]))
    theirs, ours = (
        sum((term.shift(change) for term in each.neighbours), 0 * change)
        for each in (curves, with_cross_effects(curves, demand, shop=shop))
    )
    # A SKU's level and a day's lift were fitted along with MA-HCEM's term, so they can't judge it.
    swap = rows.with_columns(swap=(ours - theirs)[day, place])
    for shared in ("place", "day"):
        swap = swap.with_columns(pl.col("swap") - pl.col("swap").mean().over(shared))
    units, mean, dispersion, log_ratio = swap.select("units", "mean", "dispersion", "swap").to_numpy().T
    gain = units * log_ratio - (units + dispersion) * np.log1p(
        mean * np.expm1(log_ratio) / (mean + dispersion)
    )

    by_block = np.bincount(day // _block(demand), gain)
    standard_error = by_block.std(ddof=1) / np.sqrt(len(by_block))
    wins = bool(by_block.mean() > stdtrit(len(by_block) - 1, _CONFIDENCE) * standard_error)
    verdict = "better than" if wins else "no better than"
    detail = f"Over {days} held-out {unit}, the network's cross effects forecast {verdict} the main model's."
    return Contest(wins, days, float(gain.sum()), detail)
