"""Scores forecasts against what then sold."""

import numpy as np
import polars as pl

from models.curves import Floats
from models.posterior.forecast import cumulative
from policies.drift import find_alarm
from policies.monitoring import CARRY, DAYS, PIT_BINS, Scorecard

KEPT_DAYS = 400
DAY_EFFECT_PRECISION = 40.0  # a whole shop's sales stray about 16% from one day's forecast
MOVE_FADE = 0.8  # a day; an error in a SKU's level lasts about a week


def randomised_pit(units: Floats, mean: Floats, dispersion: Floats, rng: np.random.Generator) -> Floats:
    """Uniform when counts follow their negative-binomial forecasts (Czado, Gneiting and Held, 2009)."""
    below, upto = (cumulative(np.round(units) - less, mean, dispersion) for less in (1, 0))
    pit: Floats = below + rng.random(len(units)) * (upto - below)
    return pit


def score(scorecard: Scorecard, forecasts: pl.DataFrame, width: float, seed: int) -> Scorecard:
    """Add the days in `forecasts` that come after the last one scored.

    Rows hold date, sku, listing, units, perturbation, move (the rest of log price, from its usual level)
    and the forecast made beforehand: mean, dispersion and nudge_slope.
    """
    numbers = pl.col("units", "mean", "dispersion", "nudge_slope", "perturbation", "move").cast(pl.Float64)
    usable = forecasts.with_columns(numbers).filter(
        pl.all_horizontal(numbers.is_finite()), pl.col("mean") > 0
    )
    if scorecard.last_date is not None:
        usable = usable.filter(pl.col("date") > scorecard.last_date)
    for rows in usable.sort("date", "sku").partition_by("date"):
        scorecard = _add_day(scorecard, rows, width, seed)
    return scorecard


def _add_day(scorecard: Scorecard, rows: pl.DataFrame, width: float, seed: int) -> Scorecard:
    day = rows["date"][0]
    rows = rows.join(scorecard.carry, on="sku", how="left", maintain_order="left").with_columns(
        pl.col("last_nudge", "nudge_run", "move_run").fill_null(0),
        pl.col("last_slope").fill_null(pl.col("nudge_slope")),
    )
    units, mean, dispersion, nudge, move = (
        rows[name].to_numpy() for name in ("units", "mean", "dispersion", "perturbation", "move")
    )
    pit = randomised_pit(units, mean, dispersion, np.random.default_rng([seed, day.toordinal()]))
    summary = {
        "date": day,
        "rows": rows.height,
        "covered": int(((pit >= 0.05) & (pit <= 0.95)).sum()),
        "pit": np.histogram(pit, PIT_BINS, (0, 1))[0].tolist(),
        "width": width,
    }

    # What lifts the whole shop today is not an answer to any one price, so take it out first.
    weight = 1 / (1 + mean / dispersion)
    mean = mean * (weight @ units + DAY_EFFECT_PRECISION) / (weight @ mean + DAY_EFFECT_PRECISION)
    weight = 1 / (1 + mean / dispersion)
    residual, precision = weight * (units - mean), weight * mean
    learned = (rows["nudge_slope"] - rows["last_slope"]).to_numpy()
    # The median, because a SKU's slope also moves along its curve whenever its price does.
    summary["learned"] = float(np.quantile(learned, 0.5, weights=precision, method="inverted_cdf"))

    listing = rows["listing"].rank("dense").to_numpy()
    same_block = np.abs(nudge - rows["last_nudge"].to_numpy()) < 1e-3
    earlier = {
        "nudge": rows["nudge_run"].to_numpy() * same_block,
        "move": rows["move_run"].to_numpy() * MOVE_FADE,
    }
    runs = {}
    for kind, change in (("nudge", nudge), ("move", move)):
        centred = change - precision @ change / (precision.sum() + DAY_EFFECT_PRECISION)
        parts = centred * residual
        today, before = np.bincount(listing, parts), np.bincount(listing, earlier[kind])
        summary[f"{kind}_score"] = parts.sum()
        summary[f"{kind}_information"] = precision @ centred**2
        summary[f"{kind}_variance"] = today @ (today + 2 * before)
        runs[f"{kind}_run"] = earlier[kind] + parts

    days = pl.concat([scorecard.days.tail(KEPT_DAYS - 1), pl.DataFrame([summary], schema=DAYS)])
    days[-1, "alarm"] = find_alarm(days)
    carry = rows.with_columns(last_nudge="perturbation", last_slope="nudge_slope", **runs)
    return Scorecard(days, carry.select(CARRY.names()))
