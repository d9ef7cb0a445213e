"""A dated table as the model sees it: standardised, with each driver's lags beside each outcome."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import polars as pl

from models.curves import Codes, Floats
from models.errors import NotEnoughData
from models.panel import DAYS_PER_MONTH, Mask

MAX_PERIODS = 10_000
MAX_LAG_TERMS = 400  # drivers x (lags + 1)

_BASE_ROWS = 30
_ROWS_PER_DRIVER = 10
_FEWEST_MOVES = 3
_MOST_BLANK = 0.2
_LEAST_KEPT = 0.7
_RECENT = 28


@dataclass(frozen=True)
class Series:
    """Rows are the periods with an outcome and a full window of lags, then the periods to forecast."""

    dates: list[date]  # [row]
    step_days: float
    period: Codes  # [row]
    outcome: Floats  # [observed row]
    lagged: Floats  # [row, driver, lag]
    controls: Floats  # [row, control]
    outcome_mean: float
    outcome_sd: float
    driver_mean: Floats
    driver_sd: Floats

    @property
    def observed(self) -> int:
        return len(self.outcome)

    @property
    def time(self) -> Floats:
        """Standardised over the observed rows."""
        seen = self.period[: self.observed]
        standardised: Floats = (self.period - seen.mean()) / seen.std()
        return standardised


def prepare(
    table: pl.DataFrame,
    outcome: str,
    drivers: Sequence[str],
    controls: Sequence[str],
    lags: int,
    horizon: int,
) -> Series:
    """Rows after the last outcome are plans to forecast. Drivers are interpolated across gaps."""
    numbers = pl.col(outcome, *drivers, *controls).cast(pl.Float64)
    table = table.select("date", pl.when(numbers.is_finite()).then(numbers)).sort("date")
    complete = table.select(pl.all_horizontal(pl.col(outcome, *drivers).is_not_null())).to_series().to_numpy()
    _check_enough(table, complete, outcome, drivers, lags)
    table, complete = table[int(complete.argmax()) :], complete[complete.argmax() :]

    gaps = np.diff(table["date"].to_physical().to_numpy())
    step = float(np.quantile(gaps, 0.5, method="lower"))
    period = np.cumsum([0, *np.maximum(np.rint(gaps / step), 1)]).astype(np.intp)
    seen = _usable(table.select(drivers), complete, period, lags)
    last = int(period[seen][-1])
    end = max(last + horizon, int(period[-1]))
    if end > MAX_PERIODS + horizon:
        raise NotEnoughData(f"The dates span {end:,} periods, past the limit of {MAX_PERIODS:,}. Use fewer.")
    rows = np.concatenate([period[seen], np.arange(last + 1, end + 1)])
    dates = table["date"].filter(seen).to_list()
    dates += _dates_after(dates[-1], step, end - last)

    def on_every_period(name: str) -> Floats:
        values = table[name].to_numpy()
        known = ~np.isnan(values)
        if not known.any():
            return np.zeros(end + 1)
        recent = values[known][-_RECENT:].mean()
        return np.asarray(np.interp(np.arange(end + 1), period[known], values[known], right=recent))

    spend = np.column_stack([on_every_period(name) for name in drivers])
    spend_mean, spend_sd = spend[: last + 1].mean(0), spend[: last + 1].std(0)
    lagged = ((spend - spend_mean) / spend_sd)[rows[:, None] - np.arange(lags + 1)].transpose(0, 2, 1)
    others = np.column_stack([*(on_every_period(name)[rows] for name in controls), _seasons(dates, step)])
    others = others[:, np.ptp(others[: seen.sum()], axis=0) > 0]
    others = (others - others[: seen.sum()].mean(0)) / others[: seen.sum()].std(0)
    y = table[outcome].to_numpy()[seen]
    if np.ptp(y) == 0:
        raise NotEnoughData(f"{outcome} never changes after the first {lags} periods: nothing to explain.")
    mean, sd = float(y.mean()), float(y.std())
    return Series(dates, step, rows, (y - mean) / sd, lagged, others, mean, sd, spend_mean, spend_sd)


def _check_enough(
    table: pl.DataFrame, complete: Mask, outcome: str, drivers: Sequence[str], lags: int
) -> None:
    if len(drivers) * (lags + 1) > MAX_LAG_TERMS:
        raise NotEnoughData(
            f"{len(drivers)} driver(s) over lags 0 to {lags} is past the limit of {MAX_LAG_TERMS} "
            "lag weights. Use fewer drivers or lags."
        )
    if len(repeated := table["date"].filter(table["date"].is_duplicated())):
        raise NotEnoughData(f"{repeated[0]} has several rows. This model needs one row for each date.")
    with_outcome = table.drop_nulls(outcome)
    for name in drivers:
        if with_outcome[name].null_count() > _MOST_BLANK * len(with_outcome):
            raise NotEnoughData(
                f"{name} is empty on {with_outcome[name].null_count():,} of {len(with_outcome):,} dates. "
                f"It is needed on at least {1 - _MOST_BLANK:.0%} of them; write 0 where there was none."
            )
    needed = (
        _BASE_ROWS + _ROWS_PER_DRIVER * len(drivers) + 2 * lags + table.drop("date", outcome, *drivers).width
    )
    if (have := int(complete.sum())) < needed:
        raise NotEnoughData(
            f"{len(drivers)} driver(s) with {lags} lags need at least {needed} dates with every value, "
            f"and there are {have}. Add {needed - have} more, or use fewer lags or drivers."
        )
    for name in drivers:
        if (moves := np.count_nonzero(np.diff(table[name].to_numpy()[complete]))) < _FEWEST_MOVES:
            raise NotEnoughData(
                f"{name} changes {moves} time(s). Telling its effect from the trend needs at least "
                f"{_FEWEST_MOVES} changes."
            )


def _usable(drivers: pl.DataFrame, complete: Mask, period: Codes, lags: int) -> Mask:
    """Rows after a gap are left out, since the echo of unknown drivers looks like a change of trend.

    They stay where gaps are routine, as with a shop closed on Sundays, and at the end, where forecasts start.
    """
    known = period[~np.isnan(drivers.to_numpy()).any(1)]
    in_window = np.searchsorted(known, period, side="right") - np.searchsorted(known, period - lags)
    usable: Mask = complete & (period >= lags)
    certain: Mask = usable & ((in_window > lags) | (period >= period[usable][-1] - lags))
    return certain if certain.sum() >= _LEAST_KEPT * usable.sum() else usable


def _seasons(dates: list[date], step: float) -> Floats:
    """Indicators of the weekday in daily data, and of the month in four or more years of monthly data."""
    if step == 1:
        return np.eye(7)[[day.weekday() for day in dates], 1:]
    if _months(step) == 1 and len(dates) >= 48:
        return np.eye(12)[[day.month - 1 for day in dates], 1:]
    return np.empty((len(dates), 0))


def _months(step: float) -> int:
    """Months in a step, or 0 where it is not a whole number of them."""
    months = round(step / DAYS_PER_MONTH)
    return months if abs(step - months * DAYS_PER_MONTH) < 2 else 0


def _dates_after(last: date, step: float, count: int) -> list[date]:
    if months := _months(step):
        return [pl.Series([last]).dt.offset_by(f"{months * n}mo")[0] for n in range(1, count + 1)]
    return [last + timedelta(step * n) for n in range(1, count + 1)]
