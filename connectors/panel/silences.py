"""Tells a day without demand from a day unseen. A silence counts as zero unless chance can't explain it."""

from collections.abc import Sequence
from datetime import date
from statistics import median

import numpy as np
import polars as pl

from connectors.panel.grid import Floats, Mask, neighbours

_SHOP_SURPRISE = 7.0  # expected orders; none at all then has a chance of about 1 in 1,000
_SKU_SURPRISE = (
    12.0  # stricter, because one SKU's demand wanders and a dear price must be able to sell nothing
)
_NEARBY_DAYS = 14
_SKU_NEARBY_DAYS = 60
_SHORTEST_STOCK_OUT = 3


def shop_days(
    lines: pl.DataFrame, listed_days: pl.Series, covered: Sequence[tuple[date, date]], until: date | None
) -> tuple[pl.Series, pl.Series]:
    """The days on which the shop was observed, and those in between on which it wasn't."""
    counts = (
        lines.select("date", orders=pl.col("order_id").hash()).group_by("date").agg(pl.n_unique("orders"))
    )
    ends = pl.concat([counts["date"], listed_days]).sort()
    if ends.is_empty():
        return ends, ends
    days = pl.date_range(ends[0], until or ends[-1], eager=True).alias("date")
    orders = days.replace_strict(counts["date"], counts["orders"], default=0).cast(pl.Float64).to_numpy()
    unseen = _closed_weekdays(orders, days)
    if covered:
        inside = pl.any_horizontal(pl.col("date").is_between(*span) for span in covered)
        outside = days.to_frame().select(~inside & ~pl.col("date").is_in(listed_days.implode()))
        unseen |= outside.to_series().to_numpy() & (orders == 0)
    unseen[~unseen] = _gaps(orders[~unseen])
    return days.filter(pl.Series(~unseen)), days.filter(pl.Series(unseen))


def _closed_weekdays(orders: Floats, days: pl.Series) -> Mask:
    weekday = days.dt.weekday().to_numpy()
    seen = np.bincount(weekday, orders, 8)
    expected = np.bincount(weekday, minlength=8) * _daily_rate(orders)
    closed: Mask = ((seen == 0) & (expected >= _SHOP_SURPRISE))[weekday]
    return closed


def _gaps(orders: Floats) -> Mask:
    """Each silence is judged by the quieter of the stretches on either side, since shops grow and shrink."""
    edges = np.diff(np.r_[0, orders == 0, 0])
    gaps = np.zeros(len(orders), bool)
    silences = np.flatnonzero(edges).reshape(-1, 2).tolist()
    for start, stop in silences:
        reach = max(_NEARBY_DAYS, stop - start)
        sides = orders[max(start - reach, 0) : start], orders[stop : stop + reach]
        telling = [side for side in sides if len(side) >= _NEARBY_DAYS // 2] or [np.concatenate(sides)]
        expected = min(map(_daily_rate, telling)) * (stop - start)
        # Among many silences, the longest is long by chance.
        gaps[start:stop] = expected >= _SHOP_SURPRISE + np.log(len(silences))
    return gaps


def _daily_rate(orders: Floats) -> float:
    """An ordinary day's orders, which a few campaign days don't raise."""
    if not len(orders):
        return 0.0
    by_quiet_days = -np.log((np.count_nonzero(orders == 0) + 1) / (len(orders) + 1))
    return float(max(median(orders.tolist()), by_quiet_days))


def unlikely_silences(sold: Mask) -> Mask:
    """Runs of days without a sale that are too long for how often the SKU sold around them."""
    count = sold.shape[1]
    rows, days = np.nonzero(sold)
    next_sale = np.where(np.diff(rows, append=-1) == 0, np.roll(days, -1), count)
    long = next_sale - days > _SHORTEST_STOCK_OUT
    rows, start, stop = rows[long], days[long] + 1, next_sale[long]
    sales_before = np.pad(sold.cumsum(axis=1, dtype=np.int32), ((0, 0), (1, 0)))
    low = np.maximum(start - _SKU_NEARBY_DAYS, sold.argmax(axis=1)[rows])
    high = np.minimum(stop + _SKU_NEARBY_DAYS, count)
    nearby = (high - low) - (stop - start)
    quiet = nearby - (sales_before[rows, high] - sales_before[rows, low])
    unlikely = -np.log((quiet + 1) / (nearby + 1)) * (stop - start) >= _SKU_SURPRISE
    edges = np.zeros((len(sold), count + 1), np.int8)
    edges[rows[unlikely], start[unlikely]] = 1
    edges[rows[unlikely], stop[unlikely]] = -1
    return edges.cumsum(axis=1, dtype=np.int8)[:, :-1] > 0


def on_sale(sold: Mask, listed: Mask) -> tuple[Mask, Mask]:
    """The days from launch to delisting, and those among them when orders alone suggest a stock-out."""
    silent = unlikely_silences(sold)
    seen = sold | listed
    launched = np.logical_or.accumulate(seen, axis=1)
    never_again = ~np.logical_or.accumulate(seen[:, ::-1], axis=1)[:, ::-1]
    off_sale = silent & never_again
    if listed.any():
        # A snapshot covers the whole shop. A SKU missing from the latest one is off the shelf, unless it
        # goes on selling under a code that snapshots have never had.
        latest = neighbours(listed.max(axis=0))[0]
        missing = (latest >= 0) & ~listed[:, latest]
        off_sale |= missing & (never_again | np.logical_or.accumulate(listed, axis=1))
    return seen | (launched & ~off_sale), silent & ~listed
