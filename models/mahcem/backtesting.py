"""Forecast each period before learning from it."""

from collections.abc import Callable
from datetime import date

import polars as pl

from models.errors import NotEnoughData
from models.mahcem.fitting import fit
from models.panel import with_shop


def backtest(
    panel: pl.DataFrame, start: date, progress: Callable[[int, int], None] = lambda done, total: None
) -> pl.DataFrame:
    """Rows from `start` on, forecast from earlier sales and their own prices and promotions."""
    panel = with_shop(panel).sort("date", maintain_order=True)
    later = panel.filter(pl.col("date") >= start).partition_by("date")
    seen = len(panel) - sum(len(rows) for rows in later)
    if not seen or not later:
        first, last = panel["date"][0], panel["date"][-1]
        raise NotEnoughData(
            f"A backtest needs rows before and from {start}; these run from {first} to {last}."
        )
    posterior, forecasts = None, []
    for done, rows in enumerate(later, 1):
        # Rows without their sales let SKUs launched that day start from the prior.
        posterior = fit(
            pl.concat([panel[:seen], rows.with_columns(units=None)], how="vertical_relaxed"), posterior
        )
        forecasts.append(posterior.forecast(rows))
        seen += len(rows)
        progress(done, len(later))
    return pl.concat(forecasts).select("date", "shop", "sku", "units", "mean", "median", "lower", "upper")
