"""The panel as dense [series, period] arrays. A series is one SKU in one shop."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from models.errors import NotEnoughData

Table = NDArray[np.floating[Any]]  # single precision, for speed
Mask = NDArray[np.bool_]

MAX_CELLS = 25_000_000
DAYS_PER_MONTH = 30.44
EPOCH = date(1970, 1, 1)


def with_shop(panel: pl.DataFrame) -> pl.DataFrame:
    """The panel with a `shop` column, empty where it names none."""
    shop = pl.col("shop").cast(pl.String).fill_null("") if "shop" in panel.columns else pl.lit("")
    return panel.with_columns(shop=shop)


def period_length(dates: pl.Series) -> int:
    """Days in a period, told from the dates: 1, a number of weeks, or 30 for months."""
    gaps = np.diff(dates.unique().sort().to_physical().to_numpy())
    if len(gaps) > 1 and gaps.min() >= 28 and np.any(gaps % 7):
        return 30
    common = int(np.gcd.reduce(gaps))
    return common if common and common % 7 == 0 else 1


def _periods_between(days: NDArray[np.int64], period_days: int) -> NDArray[np.int64]:
    return np.rint(days / (DAYS_PER_MONTH if period_days == 30 else period_days)).astype(np.int64)


def carry_forward(values: Table) -> Table:
    """Fill each NaN with the last value before it."""
    source = np.where(np.isnan(values), 0, np.arange(values.shape[1], dtype=np.int32))
    return np.take_along_axis(values, np.maximum.accumulate(source, axis=1), axis=1)


def carry_back(values: Table) -> Table:
    return carry_forward(values[:, ::-1])[:, ::-1]


def row_median(values: Table) -> Table:
    """Each row's lower median without its NaNs; NaN for an empty row."""
    middle = np.maximum((~np.isnan(values)).sum(axis=1) - 1, 0) // 2
    median: Table = np.sort(values, axis=1)[np.arange(len(values)), middle]
    return median


@dataclass(frozen=True)
class Grid:
    series: pl.DataFrame  # shop and sku, sorted, with the last category, product and price given
    rows: pl.DataFrame  # the panel rows that fall on the grid
    cells: NDArray[np.int64]  # each row's place in the flattened [series, period] array
    first_date: date
    periods: int
    period_days: int

    @classmethod
    def of(cls, panel: pl.DataFrame, max_days: int | None = None) -> Self:
        """Every series in the panel, over its last `max_days`. Later rows without sales add no period."""
        if panel.is_empty():
            raise NotEnoughData("There are no sales rows to learn from.")
        panel = with_shop(panel)
        known = panel["date"].filter(panel["units"].is_not_null()).unique()
        dates = (known if len(known) else panel["date"].unique()).sort()
        if max_days is not None:
            dates = dates.filter(dates > dates[-1] - timedelta(max_days))
        labels = [name for name in ("category", "product", "price") if name in panel.columns]
        series = panel.group_by("shop", "sku").agg(pl.col(labels).drop_nulls().last()).sort("shop", "sku")
        return cls.over(panel, series, dates[0], dates[-1], period_length(dates))

    @classmethod
    def over(
        cls, panel: pl.DataFrame, series: pl.DataFrame, first: date, last: date, period_days: int
    ) -> Self:
        """The given series from `first` to `last`; other rows are left out."""
        periods = int(_periods_between(np.array((last - first).days), period_days)) + 1
        if len(series) * periods > MAX_CELLS:
            raise NotEnoughData(
                f"{len(series):,} SKUs over {periods:,} periods is past the limit of {MAX_CELLS:,} "
                "SKU-periods in one fit. Fit fewer shops at once, or a shorter history."
            )
        panel = with_shop(panel)
        numbered = series.select("shop", "sku").with_row_index()
        keys = ["shop", "sku"]
        index = panel.select(keys).join(numbered, on=keys, how="left", maintain_order="left")["index"]
        place = index.cast(pl.Int64).fill_null(-1).to_numpy()
        days = panel["date"].to_physical().to_numpy().astype(np.int64) - (first - EPOCH).days
        period = _periods_between(days, period_days)
        inside = (place >= 0) & (period >= 0) & (period < periods)
        rows = panel if inside.all() else panel.filter(inside)
        return cls(series, rows, (place * periods + period)[inside], first, periods, period_days)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.series), self.periods

    @cached_property
    def shops(self) -> list[str]:
        return self.series["shop"].to_list()

    @cached_property
    def skus(self) -> list[str]:
        return self.series["sku"].to_list()

    @cached_property
    def dates(self) -> list[date]:
        step = DAYS_PER_MONTH if self.period_days == 30 else self.period_days
        return [self.first_date + timedelta(round(step * period)) for period in range(self.periods)]

    @property
    def first_period(self) -> int:
        """The first period's number on a calendar that all grids of this period length share."""
        return int(_periods_between(np.array((self.first_date - EPOCH).days), self.period_days))

    @cached_property
    def observed(self) -> Mask:
        """Where the panel has a row with known units."""
        return ~np.isnan(self.column("units", np.nan))

    def has(self, name: str) -> bool:
        return name in self.rows.columns and self.rows[name].null_count() < len(self.rows)

    def column(self, name: str, fill: float = 0.0) -> Table:
        """A numeric column; `fill` stands where the column, the row or the value is missing."""
        if not self.has(name):
            return np.full(self.shape, fill, np.float32)
        if name not in self._columns:
            self._columns[name] = self.rows[name].cast(pl.Float32).to_numpy()
        return self._scatter(self._columns[name], fill)

    def values(self, expression: pl.Expr, fill: float = 0.0) -> Table:
        return self._scatter(self.rows.select(expression.cast(pl.Float32)).to_series().to_numpy(), fill)

    @cached_property
    def _columns(self) -> dict[str, Table]:
        return {}

    def _scatter(self, values: Table, fill: float) -> Table:
        table = np.full(self.shape, fill, np.float32)
        finite = np.isfinite(values)
        table.reshape(-1)[self.cells] = values if finite.all() else np.where(finite, values, np.float32(fill))
        return table

    def groups(self, *names: str) -> NDArray[np.intp]:
        """Codes from 0 for series that share these labels. Series without a label share one."""
        labels = [pl.col(name) if name in self.series.columns else pl.lit("").alias(name) for name in names]
        codes = self.series.with_columns(labels).select(pl.struct(names).rank("dense")).to_series()
        return codes.to_numpy().astype(np.intp) - 1
