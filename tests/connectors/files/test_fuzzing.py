"""Each reader gives a result or an InputError, whatever is done to its file."""

import contextlib
import gzip
from datetime import date
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from connectors.errors import InputError
from connectors.files.combining import combine
from connectors.files.reading import CostsFile, read_dated_table
from connectors.files.table import Upload
from connectors.files.templates import fill_template
from connectors.files.writing import table_bytes
from tests.connectors.files.samples import ORDERS, read, unzipped, workbook, zipped

TABLES = {
    "lines": "order_id,date,sku,quantity,line_total,status,currency,product_name,buyer\n"
    "1,25/03/2026 09:00,A,2,10,paid,THB,Mug,x\n2,26/03/2026 09:00,A,-2,-10,paid,THB,Mug,y",
    "shopee": "Order ID,Order Status,Order Creation Date,Parent SKU Reference No.,Product Name,"
    "SKU Reference No.,Deal Price,Quantity,Shopee Rebate,Seller Voucher,Bundle Deal Indicator,"
    "Seller Bundle Discount,Commission Fee\n"
    "X,Completed,2026-03-01 09:00,P,Mug,A,9.50,2,1,1,Y,1,2\nX,Completed,2026-03-01 09:00,Q,P,,0,1,0,1,N,1,2",
    "lazada": "orderItemId,orderNumber,createTime,status,sellerSku,unitPrice,bundleDiscount\n"
    "1,9,05 Jan 2026 14:02,delivered,A,120.00,-4.00\n2,9,05 Jan 2026 14:02,delivered,A,120.00,",
    "tiktok": "Order ID,Order Status,Seller SKU,Quantity,SKU Subtotal Before Discount,SKU Seller Discount,"
    "Created Time\n5,To ship,A,2,20,1,03/04/2026 13:00:00\n6,To ship,A,1,10,0,04/04/2026 13:00:00",
    "panel": "date,sku,price,units,shop,price_source,in_stock,bundle_units,x_deal\n"
    "2026-03-01,A,9.5,2,s,orders,1,0,yes\n2026-03-02,A,9.5,2,s,listed,0,1,no",
    "costs": "sku,cost,fee %,base_sku,pack_size,min_price,max_price\nA,1.5,12,,,2,3\nB,,5%,A,5,,",
    "dated": "week,sales,ads\n2026-03-01,1.5,2\n2026-03-08,3,",
    "template": "Product ID,SpecialPrice,SpecialPrice End,Price,SellerSKU\n11,150,2026-12-31,200,A\n1,,,9,B",
}
GRIDS = {kind: [row.split(",") for row in text.splitlines()] for kind, text in TABLES.items()}
ODD_CELLS = st.text("0123456789.,-/: %e$\"'\nAก", max_size=12) | st.sampled_from(
    [
        *("", " ", "0", "-0", "-1", "1e-30", "9e12", "-9e12", "999999999", "1e400", "nan", "inf", "-", "N/A"),
        *("1900-01-01", "2200-12-31", "Total", "sku", "A", "B", "=1+1", "\ufffd", "RM 5", "yes"),
    ]
)
WORKBOOK = workbook(orders=[row.split(",") for row in ORDERS.splitlines()])
PACKINGS = {
    "csv": ORDERS.encode(),
    "gzip": gzip.compress(ORDERS.encode(), mtime=0),
    "zip": zipped({"1.csv": ORDERS, "2.xlsx": WORKBOOK}),
    "xlsx": WORKBOOK,
    "parquet": table_bytes(pl.read_csv(ORDERS.encode(), try_parse_dates=True), ".parquet"),
}
DAMAGE = st.tuples(
    st.integers(0, 10**4),
    st.integers(0, 9),
    st.binary(max_size=4) | st.sampled_from([b'"', b",", b"\n", b"9"]),
)
few = settings(max_examples=settings().max_examples // 2)


def use(kind, data):
    """How many rows the reader of that kind of table found."""
    if kind == "template":
        prices = {"A": Decimal(140), "B": Decimal(8)}
        return len(fill_template(Upload("file", data), prices, ["B"], today=date(2026, 3, 1)).written)
    if kind == "dated":
        return read_dated_table(Upload("file", data), ["sales", "ads"]).height
    file = read(data, buyer_secret=b"key")
    if isinstance(file, CostsFile):
        return len(file.costs)
    return combine([file]).panel.filter(pl.col("units") > 0).height


def saved(kind, rows):
    frame = pl.DataFrame(rows, orient="row")
    return workbook(sheet=rows) if kind == "template" else frame.write_csv(include_header=False).encode()


def damaged(data, place, cut, patch):
    place %= len(data)
    return data[:place] + patch + data[place + cut :]


@pytest.mark.parametrize("kind", GRIDS)
def test_the_tables_are_sound_before_they_are_spoilt(kind):
    assert use(kind, saved(kind, GRIDS[kind])) > 0


@pytest.mark.parametrize("kind", GRIDS)
@few
@given(edits=st.lists(st.tuples(st.integers(0, 2), st.integers(0, 12), ODD_CELLS), min_size=1, max_size=3))
def test_odd_cells(kind, edits):
    rows = [list(row) for row in GRIDS[kind]]
    for row, column, cell in edits:
        rows[-1 - row][column % len(rows[0])] = cell
    with contextlib.suppress(InputError):
        assert use(kind, saved(kind, rows)) <= 2


@pytest.mark.parametrize("packing", PACKINGS)
@few
@given(damage=DAMAGE)
def test_damaged_bytes(packing, damage):
    with contextlib.suppress(InputError):
        assert read(damaged(PACKINGS[packing], *damage)).lines.height <= 3


@pytest.mark.parametrize("kind", ["lines", "template"])
@few
@given(part=st.sampled_from(["xl/worksheets/sheet1.xml", "xl/workbook.xml"]), damage=DAMAGE)
def test_damage_inside_a_workbook_that_still_unpacks(kind, part, damage):
    parts = unzipped(workbook(sheet=GRIDS[kind]))
    with contextlib.suppress(InputError):
        assert use(kind, zipped(parts | {part: damaged(parts[part], *damage)})) <= 2


@pytest.mark.parametrize("kind", ["lines", "panel", "costs"])
@few
@given(
    column=st.integers(0, 8),
    value=st.sampled_from(
        [None, True, 1.5, -1, 2**62, b"\xff", date.max, date.max - date.min, [1], Decimal(1)]
    ),
)
def test_parquet_columns_of_any_type(kind, column, value):
    frame = pl.read_csv(TABLES[kind].encode())
    frame = frame.with_columns(pl.Series(frame.columns[column % frame.width], [value] * 2))
    with contextlib.suppress(InputError):
        assert use(kind, table_bytes(frame, ".parquet")) <= 2
