import contextlib
from datetime import datetime
from decimal import Decimal

import polars as pl
import pytest
from babel.numbers import format_currency
from hypothesis import given
from hypothesis import strategies as st

from connectors.errors import InputError
from connectors.files.dates import read_times
from connectors.files.numbers import read_numbers
from connectors.files.options import ReadOptions
from connectors.files.table import Table


def table(**columns):
    return Table.of("file", pl.DataFrame(columns))


def numbers(*cells, decimal=None):
    return read_numbers(table(amount=cells), {"amount": 0}, decimal).values["amount"].to_list()


def times(*cells, **options):
    return read_times(table(when=cells), 0, ReadOptions(**options)).to_list()


@given(
    st.lists(st.decimals(-(10**9), 10**9, places=2), min_size=1, max_size=4),
    st.sampled_from(
        [("en_US", "USD"), ("pt_BR", "BRL"), ("th", "THB"), ("fr", "EUR"), ("ms", "MYR"), ("en_IN", "INR")]
    ),
)
def test_money_reads_exactly_in_each_local_style(amounts, style):
    cells = [format_currency(amount, style[1], locale=style[0]) for amount in amounts]
    assert [Decimal(repr(value)) for value in numbers(*cells)] == amounts


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["Rp 1.250.000", "Rp. 18.000", "Rp18.000,-"], [1250000, 18000, 18000]),
        (["1,234", "2.5"], [1234, 2.5]),
        (["1.234", "2.5"], [1.234, 2.5]),
        (["1.234", "2,5"], [1234, 2.5]),
        (["0.125"], [0.125]),
        (["(4.00)", "4.00-", "−4", "12%", "1e3", "N/A", " "], [-4, -4, -4, 0.12, 1000, None, None]),
    ],
)
def test_spellings_of_numbers(cells, values):
    assert numbers(*cells) == values


def test_a_mark_that_could_be_either_is_asked_about():
    with pytest.raises(InputError, match=r"row 2, column 'amount': '18\.000' could have.*--decimal"):
        numbers("500", "18.000")
    assert numbers("500", "18.000", decimal=",") == [500, 18000]
    assert read_numbers(table(a=["1.234"], b=["2.5"]), {"a": 0, "b": 1}, None).values["a"][0] == 1.234


def test_thousands_that_a_spreadsheet_took_for_decimals_are_refused():
    with pytest.raises(InputError, match=r"'11\.9' seems to have lost its thousands"):
        numbers("18", "1.250.000", "11.9")


@pytest.mark.parametrize("cell", ["12 pcs", "1,2,3", "inf", "1e30", "#REF!", "$", "1 2", "1$2"])
def test_what_is_not_a_number_is_refused(cell):
    with pytest.raises(InputError, match="row 2"):
        numbers("1", cell)


@given(
    st.datetimes(datetime(1990, 1, 1), datetime(2060, 1, 1)).map(
        lambda time: time.replace(second=0, microsecond=0)
    ),
    st.sampled_from(
        [
            "%Y-%m-%dT%H:%M:%S",
            "%Y/%m/%d %H:%M",
            "%d.%m.%y %H:%M",
            "%m/%d/%Y %I:%M:%S %p",
            "%d %b %Y %H:%M",
            "%A, %B %d, %Y %H:%M",
        ]
    ),
)
def test_times_read_in_each_spelling(time, form):
    clear = datetime(2026, 3, 25, 13, 5)
    assert times(time.strftime(form), clear.strftime(form)) == [time, clear]


@pytest.mark.parametrize(
    "cell",
    [
        "20260325",
        "46106",
        "25/03/2569",
        "25/3/69",
        "25 มี.ค. 69",
        "25 มี.ค. 2569",
        "25-Mar-26",
        "25Mar2026",
        "25 thg 3, 2026",
        "25/03/2026 - 00.00 น.",
        "25/03/2026 12:00 SA",
        "25 Maret 2026",
        "March 25th, 2026",
    ],
)
def test_other_spellings_of_a_date(cell):
    assert times(cell) == [datetime(2026, 3, 25)]


def test_an_order_that_could_be_either_is_asked_about():
    with pytest.raises(InputError, match=r"row 2, column 'when': '03/04/2026' could be.*--date-order"):
        times("01/01/2026", "03/04/2026")
    assert times("03/04/2026", date_order="mdy") == [datetime(2026, 3, 4)]


@pytest.mark.parametrize("cell", ["03/26/2026", "2026-02-30", "soon", "", "0001-01-01", "9999-12-31"])
def test_what_is_not_a_date_is_refused(cell):
    with pytest.raises(InputError, match="row 3"):
        times("25/03/2026", "24/03/2026", cell)


def test_dates_that_a_spreadsheet_half_converted_are_refused():
    with pytest.raises(InputError, match=r"row 1.*day and month swapped"):
        times("2026-11-03 09:00:00", "2026-12-03 09:00:00", "13/03/2026 09:00")
    assert times("2026-03-14", "13/03/2026") == [datetime(2026, 3, 14), datetime(2026, 3, 13)]


def test_times_with_an_offset_move_to_the_shops_zone():
    cells = "2026-03-01T18:30:00Z", "2026-03-02 02:30:00 +0800", "2026-03-02 01:30", "1772389800"
    assert set(times(*cells, timezone="Asia/Bangkok")) == {datetime(2026, 3, 2, 1, 30)}


@given(st.text("0123456789.,-/: eTZ+%()$٣", max_size=22))
def test_any_cell_gives_a_value_or_a_message(cell):
    with contextlib.suppress(InputError):
        assert numbers(cell)[0] is None or abs(numbers(cell)[0]) < 1e13
    with contextlib.suppress(InputError):
        assert 1900 <= times(cell)[0].year <= 2200
