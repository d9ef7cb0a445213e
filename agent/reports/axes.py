"""Axes: where a number or a date falls, and which round values to label."""

import math
from dataclasses import dataclass
from datetime import date

import numpy as np
from numpy.typing import NDArray

_TICKS = 5
_MONTH_STEPS = (1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200)


def number(value: float) -> str:
    """A number as short as it can be read: 0.042, 3.14, 1,250, 4,500,000."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value + 0.0:.3g}"


def _label_numbers(values: list[float], step: float) -> list[str]:
    for unit, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if max(map(abs, values)) >= 10 * unit or step >= unit:
            return [f"{value / unit:,g}{suffix}" if value else "0" for value in values]
    return [f"{value + 0.0:,.10g}" for value in values]


def _round_step(span: float) -> float:
    power = 10.0 ** math.floor(math.log10(span / _TICKS))
    return next(size * power for size in (1, 2, 5, 10, 20) if size * power * _TICKS >= span)


@dataclass(frozen=True)
class Axis:
    """A range of numbers, or of dates as their ordinals."""

    low: float
    high: float
    dated: bool = False

    @classmethod
    def covering(cls, values: NDArray[np.float64], *, dated: bool = False, margin: float = 0.0) -> "Axis":
        """The range of the finite `values`. The margin never carries it across zero."""
        finite = values[np.isfinite(values)]
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
        flat = math.isclose(low, high)
        room = (1.0 if dated else abs(high) / 10 or 1.0) if flat else (high - low) * margin
        return cls(
            max(low - room, 0) if low >= 0 else low - room,
            min(high + room, 0) if high <= 0 and low < 0 else high + room,
            dated,
        )

    def percent(self, values: NDArray[np.float64] | float) -> NDArray[np.float64]:
        return np.asarray(100 * (values - self.low) / (self.high - self.low)).round(2)

    def say(self, value: float) -> str:
        return date.fromordinal(round(value)).isoformat() if self.dated else number(value)

    def ticks(self) -> list[tuple[float, str]]:
        """Round values in the range, each as (percent along the axis, label)."""
        values, labels = self._date_ticks() if self.dated else self._number_ticks()
        return [(float(self.percent(value)), label) for value, label in zip(values, labels, strict=True)]

    def _number_ticks(self) -> tuple[list[float], list[str]]:
        step = _round_step(self.high - self.low)
        values = [n * step for n in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]
        return values, _label_numbers(values, step)

    def _date_ticks(self) -> tuple[list[float], list[str]]:
        first, last = date.fromordinal(math.ceil(self.low)), date.fromordinal(math.floor(self.high))
        span = (last - first).days
        if span <= 90:
            step = next(days for days in (1, 2, 7, 14, 21) if days * _TICKS > span)
            days = [date.fromordinal(day) for day in range(first.toordinal(), last.toordinal() + 1, step)]
            labels = [f"{day.day} {day:%b}" for day in days]
        else:
            step = next((n for n in _MONTH_STEPS if n * 30.5 * _TICKS >= span), _MONTH_STEPS[-1])
            months = range(first.year * 12 + first.month - (first.day == 1), last.year * 12 + last.month)
            days = [date(month // 12, month % 12 + 1, 1) for month in months if month % step == 0]
            labels = [f"{day:%Y}" if step >= 12 else f"{day:%b %Y}" for day in days]
        return [day.toordinal() for day in days], labels
