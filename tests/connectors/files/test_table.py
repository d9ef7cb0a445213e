import contextlib
import gzip
import io
import unicodedata
from datetime import datetime

import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from connectors.errors import InputError
from connectors.files import containers
from connectors.files.reading import read_dated_table
from connectors.files.table import HalfCopied, Upload
from connectors.files.writing import table_bytes, write_table
from tests.connectors.files.samples import HEADER, ORDERS, read, unzipped, workbook, zipped

ROWS = [row.split(",") for row in ORDERS.splitlines()]
TYPED = [ROWS[0], [1, datetime(2026, 3, 1), "007", 2, 1250.5], [2, datetime(2026, 3, 14), "Cốc đỏ", 1, 8]]
FORMS = {
    "semicolons and decimal commas": ORDERS.replace(",", ";").replace(".", ","),
    "tabs in UTF-16": ORDERS.replace(",", "\t").encode("utf-16"),
    "byte order mark and CRLF": "\ufeff" + ORDERS.replace("\n", "\r\n"),
    "old Mac line ends": ORDERS.replace("\n", "\r"),
    "title and empty rows": "Sales, March\n\n" + ORDERS.replace("\n", "\n,,,,\n\n"),
    "headers restyled": ORDERS.replace(HEADER, " Order ID ,DATE,Sku,Quantity,Unit-Price\n"),
    "trailing separators": ORDERS.replace("\n", ",\n"),
    "no final line end": ORDERS.strip(),
    "decomposed accents": unicodedata.normalize("NFD", ORDERS),
    "header pasted twice": ORDERS.replace("\n2,", f"\n{HEADER}2,"),
    "total row": ORDERS + "Total,,,3,\n",
    "code kept as text for Excel": ORDERS.replace("007", '"=""007"""'),
    "no-break space and wide digits": ORDERS.replace("c đ", "c\xa0đ").replace(",8", ",８"),
    "order numbers as floats": ORDERS.replace("\n1,", "\n1.0,").replace("\n2,", "\n2.0,"),
    "gzip": gzip.compress(ORDERS.encode()),
    "workbook of text": workbook(orders=ROWS),
    "typed workbook behind a cover sheet": workbook(
        cover=[["Report", "March"]], orders=[["Title"], [], *TYPED]
    ),
    "a sheet for each week": workbook(one=ROWS[:2], two=ROWS[::2]),
    "zip of overlapping parts": zipped(
        {"1.csv": ORDERS, "2.xlsx": workbook(a=ROWS[:2]), "__MACOSX/._1.csv": "x"}
    ),
    "parquet": table_bytes(pl.read_csv(ORDERS.encode(), try_parse_dates=True), ".parquet"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_way_of_saving_gives_the_same_lines(form):
    assert read(FORMS[form]).lines.sort("order_id").equals(read(ORDERS).lines)


def test_inch_marks_need_no_quoting():
    typed = ORDERS.replace("007", '12" plate').replace("Cốc đỏ", '9" bowl')
    assert read(typed).lines["sku"].to_list() == ['12" plate', '9" bowl']


@pytest.mark.parametrize(
    "data",
    [
        b"",
        ORDERS[:-6],
        ORDERS + '3,2026-03-15,"Mug, r',
        ORDERS + "\0" * 100,
        *(FORMS[form][:-20] for form in ("gzip", "workbook of text", "zip of overlapping parts", "parquet")),
    ],
    ids=range(8),
)
def test_a_half_copied_file_is_refused(data):
    with pytest.raises(HalfCopied, match=r"orders\.csv is cut short"):
        read(data)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"%PDF-1.7", "is a PDF"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "old .xls"),
        (b"<!DOCTYPE html><p>Sign in", "web page"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a table"),
        (zipped({"photo.jpg": "x"}), "holds no CSV"),
        (zipped({"a.csv": ORDERS, "b.csv": "sku,cost\nA,1\n"}), "mixes two kinds"),
        (HEADER, "no usable rows"),
        (gzip.compress(b"a" * 10**6), "a row of more than"),
        ("Title\n\n" + ORDERS + "3,2026-03-15,A,1,1,250.50\n", "row 6: there are more cells than headers"),
        (ORDERS.replace("Cốc đỏ", "Café").encode("cp1252"), "row 3, column 'sku'.*not UTF-8"),
        ("sku,cost,cost\nA,1,2\n", "2 columns headed 'cost'"),
    ],
    ids=range(11),
)
def test_a_wrong_file_gets_its_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        read(data)


def test_row_numbers_are_the_spreadsheets():
    with pytest.raises(InputError, match="row 5, column 'quantity': 'two' is not a number"):
        read(workbook(orders=[[], [], ROWS[0], ROWS[1], [2, "2026-03-01", "A", "two", 1]]))


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda data: zipped({"a.csv": data})])
@pytest.mark.parametrize(
    ("limit", "unit"), [("MAX_BYTES", "bytes"), ("MAX_ROWS", "rows"), ("MAX_CELLS", "cells")]
)
def test_limits_hold_however_the_file_is_packed(monkeypatch, pack, limit, unit):
    monkeypatch.setattr(containers, limit, 1000)
    with pytest.raises(InputError, match=f"more than 1,000 {unit}"):
        read(pack((ORDERS + "1,2026-03-01,A,1,1\n" * 1000).encode()))


def test_one_far_off_cell_is_refused_before_the_sheet_is_loaded():
    parts = unzipped(FORMS["workbook of text"])
    far = b'<row r="1000000"><c r="ZZ1000000"><v>1</v></c></row></sheetData>'
    parts["xl/worksheets/sheet1.xml"] = parts["xl/worksheets/sheet1.xml"].replace(b"</sheetData>", far)
    with pytest.raises(InputError, match="cells, the limit"):
        read(zipped(parts))


@pytest.mark.parametrize(
    "form", ["trailing separators", "gzip", "workbook of text", "zip of overlapping parts"]
)
@given(
    place=st.integers(0, 10**4),
    cut=st.integers(0, 9),
    patch=st.binary(max_size=4) | st.sampled_from([b'"', b",", b"\n"]),
)
def test_damage_gives_lines_or_a_message_but_never_a_crash(form, place, cut, patch):
    data = FORMS[form].encode() if isinstance(FORMS[form], str) else FORMS[form]
    place %= len(data)
    with contextlib.suppress(InputError):
        assert read(data[:place] + patch + data[place + cut :]).lines.height <= 3


SKUS = st.lists(st.text("=+-@'\" ,;\n1aก", min_size=1).map(str.strip).filter(bool), min_size=1, unique=True)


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


def test_any_dated_table_can_be_read():
    upload = Upload("ads.csv", b"Week;Sales;Ad spend;Note\n20/03/2026;1.200,5;;x\n13/03/2026;900;4;y\n")
    table = read_dated_table(upload, ["sales", "ad_spend"])
    assert table.with_columns(pl.col("date").dt.day()).rows() == [(13, 900, 4), (20, 1200.5, None)]
    with pytest.raises(InputError, match=r"no column 'clicks'\. Its columns are: Week, Sales"):
        read_dated_table(upload, ["clicks"])
