"""The page that `fit --report` writes: charts for the best sellers, and a searchable row for every SKU."""

from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl
from markupsafe import Markup

from agent.reports import summary
from agent.reports.charts import Bars, Interval, Line, Marks, Points, chart, interval_chart
from agent.reports.findings import Findings
from agent.reports.page import render
from models.curves import Floats
from models.panel import with_shop

_CHARTED = 12
_PRICES = 15
_REACH = 0.25  # in logs either side of the usual price, at most
_PRICE_STEP = 0.03
_RECENT_PERIODS = 60


def render_report(panel: pl.DataFrame, findings: Findings) -> str:
    overview = summary.Overview.of(findings.elasticities)
    period = {1: "day", 7: "week", 30: "month"}.get(findings.fit.period_days, "period")
    since = findings.fit.last_date - timedelta(_RECENT_PERIODS * findings.fit.period_days)
    recent = with_shop(panel).filter(pl.col("date") > since)
    revenue = recent.group_by("shop", "sku").agg(revenue=(pl.col("price") * pl.col("units")).sum())
    table = (
        findings.elasticities.join(revenue, on=["shop", "sku"], how="left")
        .with_columns(
            name=pl.format("{} ({})", "sku", "shop") if overview.shops > 1 else pl.col("sku"),
            change=summary.units_change("elasticity"),
            worst=summary.units_change("lower"),
            best=summary.units_change("upper"),
            prior_led=summary.PRIOR_LED,
        )
        .sort("revenue", "name", descending=[True, False], nulls_last=True)
    )
    # With many shops, one SKU could otherwise take every chart.
    top = table.drop_nulls("usual_price").unique("sku", keep="first", maintain_order=True).head(_CHARTED)
    intervals = [Interval(*row) for row in top.select("name", "elasticity", "lower", "upper").iter_rows()]
    return render(
        "fit.html",
        model=findings.model,
        first=panel["date"].min(),
        last=findings.fit.last_date,
        period=period,
        rise=summary.RISE,
        overview=overview,
        checks=findings.checks(panel),
        spread=_spread_chart(table["elasticity"].to_numpy()),
        intervals=interval_chart("Best sellers, with 90% ranges", intervals, x_label="Elasticity", mark=-1),
        cards=_cards(top, _ordinary_sales(recent, top), findings, period),
        rows=table.iter_rows(named=True),
    )


def _spread_chart(elasticities: Floats) -> Markup:
    width = max(np.ceil(np.ptp(elasticities) / 4) / 10, 0.1)
    centres, counts = np.unique(np.round(elasticities / width) * width, return_counts=True)
    layers = Bars("SKUs", centres, counts), Marks("Revenue unchanged by price", [-1])
    return chart("All SKUs", *layers, x_label="Elasticity", y_label="SKUs", height=270)


def _ordinary_sales(panel: pl.DataFrame, top: pl.DataFrame) -> pl.DataFrame:
    """Mean units at each price, outside campaigns, flash sales and stock-outs."""
    usual = {"campaign": 0, "flash": 0, "in_stock": 1}
    return (
        panel.join(top.select("shop", "sku", "usual_price"), on=["shop", "sku"])
        .sort("date")
        .with_columns(pl.col("price").cast(pl.Float64).forward_fill().over("shop", "sku"))
        .filter(
            pl.col("price") > 0,
            pl.col("units").is_not_null(),
            *(
                pl.col(name).fill_null(value) == value
                for name, value in usual.items()
                if name in panel.columns
            ),
        )
        .group_by("sku", step=((pl.col("price") / pl.col("usual_price")).log() / _PRICE_STEP).round() + 0.0)
        .agg(pl.col("price", "units").mean(), periods=pl.len())
        .filter(pl.col("periods") > 1, pl.col("step").abs() * _PRICE_STEP <= _REACH)
        .sort("price")
    )


def _cards(top: pl.DataFrame, sales: pl.DataFrame, findings: Findings, period: str) -> list[dict[str, Any]]:
    cards = {row["sku"]: row for row in top.iter_rows(named=True)}
    for (shop,), rows in top.group_by("shop"):
        seen = {sku: sales.filter(sku=sku) for sku in rows["sku"]}
        prices = {sku: _price_range(cards[sku]["usual_price"], seen[sku]["price"]) for sku in seen}
        for sku, (lower, middle, upper) in findings.curves(shop, prices).items():
            cards[sku]["rivals"] = findings.rivals(shop, sku)
            cards[sku]["chart"] = chart(
                cards[sku]["name"],
                Line("Expected", prices[sku], middle, lower, upper),
                Points("Average sold", seen[sku]["price"], seen[sku]["units"]),
                Marks("Usual price", [cards[sku]["usual_price"]]),
                x_label="Price",
                y_label=f"Units a {period}",
                height=150,
            )
    return list(cards.values())


def _price_range(usual: float, seen: pl.Series) -> Floats:
    return np.linspace(min([0.9 * usual, *seen]), max([1.1 * usual, *seen]), _PRICES)
