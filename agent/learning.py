"""The daily step that the daemon, the demo and `Pricer` share: score new days, then learn from them."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from models import mahcem
from models.errors import FitFailed
from models.posterior import Posterior
from policies.monitoring import Scorecard
from policies.scoring import score

# A backlog is scored in stretches with a refit after each, so that no forecast is very stale.
SHORTEST_STRETCH = 7
MOST_STRETCHES = 12
WIDTH_DRAWS = 32
ROUNDING = 0.015  # a base price worked back from a rounded nudge can be off by this much


@dataclass(frozen=True)
class Update:
    posterior: Posterior
    scorecard: Scorecard
    forecasts: pl.DataFrame  # the rows just scored, with the forecasts made before learning them
    failure: str | None  # why `posterior` is not the newest


def update(
    panel: pl.DataFrame,
    posterior: Posterior | None,
    scorecard: Scorecard,
    seed: int,
    fit: Callable[..., Posterior] = mahcem.fit,
) -> Update:
    """Bring one shop up to date with its whole `panel`. Revised days are learned again but scored once.

    An optional `closed_loop` column marks the days whose price the agent set with no person's say. Such a
    price rests only on a random draw and on sales that the model has seen, so it can't follow demand in the
    hidden way a seller does, and the model counts its moves as experiment. The drift check does not.
    """
    panel = _with_loop_moves(panel)
    if posterior is None:
        return Update(fit(_for_model(panel)), scorecard, pl.DataFrame(), None)
    sold = panel.filter(pl.col("units").is_not_null())
    known = max(posterior.last_date, scorecard.last_date or date.min)
    new_days = sold.filter(pl.col("date") > known)["date"].unique().sort().to_list()
    length = max(SHORTEST_STRETCH, -(-len(new_days) // MOST_STRETCHES))
    stretches = [new_days[first : first + length] for first in range(0, len(new_days), length)]

    forecasts, failure = [], None
    for number, days in enumerate(stretches or [[]], start=1):
        if days:
            forecasts.append(_forecast(posterior, sold.filter(pl.col("date").is_between(days[0], days[-1]))))
            scorecard = score(scorecard, forecasts[-1], _slope_width(posterior), seed)
        so_far = panel.filter(pl.col("date") <= days[-1]) if number < len(stretches) else panel
        try:
            posterior, failure = fit(_for_model(so_far), previous=posterior), None
        except FitFailed as error:
            failure = str(error)
    return Update(posterior, scorecard, pl.concat(forecasts) if forecasts else pl.DataFrame(), failure)


def _number(rows: pl.DataFrame, name: str, absent: float) -> pl.Expr:
    return pl.col(name).cast(pl.Float64).fill_null(absent) if name in rows.columns else pl.lit(absent)


def _with_loop_moves(panel: pl.DataFrame) -> pl.DataFrame:
    """Add `loop_move`: how far the closed loop has taken each log base price since a person last set it."""
    if "closed_loop" not in panel.columns or not panel["closed_loop"].any():
        return panel.with_columns(loop_move=0.0)
    own = pl.col("closed_loop").fill_null(False)
    regular = (_number(panel, "flash", 0.0) == 0) & (own | (_number(panel, "campaign", 0.0) == 0))
    base = pl.when(regular).then(pl.col("price").cast(pl.Float64).log() - _number(panel, "perturbation", 0.0))
    sku = pl.col("sku").cast(pl.Categorical).to_physical()  # numbers sort far faster than names
    rows = panel.select(sku, "date", own=own, base=base).with_row_index().sort("sku", "date")
    first = pl.col("sku").ne_missing(pl.col("sku").shift())
    held = pl.when(first).then(pl.col("base").fill_null(np.nan)).otherwise("base").forward_fill()
    rows = rows.with_columns(step=pl.when(~first).then(held.diff()).fill_nan(0).fill_null(0))
    by_person = (~pl.col("own") & (pl.col("step").abs() > ROUNDING)) | first
    total = (pl.col("step") * pl.col("own")).cum_sum()
    moves = rows.select(loop_move=total - pl.when(by_person).then(total).forward_fill()).to_series()
    return panel.with_columns(moves.clone().scatter(rows["index"], moves))


def _for_model(panel: pl.DataFrame) -> pl.DataFrame:
    unconfounded = _number(panel, "perturbation", 0.0) + pl.col("loop_move")
    return panel.with_columns(perturbation=unconfounded).drop("loop_move", "closed_loop", strict=False)


def _forecast(posterior: Posterior, rows: pl.DataFrame) -> pl.DataFrame:
    facts = rows.filter(_number(rows, "in_stock", 1.0) > 0).select(
        "date",
        "sku",
        "units",
        pl.col("price").cast(pl.Float64),
        listing=pl.coalesce("product", "sku") if "product" in rows.columns else "sku",
        perturbation=_number(rows, "perturbation", 0.0),
    )
    predicted = posterior.forecast(_for_model(rows)).select(
        "date", "sku", "mean", "dispersion", "median", "lower", "upper", "nudge_slope"
    )
    usual = posterior.elasticities().select("sku", "usual_price")
    move = (pl.col("price") / pl.col("usual_price")).log() - pl.col("perturbation")
    scored = facts.join(predicted, on=("date", "sku")).join(usual, on="sku")
    return scored.with_columns(move=move.fill_nan(None).fill_null(0)).drop("usual_price").sort("date", "sku")


def _slope_width(posterior: Posterior) -> float:
    """Posterior sd of the shop's elasticity, averaged over SKUs by what their sales can tell."""
    curves = posterior.curves(WIDTH_DRAWS, seed=0)
    units = np.nan_to_num(curves.base_units.mean(0))
    weights = units / (1 + units / curves.dispersion) + 1e-9
    return float(np.average(curves.elasticity, axis=1, weights=weights).std(ddof=1))
