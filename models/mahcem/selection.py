"""Which rows can teach about price when orders are the only record of it."""

import numpy as np
import polars as pl

from models.panel import Grid, Mask, Table, carry_back, carry_forward
from models.posterior.features import log_prices

SAME_PRICE = 0.002  # in logs
HAZARD_DAYS = 21


def usable_rows(grid: Grid) -> tuple[Mask, Table | None]:
    """The rows to fit, and the likelihood's `stay` where some prices come from orders.

    Quiet periods count when the next sale is at the price of the last one. That favours short waits,
    since long ones more often end at a new price, and `stay` undoes it. A first sale at a new price
    says only how much sold, given that something did.
    """
    price = log_prices(grid)
    known = ~np.isnan(price)
    selling = grid.observed & (grid.column("in_stock", 1) > 0)
    never_priced = ~known.any(axis=1, keepdims=True)
    from_orders = grid.values(pl.col("price_source") == "orders") > 0 if grid.has("price_source") else None
    if from_orders is None or not (from_orders & selling).any():
        return selling & (known | never_priced), None

    before = np.pad(carry_forward(price)[:, :-1], ((0, 0), (1, 0)), constant_values=np.nan)
    after = carry_back(price)
    unchanged = np.abs(after - before) < SAME_PRICE
    quiet = from_orders & ~known & (grid.column("units") == 0)
    still_waiting = np.isnan(after)
    used = selling & (known | never_priced | (quiet & (unchanged | still_waiting)))
    stay = np.where(unchanged, _survival(price, grid.period_days), 0)
    return used, np.where(from_orders & known, stay, 1).astype(np.float32)


def _survival(price: Table, period_days: int) -> Table:
    """[period] the chance that a price lasts another period, from series with sales on two in a row."""
    change = np.abs(np.diff(price, axis=1, prepend=np.nan))
    pairs, kept = (~np.isnan(change)).sum(axis=0), (change < SAME_PRICE).sum(axis=0)
    overall = (kept.sum() + 9) / (pairs.sum() + 10)
    reach = HAZARD_DAYS // period_days // 2

    def nearby(values: Table) -> Table:
        return np.convolve(np.pad(values, reach), np.ones(2 * reach + 1), "valid").astype(np.float32)

    survival: Table = (nearby(kept) + 10 * overall) / (nearby(pairs) + 10)
    return survival
