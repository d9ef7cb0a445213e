import gzip
import unicodedata
from datetime import datetime

import polars as pl
import pytest

from connectors.errors import InputError
from connectors.files import containers
from connectors.files.reading import read_dated_table
from connectors.files.table import HalfCopied, Upload
from connectors.files.writing import table_bytes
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
    "totals and a note": ORDERS + "Subtotal,,,3,\nTotal,,,3,\n\nExported by the till\n",
    "semicolons beside many commas": ORDERS.replace(",", ";").replace("\n", ";a,b,c,d,e,f,g,h\n"),
    "code kept as text for Excel": ORDERS.replace("007", '"=""007"""'),
    "no-break space and wide digits": ORDERS.replace("c đ", "c\xa0đ").replace(",8", ",８"),
    "order numbers as floats": ORDERS.replace("\n1,", "\n1.0,").replace("\n2,", "\n2.0,"),
    "gzip": gzip.compress(ORDERS.encode()),
    "workbook of text": workbook(orders=ROWS),
    "typed workbook behind a cover sheet": workbook(
        cover=[["Report", "March"]], orders=[["Title"], [], *TYPED]
    ),
    "a sheet for each week": workbook(one=ROWS[:2], two=ROWS[::2]),
    "a later sheet with one more column": workbook(one=ROWS[:2], two=[[*ROWS[0], "category"], ROWS[2]]),
    "notes after headers, under a wide title": "a,b,c,d,e,f\n" + ORDERS.replace(",", " (x),", 4),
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
        (zipped({"a.csv": ORDERS, "b.xls": b"\xd0\xcf\x11\xe0"}), "b.xls is an old .xls"),
        (zipped({"a.csv": ORDERS, "b.zip": zipped({"b.csv": ORDERS})}), "b.zip is not an xlsx"),
        ("รหัส,ต้นทุน\nA,1\n".encode("cp874"), "headers has letters that are not UTF-8"),
        (HEADER, "no usable rows"),
        (gzip.compress(b"a" * 10**6), "a row of more than"),
        ("Title\n\n" + ORDERS + "3,2026-03-15,A,1,1,250.50\n", "row 6: there are more cells than headers"),
        (ORDERS.replace("Cốc đỏ", "Café").encode("cp1252"), "row 3, column 'sku'.*not UTF-8"),
        (
            ORDERS + "order_id,date,quantity,sku,unit_price\n3,2026-03-15,1,7,5\n",
            "row 4: the headers come again",
        ),
        ("sku,cost,cost\nA,1,2\n", "2 columns headed 'cost'"),
    ],
    ids=range(15),
)
def test_a_wrong_file_gets_its_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        read(data)


def test_a_file_without_its_header_row_names_no_buyer():
    with pytest.raises(InputError, match="no row of headers") as refusal:
        read("X1,Somchai Dee,081-234-5678,1 Silom Road,MUG\nX2,Malee,0899999999,2 Rama Road,MUG\n")
    assert not any(detail in str(refusal.value) for detail in ("Somchai", "081", "Silom"))


def test_a_sheet_that_is_passed_over_is_reported():
    file = read(workbook(march=ROWS, april=[[*ROWS[0][:4], "each"], ROWS[1]]))
    assert file.left_out == {"on the sheet 'april', which has other columns": 1}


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


@pytest.mark.parametrize(
    "cells",
    [
        b'<c r="ZZ1000000"><v>1</v></c>',
        b'<c r="AZ1000000"><v>1</v></c>',
        b'<c r = "ZZ1000000" x="/"><v>1</v></c>',
        b'<c t="n"><v>1</v></c>' * 40,
    ],
    ids=["far", "just too far", "oddly written", "with no places"],
)
def test_far_off_cells_are_refused_before_the_sheet_is_loaded(monkeypatch, cells):
    monkeypatch.delattr("fastexcel.read_excel")
    parts = unzipped(FORMS["workbook of text"])
    far = b'<row r="1000000">' + cells + b"</row></sheetData>"
    parts["xl/worksheets/sheet1.xml"] = parts["xl/worksheets/sheet1.xml"].replace(b"</sheetData>", far)
    with pytest.raises(InputError, match="cells, the limit"):
        read(zipped(parts))


def test_any_dated_table_can_be_read():
    upload = Upload("ads.csv", b"Week;Sales;Ad spend;Note\n20/03/2026;1.200,5;;x\n13/03/2026;900;4;y\n")
    table = read_dated_table(upload, ["sales", "ad_spend"])
    assert table.with_columns(pl.col("date").dt.day()).rows() == [(13, 900, 4), (20, 1200.5, None)]
    with pytest.raises(InputError, match=r"no column 'clicks'\. Its columns are: Week, Sales"):
        read_dated_table(upload, ["clicks"])
