from datetime import date
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest

from connectors.errors import InputError
from connectors.files.panels import check_panel
from connectors.panel.costs import Cost
from tests.connectors.files.samples import read

PANEL = "date,sku,price,units\n2026-03-01,007,9.5,2\n"
ROWS = {"date": [date(2026, 3, 1)] * 2, "sku": ["7", "8"], "price": [9.5, None], "units": [2.0, 0.0]}


def test_a_panel_keeps_its_controls_and_drops_other_columns():
    panel = read("Date,SKU,Price,Units,X Deal,In stock,Note\n2026-03-01,007,0,0,yes,TRUE,hi\n").panel
    assert panel.rows(named=True) == [
        {"date": date(2026, 3, 1), "sku": "007", "price": None, "units": 0, "in_stock": 1, "x_deal": 1}
    ]


@pytest.mark.parametrize(
    "frame",
    [
        pl.DataFrame(ROWS).with_columns(pl.col("date").cast(str), pl.col("sku").cast(pl.Categorical)),
        pd.DataFrame(ROWS),
        pd.DataFrame(ROWS).convert_dtypes(),
        pd.DataFrame(ROWS | {"date": pd.Timestamp("2026-03-01", tz="Asia/Bangkok"), "sku": [7, 8]}),
        pd.DataFrame(ROWS | {"price": [Decimal("9.5"), None]}).set_index(["date", "sku"]),
    ],
)
def test_frames_in_memory_become_the_same_panel(frame):
    assert check_panel(frame).equals(pl.DataFrame(ROWS))


def test_a_frame_must_have_what_is_required():
    assert check_panel(pl.DataFrame({"sku": ["A"], "campaign": True}), required=["sku"]).row(0) == ("A", 1)
    assert check_panel(pl.DataFrame(ROWS).clear()).is_empty()
    with pytest.raises(InputError, match="no column 'units'"):
        check_panel(pl.DataFrame(ROWS).drop("units"))


def test_a_category_typed_two_ways_is_one():
    costs = read("sku,cost,category\nA,1,Tea\nB,1,TEA.\nC,1,Tea+\n").costs
    assert [cost.category for cost in costs] == ["Tea", "Tea", "Tea+"]


def test_a_costs_sheet_is_exact_and_packs_take_their_contents_cost():
    sheet = read(
        "SKU;Cost;Fee %;Category;Base item;Pack size;Min price;Max price\n"
        "A;18.000,10;11,5;Tea;;;20.000;\nA5;;12%;;A;5;;\nA10;;;;A5;2;;\nB;;;Pots;;;;\n"
    )
    assert sheet.costs == [
        Cost("A", Decimal("18000.1"), Decimal("0.115"), category="Tea", min_price=Decimal(20000)),
        Cost("A5", Decimal("90000.5"), Decimal("0.12"), base_sku="A", pack_size=5),
        Cost("A10", Decimal(180001), base_sku="A", pack_size=10),
        Cost("B", category="Pots"),
    ]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (PANEL + "2026-03-02,007,9.5,-1\n", "row 3, column 'units': '-1' must be 0 or more"),
        (PANEL + "2026-03-02,007,0,1\n", "'0' must be above 0"),
        (PANEL + "2026-03-01,007,9.5,3\n", "row 3, column 'sku': '007' already has a different row"),
        ("date,sku,price,units,voucher\n2026-03-01,A,1,1,10\n", "must be a share"),
        ("sku,cost\nA,-1\n", "must be 0 or more"),
        ("sku,cost,fee_rate\nA,18.000,0.12\n", "--decimal"),
        ("sku,cost,fee_rate\nA,1,12\n", "such as 0.12 or 12%"),
        ("sku,cost\nA,1\nA,2\n", "row 3.*different figures"),
        ("sku,cost,min_price,max_price\nA,1,9,5\n", "above the highest"),
        ("sku,cost,base_sku\nA,,B\nB,,A\n", "in a circle"),
        ("sku,cost\nA,60%\n", "not a percentage"),
        ("sku,cost\n8.85E+12,1\n", "a spreadsheet has rounded"),
        ("sku,cost (USD),min_price (THB)\nA,1,90\n", "currencies are mixed"),
    ],
    ids=range(13),
)
def test_bad_panels_and_costs_get_their_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        read(data)
