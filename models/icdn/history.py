"""A panel as the arrays that ICDN reads."""

from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import polars as pl

from models.curves import Floats, Neighbours
from models.errors import NotEnoughData
from models.icdn import counts
from models.mahcem.selection import usable_rows
from models.panel import Grid, Mask, carry_back
from models.posterior.calendar import calendar_features
from models.posterior.features import Features, build_features, learn_context, listings, log_prices
from models.posterior.terms import BUNDLE

_NEAREST_KNOT = 0.1
_ON_SALE_DAYS = 28
_SHOCK_SD = 0.1
# Factors that bring each control to about unit size. Impressions and rank are absent: price causes them.
_CONTROLS = {
    **dict.fromkeys(("campaign", "flash", "restocked", "low_stock", "ads", "ads_carried"), 1),
    **dict(zip(BUNDLE, (1, 10, 1), strict=True)),
    "voucher": 10,
    "competitor_price": 5,
}


@dataclass(frozen=True)
class History:
    """Arrays are [series, period] unless marked. Anything summarised comes from the first `known` periods."""

    series: pl.DataFrame  # shop, sku, category, listing, usual_price, lowest_seen, highest_seen
    dates: list[date]
    period_days: int
    known: int
    units: Floats  # 0 where not recorded
    listed: Mask  # has a row
    recorded: Mask  # has a row with its units
    offered: Mask  # listed and in stock
    usable: Mask  # to learn from: known, in stock, and at a price not selected by having sold
    log_price: Floats  # of price over usual price
    index: Floats  # the other log prices in the category, weighted by their share of its sales
    price_parts: Features  # the nudge, and the last week's mean of log price and of the nudge
    controls: Features
    knots: Floats  # [series, 2]
    category: Neighbours

    @classmethod
    def of(cls, panel: pl.DataFrame, until: date | None = None) -> "History":
        """Periods from `until` on can be forecast, but not learned from."""
        grid = past = Grid.of(panel)
        if until is not None:
            grid, past = _split(panel, grid, until)
        context = learn_context(past)
        # A SKU launched later is centred on its first price.
        first_price = np.exp(carry_back(log_prices(grid))[:, 0])
        usual = np.where(np.isnan(context.usual_price), first_price, context.usual_price)
        features, _ = build_features(grid, replace(context, usual_price=usual))

        used, stay = usable_rows(past)
        usable = np.pad(
            used & (True if stay is None else stay > 0), ((0, 0), (0, grid.periods - past.periods))
        )
        listed = grid.values(pl.col("date").is_not_null()) > 0
        offered = listed & (grid.column("in_stock", 1) > 0)
        log_price = np.where(np.logical_or.accumulate(listed, axis=1), features["price"], 0)
        category = Neighbours(context.group["category_price"], context.weight["category_price"], np.ones(1))

        scales = _CONTROLS | dict.fromkeys(context.other_controls, 1)
        controls = {name: scale * features[name] for name, scale in scales.items() if name in features}
        controls = {name: values for name, values in controls.items() if values[usable].any()}
        for n, days in enumerate(calendar_features(grid.dates, grid.period_days).T):
            controls[f"calendar {n}"] = np.broadcast_to(days.astype(np.float32), grid.shape)
        series = grid.series.select(
            "shop",
            "sku",
            category=pl.col("category").fill_null("") if "category" in grid.series.columns else pl.lit(""),
            listing=listings(grid),
            usual_price=usual,
            lowest_seen=context.lowest_price,
            highest_seen=context.highest_price,
        )
        return cls(
            series=series,
            dates=grid.dates,
            period_days=grid.period_days,
            known=past.periods,
            units=grid.column("units").astype(float).clip(0),
            listed=listed,
            recorded=grid.observed,
            offered=offered,
            usable=usable,
            log_price=log_price,
            index=category.shift(np.where(offered, log_price, 0).T).T.copy(),
            price_parts={
                "nudge": features["price"] - features["bias"],
                "recent price": features["lag"],
                "recent nudge": features["lag"] - features["lag_bias"],
            },
            controls=controls,
            knots=_knots(log_price, usable),
            category=category,
        )

    def residuals(self, mean: Floats, variance: float) -> tuple[Floats, Floats]:
        """Scores of the usable cells, less what moved the whole shop that period, and their information."""
        residual, weight = (self.usable * part for part in counts.score(self.units, mean, variance))
        _, first, shop = np.unique(self.series["shop"].rle_id(), return_index=True, return_inverse=True)
        shock = np.add.reduceat(residual, first) / (np.add.reduceat(weight, first) + _SHOCK_SD**-2)
        return residual - weight * shock[shop], weight

    @property
    def on_sale(self) -> Mask:
        """[series] listed in the last weeks, or not launched yet."""
        recent = self.listed[:, -max(_ON_SALE_DAYS // self.period_days, 1) :]
        return np.asarray(recent.any(1) | ~self.listed.any(1))


def _split(panel: pl.DataFrame, grid: Grid, until: date) -> tuple[Grid, Grid]:
    """The grid out to the last row, sold or planned, and its part before `until`."""
    dates = panel["date"].unique().sort()
    if not grid.first_date < until <= dates[-1]:
        raise NotEnoughData(
            f"A backtest needs rows before and from {until}; these run from {dates[0]} to {dates[-1]}."
        )
    whole, past = (
        Grid.over(panel, grid.series, grid.first_date, last, grid.period_days)
        for last in (dates[-1], dates.filter(dates < until)[-1])
    )
    return whole, past


def _knots(log_price: Floats, usable: Mask) -> Floats:
    """The 5% and 95% quantiles of each series' prices, kept clear of its usual price."""
    ordered = np.sort(np.where(usable, log_price, np.inf), axis=1)
    places = np.rint(np.maximum(usable.sum(1, keepdims=True) - 1, 0) * [0.05, 0.95]).astype(int)
    ends = np.nan_to_num(np.take_along_axis(ordered, places, axis=1), posinf=0)
    return np.asarray(np.clip(ends, [-np.inf, _NEAREST_KNOT], [-_NEAREST_KNOT, np.inf]))


def delayed(values: Floats) -> Floats:
    """Each period gets the value of the one before."""
    return np.pad(values[:, :-1], ((0, 0), (1, 0)))
