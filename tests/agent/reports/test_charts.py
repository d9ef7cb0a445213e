from datetime import date, timedelta
from decimal import Decimal
from xml.etree import ElementTree

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from agent.reports.axes import Axis
from agent.reports.charts import Bars, Interval, Line, Marks, Points, Spans, chart, interval_chart

HOSTILE = '<script>alert("x")</script>'


def parsed(markup):
    return ElementTree.fromstring(str(markup))


def test_points_land_where_the_axes_say():
    figure = parsed(chart("Sales", Points("sold", [10, 20, 30], [0, Decimal(50), 100])))
    labels = {text.text: text.get("y") for text in figure.iterfind(".//text[@class='y']")}
    assert [dot.get("cx") for dot in figure.iter("circle")] == ["0.0%", "50.0%", "100.0%"]
    assert [dot.get("cy") for dot in figure.iter("circle")][1] == labels["50"]


def test_a_missing_value_breaks_the_line():
    figure = parsed(chart("Price", Line("price", range(5), pl.Series([1, 2, None, 2, 1]))))
    assert figure.find(".//path[@class='stroke']").get("d").count("M") == 2


def test_steps_hold_a_value_until_the_next():
    path = parsed(chart("Price", Line("price", [0, 1], [0, 1], steps=True))).find(".//path").get("d")
    assert path.startswith("M0 100L100 100L100 ")


def test_negative_bars_hang_from_zero():
    up, down = parsed(chart("Effect", Bars("lag", [0, 1], [2, -2]))).iter("rect")
    assert (down.get("y"), down.get("height")) == ("50.0%", up.get("height"))


def test_users_text_stays_text():
    days = [date(2026, 1, 1), date(2026, 1, 2)]
    layers = Line(HOSTILE, days, [1, 2]), Spans(HOSTILE, days, days), Marks(HOSTILE, days)
    for markup in (
        chart(HOSTILE, *layers, x_label=HOSTILE),
        interval_chart(HOSTILE, [Interval(HOSTILE, 1, 0, 2)]),
    ):
        assert parsed(markup).find(".//script") is None
        assert parsed(markup).find("figcaption").text == HOSTILE


def test_a_screen_reader_hears_the_shape():
    label = parsed(chart("Profit", Line("Expected", [1, 2, 3], [5, 9, 7]))).find(".//svg").get("aria-label")
    assert label == "Profit. Expected: from 5 at 1 to 7 at 3, highest 9 at 2."


@given(st.lists(st.none() | st.just(np.nan) | st.floats(-1e12, 1e12).map(lambda v: round(v, 6)), max_size=6))
def test_any_numbers_give_a_well_formed_chart(values):
    markup = chart("t", Line("a", values, values, values, values), Bars("b", values, values))
    assert "nan" not in markup and "inf" not in markup
    assert parsed(markup).find(".//text[@class='y']") is not None


@given(st.dates(date(1950, 1, 1), date(2050, 1, 1)), st.integers(0, 30_000) | st.integers(0, 200))
def test_date_axes_have_a_few_distinct_labels_in_range(first, days):
    ends = np.array([first.toordinal(), (first + timedelta(days)).toordinal()], float)
    ticks = Axis.covering(ends, dated=True).ticks()
    assert 1 <= len({label for _, label in ticks}) == len(ticks) <= 6
    assert all(0 <= at <= 100 for at, _ in ticks)
