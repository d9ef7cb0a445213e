"""The SKU-by-day arrays that the panel is built in."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.signedinteger[Any]]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Grid:
    """Only observed days have a column, so neighbouring columns may be more than a day apart."""

    skus: pl.Series  # sorted
    days: pl.Series  # sorted

    @property
    def shape(self) -> tuple[int, int]:
        return self.skus.len(), self.days.len()

    def place(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Those rows, with a `sku` and a `date`, that are on the grid, with their `row`, `day` and `cell`."""
        numbers = self.days.to_physical().to_numpy()
        wanted = frame["date"].to_physical().to_numpy() - numbers[0] + 1
        columns = np.full(numbers[-1] - numbers[0] + 3, -1, np.int32)
        columns[numbers - numbers[0] + 1] = np.arange(len(numbers))
        placed = frame.with_columns(
            row=pl.col("sku").cast(pl.Enum(self.skus), strict=False).to_physical().cast(pl.Int32),
            day=pl.Series(columns.take(wanted, mode="clip")),
        ).with_columns(cell=pl.col("row") * self.shape[1] + pl.col("day"))
        return placed.filter(pl.col("row").is_not_null(), pl.col("day") >= 0)

    def total(self, placed: pl.DataFrame, amount: pl.Expr) -> Floats:
        weights = placed.select(amount.cast(pl.Float64).fill_null(0)).to_series().to_numpy()
        sums = np.bincount(placed["cell"].to_numpy(), weights, self.shape[0] * self.shape[1])
        return sums.astype(np.float64, copy=False).reshape(self.shape)

    def spread(self, placed: pl.DataFrame, column: str) -> Floats:
        """NaN where there is no value."""
        values = np.full(self.shape, np.nan)
        values.ravel()[placed["cell"].to_numpy()] = placed[column].cast(pl.Float64).to_numpy()
        return values


def neighbours(known: Mask) -> tuple[Ints, Ints]:
    """The nearest known day at or before each day (else -1), and at or after it (else the day count)."""
    count = known.shape[-1]
    days = np.arange(count, dtype=np.int32)
    before = np.maximum.accumulate(np.where(known, days, -1), axis=-1)
    after = np.minimum.accumulate(np.where(known, days, count)[..., ::-1], axis=-1)[..., ::-1]
    return before, after


def either_side(values: Floats) -> tuple[Floats, Floats]:
    """The nearest value that isn't NaN, looking back and looking ahead."""
    before, after = neighbours(~np.isnan(values))
    return (
        np.take_along_axis(values, before.clip(0), axis=-1),
        np.take_along_axis(values, after.clip(max=values.shape[-1] - 1), axis=-1),
    )


def bridged(values: Floats, longest: int) -> Floats:
    """Fills short gaps between equal values."""
    before, after = neighbours(~np.isnan(values))
    earlier, later = either_side(values)
    return np.where((earlier == later) & (after - before <= longest + 1), earlier, values)
