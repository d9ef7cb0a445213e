import csv
import io
from datetime import UTC, date, datetime
from decimal import Decimal

import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from connectors.files.writing import table_bytes, write_table
from tests.connectors.files.samples import read

SKUS = st.lists(
    st.text("=+-@'\" ,;\n1aก<&\x01_", min_size=1).map(str.strip).filter(bool), min_size=1, unique=True
)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@given(skus=SKUS)
def test_a_written_panel_reads_back_to_the_same_skus(suffix, skus):
    panel = pl.DataFrame({"date": datetime(2026, 3, 1).date(), "sku": skus, "price": 1.5, "units": 2.0})
    assert read(table_bytes(panel, suffix)).panel.equals(panel)


def test_text_never_becomes_a_formula():
    frame = pl.DataFrame({"=name": ["=1+1", "{=A1}", "@x", " -2", "\tx", "http://x.invalid"], "change": -1})
    cells = table_bytes(frame, ".csv").decode().splitlines()
    assert cells[:6] == ["'=name,change", "'=1+1,-1", "{=A1},-1", "'@x,-1", "' -2,-1", "'\tx,-1"]
    column = openpyxl.load_workbook(io.BytesIO(table_bytes(frame, ".xlsx"))).active["A"]
    assert {(cell.data_type, cell.hyperlink) for cell in column} == {("s", None)}


def test_a_failed_write_leaves_the_old_file(tmp_path):
    write_table(pl.DataFrame({"a": [1]}), path := tmp_path / "out.csv")
    with pytest.raises(pl.exceptions.PolarsError):
        write_table(pl.DataFrame({"a": [[1]]}), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["a\n1\n"]


@given(skus=SKUS)
def test_no_formula_appears_where_a_spreadsheet_splits_at_semicolons(skus):
    text = table_bytes(pl.DataFrame({"id": 1, "sku": skus}), ".csv").decode()
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=";")
    assert not [cell for row in rows for cell in row if cell.strip().startswith(tuple("=+-@"))]


def test_a_workbook_keeps_each_kind_of_value():
    row = {
        "text": " <b> & _x000D_ ",
        "whole": -3,
        "float": 1.5e-9,
        "money": Decimal("18000.25"),
        "flag": True,
        "day": date(2026, 3, 1),
        "time": datetime(2026, 3, 1, 13, 5, 7, tzinfo=UTC),
        "unknown": None,
    }
    data = table_bytes(pl.DataFrame([row, {"float": float("nan")}, row]), ".xlsx")
    sheet = openpyxl.load_workbook(io.BytesIO(data), read_only=True).active
    found = [cells[1:] for cells in sheet.values]
    typed = (-3, 1.5e-9, 18000.25, True, datetime(2026, 3, 1), datetime(2026, 3, 1, 13, 5, 7), None)
    assert found == [tuple(row)[1:], typed, (None,) * 7, typed]
    assert pl.read_excel(data)["text"][0] == row["text"]


def test_a_table_without_rows_is_a_workbook_of_headers():
    data = table_bytes(pl.DataFrame(schema={"sku": str, "price": float}), ".xlsx")
    assert list(openpyxl.load_workbook(io.BytesIO(data)).active.values) == [("sku", "price")]
