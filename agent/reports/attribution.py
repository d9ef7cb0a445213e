"""The ad carry-over and trend model's charts, for its report and for the console."""

import polars as pl
from markupsafe import Markup

from agent.reports.charts import Line, Marks, chart
from agent.reports.page import render
from models.attribution.result import Attribution

_PERIODS_BEFORE_FORECAST = 42


def attribution_charts(result: Attribution) -> dict[str, list[Markup]]:
    """Charts under their section's title."""
    return {
        "Trend and forecast": [_trend(result), _forecast(result)],
        "How long each effect takes": [_lag_curve(result, driver) for driver in result.drivers],
        "What each driver contributed": [_contribution(result, driver) for driver in result.drivers],
    }


def attribution_report(result: Attribution) -> str:
    trend = result.trend()
    return render(
        "attribution.html",
        outcome=result.outcome,
        dates=trend["date"].to_list(),
        effects=result.effects().to_dicts(),
        changes=result.change_points().to_dicts(),
        sections=attribution_charts(result),
    )


def _trend(result: Attribution) -> Markup:
    trend = result.trend()
    return chart(
        f"{result.outcome} and its trend, with the drivers at their averages",
        Line("Actual", trend["date"], trend["actual"]),
        Line("Trend, with 90% interval", trend["date"], trend["trend"], trend["lower"], trend["upper"]),
        Marks("Change point", result.change_points()["date"]),
        from_zero=False,
    )


def _forecast(result: Attribution) -> Markup:
    recent, ahead = result.trend().tail(_PERIODS_BEFORE_FORECAST), result.forecast()
    return chart(
        "Forecast, if the present trend lasts",
        Line("Actual", recent["date"], recent["actual"]),
        Line("Forecast, with 90% interval", ahead["date"], ahead["mean"], ahead["lower"], ahead["upper"]),
        from_zero=False,
    )


def _lag_curve(result: Attribution, driver: str) -> Markup:
    curve = result.lag_curves().filter(driver=driver).with_columns(pl.col("weight", "lower", "upper") * 100)
    unit = {1: "Days", 7: "Weeks", 30: "Months", 31: "Months"}.get(round(result.period_days), "Periods")
    line = Line(driver, curve["lag"], curve["weight"], curve["lower"], curve["upper"])
    return chart(driver, line, x_label=f"{unit} later", y_label="% of the effect")


def _contribution(result: Attribution, driver: str) -> Markup:
    part = result.contributions().filter(driver=driver)
    return chart(driver, Line(driver, part["date"], part["contribution"]), y_label=result.outcome)
