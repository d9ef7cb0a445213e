"""What the network knows of each product in each period: earlier sales and prices, today's promotions."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from models.curves import Codes, Floats, Neighbours
from models.icdn import counts
from models.icdn.history import History, delayed
from models.icdn.pooled import Pooled
from models.icdn.surface import Array

_DRIFTS = np.array([0.004, 0.04, 0.4])  # a level's variance per week, over the noise's: slow, usual, fast
_FIRST_DOUBT = 2.0  # variance of a new product's log level
_PRICE_SCALE = 5.0
_SHARED_SKU_SHOPS = 3
_LABEL_BUCKET = 64


@dataclass(frozen=True)
class Levels:
    """Kalman filters of log demand at the usual price, each [speed, series, period], from earlier periods.

    They step over gaps, start a new product from nothing, and read a zero as the weak evidence it is.
    """

    latest: Floats  # [series] the usual-speed level after the last period
    level: Floats
    doubt: Floats  # variance
    price: Floats  # the log price at which the level was earned
    promotion: Floats  # likewise for the promotions' lift
    index: Floats  # and for the category's price index


def track_levels(history: History, pooled: Pooled) -> Levels:
    series, periods = history.units.shape
    counted = history.recorded & history.offered
    drift = _DRIFTS[:, None] * pooled.variance * history.period_days / 7
    typical = np.log(history.units[history.usable] + 0.5).mean()
    level = np.full((len(drift), series), typical)
    doubt, paid = np.full_like(level, _FIRST_DOUBT), np.zeros((3, *level.shape))
    record = np.empty((periods, 5, *level.shape), np.float32)
    drivers = np.stack([history.log_price, pooled.promotion, history.index])[:, None]
    for period in range(periods):
        record[period] = level, doubt, *paid
        seen, expected = counted[:, period], level + pooled.lift[:, period]
        variance = doubt + pooled.variance
        gap = counts.surprise(history.units[:, period], expected, variance)
        gain = seen * doubt / (variance + np.exp(-expected - gap))
        level = level + seen * doubt / variance * gap
        doubt = np.minimum(doubt * (1 - gain) + drift, _FIRST_DOUBT)
        paid += gain * (drivers[..., period] - paid)
    return Levels(level[1], *np.moveaxis(record, 0, -1).copy())


@dataclass(frozen=True)
class Tokens:
    names: tuple[str, ...]
    values: NDArray[np.float32]  # [series, period, feature]
    vocabulary: tuple[str, ...]
    labels: Codes  # [series, label] one more than the place in `vocabulary`, or 0
    level: Floats  # [series, period] the pooled model's log demand at usual prices
    doubt: Floats  # [series, period] variance of that level
    earned_price: Floats  # [series, period] the log price at which that level was earned
    earned_index: Floats  # [series, period] the same for the category's price index
    earned_promotion: Floats  # [series, period] and for the promotions' lift
    latest_level: Floats  # [series]

    @classmethod
    def of(cls, history: History, pooled: Pooled, vocabulary: tuple[str, ...] = ()) -> "Tokens":
        """Labels keep the places that they have in `vocabulary`, so that old embeddings still apply."""
        levels = track_levels(history, pooled)
        features = {
            name: np.clip(x, -8, 8).astype(np.float32) for name, x in _features(history, pooled, levels)
        }
        labels = _labels(history.series)
        vocabulary = tuple(dict.fromkeys([*vocabulary, *(str(label) for label in labels.flat if label)]))
        place = {label: n + 1 for n, label in enumerate(vocabulary)}
        return cls(
            names=tuple(features),
            values=np.stack(list(features.values()), axis=-1),
            vocabulary=vocabulary,
            labels=np.array([[place.get(label, 0) for label in row] for row in labels], np.int32),
            level=levels.level[1] + pooled.promotion,
            doubt=levels.doubt[1],
            earned_price=levels.price[1],
            earned_index=levels.index[1],
            earned_promotion=levels.promotion[1],
            latest_level=levels.latest,
        )

    @property
    def label_rows(self) -> int:
        """Rows of the embedding table, with room to spare so that a new category compiles nothing."""
        return _LABEL_BUCKET * (len(self.vocabulary) // _LABEL_BUCKET + 1)


def _labels(series: pl.DataFrame) -> NDArray[np.object_]:
    """A SKU gets an embedding only where several shops sell it; alone it would learn its own noise."""
    return series.select(
        "shop:" + pl.col("shop"),
        category="category:" + pl.col("category"),
        sku=pl.when(pl.len().over("sku") >= _SHARED_SKU_SHOPS).then("sku:" + pl.col("sku")),
    ).to_numpy()


def _mean_of_others(history: History, column: str) -> Neighbours:
    group = history.series[column].rank("dense").to_numpy().astype(np.intp) - 1
    return Neighbours(group, 1 / np.bincount(group)[group], np.ones(1))


def _features(history: History, pooled: Pooled, levels: Levels) -> Iterator[tuple[str, Array]]:
    """Scales are fixed and nothing counts time, so features mean the same in any currency and year."""
    slow, level, fast = levels.level
    miss = (history.recorded & history.offered) * counts.surprise(
        history.units, level + pooled.lift, pooled.variance
    )
    last_miss = delayed(miss)
    price = _PRICE_SCALE * history.log_price

    yield "level", (level - level[history.usable].mean()) / 2
    yield "doubt", np.sqrt(levels.doubt[1])
    yield "slow level", 2 * (slow - level)
    yield "fast level", 2 * (fast - level)
    yield "last miss", last_miss
    yield "miss before", delayed(last_miss)
    yield "last price", delayed(price)
    yield "price before", delayed(delayed(price))
    for speed, name in enumerate(("slow", "usual", "fast")):
        yield f"{name} price", _PRICE_SCALE * levels.price[speed]
        yield f"{name} promotion", 2 * levels.promotion[speed]
    yield "promotion", pooled.promotion
    yield "last promotion", delayed(pooled.promotion)
    yield from history.controls.items()

    def rivals(values: Array) -> Floats:
        return history.category.shift(values.T).T

    yield "rivals' promotion", 3 * rivals(pooled.promotion)
    yield "rivals' last promotion", 3 * rivals(delayed(pooled.promotion))
    yield "rivals' last miss", 2 * rivals(last_miss)
    yield "rivals' last price", _PRICE_SCALE * delayed(history.index)
    yield "rivals' usual price", _PRICE_SCALE * levels.index[1]
    yield "rivals on offer", 2 * rivals(history.offered - 1.0)
    yield "shop's last miss", 2 * _mean_of_others(history, "shop").shift(last_miss.T).T
    elsewhere = _mean_of_others(history, "sku")
    yield "last miss elsewhere", elsewhere.shift(last_miss.T).T
    yield "trend elsewhere", 2 * elsewhere.shift((level - slow).T).T
