"""The console's charts."""

from collections.abc import Sequence
from dataclasses import astuple
from decimal import Decimal

import numpy as np
import polars as pl
from markupsafe import Markup

from agent.reports.charts import Bars, Layer, Line, Marks, Points, Spans, chart
from agent.services.products import Demand
from agent.shop import Shop
from policies.gate import COVERAGE_BAND
from policies.monitoring import MEMORY, Scorecard
from policies.shelf import Estimate

SHOWN_DAYS = 120


def curves(demand: Demand, shop: Shop, today: Decimal, suggested: Sequence[Decimal]) -> list[Markup]:
    prices = [point.price for point in demand.curve]
    untried = [(prices[0], demand.lowest_seen), (demand.highest_seen, prices[-1])]
    starts, ends = (
        np.clip([span for span in untried if span[0] < span[1]], prices[0], prices[-1]).reshape(-1, 2).T
    )
    guides = (
        Marks("Today's price", [float(today)]),
        Marks("Suggested", [float(price) for price in suggested]),
        Spans("Never tried", starts, ends),
    )

    def draw(title: str, values: Sequence[Estimate], from_zero: bool) -> Markup:
        mean, lower, upper = zip(*map(astuple, values), strict=True)
        line = Line("Expected, with likely range", prices, mean, lower, upper)
        return chart(title, line, *guides, x_label=_priced("Price", shop), from_zero=from_zero)

    units = draw("Units a day at each price", [point.units for point in demand.curve], True)
    if profits := [point.profit for point in demand.curve if point.profit]:
        return [draw(_priced("Profit a day at each price", shop), profits, False), units]
    return [units]


def history(rows: pl.DataFrame, shop: Shop) -> list[Markup]:
    if (rows := rows.tail(SHOWN_DAYS)).is_empty():
        return []
    dates, price = rows["date"], rows["price"].cast(pl.Float64)
    promoted = _spans(rows, "Campaign or flash sale", "campaign", "flash")
    nudged = _where(rows, "perturbation")
    prices: list[Layer] = [
        Line("Price", dates, price, steps=True),
        promoted,
        Points("Experiment", dates.filter(nudged), price.filter(nudged)),
        _spans(rows, "Voucher or bundle", "voucher", "bundle_min_qty"),
    ]
    sales: list[Layer] = [Bars("Sold", dates, rows["units"].cast(pl.Float64)), promoted]
    if "mean" in rows.columns and rows["mean"].is_not_null().any():
        sales.append(Line("Forecast made beforehand", dates, *rows.select("mean", "lower", "upper")))
    return [chart(_priced("Price", shop), *prices, from_zero=False), chart("Units sold", *sales)]


def calibration(scorecard: Scorecard) -> list[tuple[Markup, str]]:
    """Each chart with how to read it."""
    if (days := scorecard.days.tail(MEMORY)).is_empty():
        return []
    dates, (low, high) = days["date"], (np.full(days.height, 100 * end) for end in COVERAGE_BAND)
    week = days.select(
        100 * pl.col("covered").rolling_sum(7, min_samples=1) / pl.col("rows").rolling_sum(7, min_samples=1)
    )
    coverage = chart(
        "Sales that landed inside their forecast range (%)",
        Line("Past 7 days", dates, week.to_series()),
        Points("Each day", dates, 100 * days["covered"] / days["rows"]),
        Line("Target", dates, (low + high) / 2, low, high),
        from_zero=False,
    )
    counts = np.array(scorecard.pit_histogram(), float)
    edges = np.linspace(0, 100, len(counts) + 1)
    spread = chart(
        "Where sales fell within their forecasts (% of sales)",
        Bars("Seen", (edges[:-1] + edges[1:]) / 2, 100 * counts / max(counts.sum(), 1)),
        Line("If forecasts are honest", [0, 100], [100 / len(counts)] * 2),
        x_label="From far below the forecast to far above it",
    )
    return [
        (
            coverage,
            "Each forecast is a range meant to hold 9 sales figures in 10. The line should keep to the band.",
        ),
        (spread, "The bars should be about level. Tall ends mean overconfidence; a slope means bias."),
    ]


def _priced(title: str, shop: Shop) -> str:
    return f"{title} ({shop.currency})" if shop.currency else title


def _where(rows: pl.DataFrame, *columns: str) -> pl.Series:
    """Whether any of these columns is there and not zero."""
    on = [pl.col(name).cast(pl.Float64).fill_null(0) != 0 for name in columns if name in rows.columns]
    return rows.select(pl.any_horizontal(pl.col("date").is_null(), *on)).to_series()


def _spans(rows: pl.DataFrame, label: str, *columns: str) -> Spans:
    on = _where(rows, *columns)
    starts, ends = (rows["date"].filter(on & ~on.shift(step, fill_value=False)) for step in (1, -1))
    return Spans(label, starts, ends)
