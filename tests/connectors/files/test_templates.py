import io
from datetime import date
from decimal import Decimal

import openpyxl
import pytest

from connectors.errors import InputError
from connectors.files.table import Upload
from connectors.files.templates import fill_template
from tests.connectors.files.samples import ORDERS, unzipped, workbook, zipped

KEYS = "product_id product_name variation_id variation_name parent_sku variation_sku variation_price stock"
SHOPEE = [
    [f"et_title_{key}" for key in KEYS.split()],
    ["sales_info", "token"],
    ["Product ID", "Name", None, None, None, "SKU", "Price"],
    [],
    [None] * 6 + ["Mandatory"],
    ["11", "Mug", "21", "Red", "MUG", "RED", "200", "5"],
    ["11", "Mug", "22", "Blue", "MUG", None, "200", "6"],
    ["12", "Tea", "0", None, "007", None, "60", "7"],
    ["13", "Pot", "23", "S", None, "TWICE", "10", "1"],
    ["14", "Pot", "24", "L", None, "TWICE", "50", "1"],
]
LAZADA = [
    ["Product ID", "sku.skuId", "SpecialPrice", "SpecialPrice End", "*Price", "SellerSKU"],
    ["Mandatory"],
    [11, 21, 150, "3020-12-31 23:59:59", 200, "LIVE"],
    [12, 22, 150, "31/01/2026", 200, "ENDED"],
    [13, 23, None, None, 200, "PLAIN"],
]
TIKTOK = [
    ["product_id", "product_name", "sku_id", "variation_value", "price", "quantity", "seller_sku"],
    ["V3"],
    ["Product ID", None, None, None, "Retail Price (Local Currency)"],
    ["1730000000000000001", "+Mug", "1730000000000000002", "Red", "200", "5", "RED"],
]


def fill(rows, prices, *discounted, today=date(2026, 3, 1), **options):
    upload = Upload("template.xlsx", workbook(notes=[["Read me"]], template=rows))
    return upload, fill_template(
        upload, {sku: Decimal(p) for sku, p in prices.items()}, discounted, today=today, **options
    )


def cells(data):
    sheet = openpyxl.load_workbook(io.BytesIO(data)).worksheets[-1]
    return {cell.coordinate: cell.value for row in sheet for cell in row}


def changes(upload, filled):
    before, after = unzipped(upload.data), unzipped(filled.workbook)
    assert [name for name in before if before[name] != after[name]] == ["xl/worksheets/sheet2.xml"]
    return dict(cells(filled.workbook).items() - cells(upload.data).items())


def test_only_price_cells_change_and_listings_are_found_as_orders_name_them():
    upload, filled = fill(
        SHOPEE, {"RED": "210.5000", "Mug / Blue": "190", "007": "63", "TWICE": "11", "NO": "1"}
    )
    assert changes(upload, filled) == {"G6": "210.5", "G7": "190", "G8": "63"}
    assert list(filled.skipped) == ["TWICE", "NO"]
    assert filled.discount_sheet is None


@pytest.mark.parametrize("rows", [SHOPEE, TIKTOK])
@pytest.mark.parametrize(("discounted", "selling_at"), [(["RED"], {}), ([], {"RED": Decimal(129)})])
def test_a_discounted_sku_goes_to_a_discount_sheet_and_never_the_list_column(rows, discounted, selling_at):
    _, filled = fill(rows, {"RED": "135"}, *discounted, selling_at=selling_at)
    sheet = cells(filled.discount_sheet)
    assert filled.workbook is None
    assert [sheet[place] for place in ("E2", "F2", "G2")] == ["RED", 200, 135]
    assert sheet["C2"] in ("21", "1730000000000000002")


def test_lazadas_special_price_is_the_discount_price_until_it_ends():
    upload, filled = fill(LAZADA, {"LIVE": "155.5", "ENDED": "205", "PLAIN": "210"})
    assert changes(upload, filled) == {"C3": 155.5, "E4": 205, "E5": 210}


def test_a_special_price_that_has_not_begun_is_left_alone():
    rows = [[*LAZADA[0], "SpecialPrice Start"], [*LAZADA[2], "2026-06-06 00:00:00"]]
    assert changes(*fill(rows, {"LIVE": "195"})) == {"E2": 195}


@pytest.mark.parametrize("price", ["200", "0", "NaN"])
def test_an_impossible_discount_price_is_skipped(price):
    _, filled = fill(LAZADA, {"LIVE": price})
    assert (filled.workbook, filled.written, list(filled.skipped)) == (None, {}, ["LIVE"])


def test_a_workbook_whose_cells_cannot_be_located_is_refused_rather_than_returned_unchanged():
    parts = unzipped(workbook(template=SHOPEE))
    parts["xl/worksheets/sheet1.xml"] = parts["xl/worksheets/sheet1.xml"].replace(b' r="G6"', b"")
    with pytest.raises(InputError, match="can't be filled safely"):
        fill_template(Upload("file", zipped(parts)), {"RED": Decimal(5)}, today=date.min)


@pytest.mark.parametrize("data", [ORDERS.encode(), workbook(orders=[["sku", "price"]])], ids=["csv", "xlsx"])
def test_another_kind_of_file_is_refused(data):
    with pytest.raises(InputError, match="not a bulk-edit template"):
        fill_template(Upload("file", data), {}, today=date.min)
