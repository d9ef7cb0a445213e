"""Puts approved prices into the bulk-edit template that the seller downloaded."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import polars as pl

from connectors.errors import InputError
from connectors.files.containers import ZIP, Allowance, Source, begins_with, open_source
from connectors.files.dates import read_times
from connectors.files.numbers import as_typed, read_numbers
from connectors.files.options import DEFAULTS
from connectors.files.sheet_edit import with_numbers
from connectors.files.table import Table
from connectors.files.workbooks import read_workbook
from connectors.files.writing import table_bytes

LIST_PRICE, SPECIAL_PRICE, DISCOUNT_SHEET = "list price", "special price", "discount sheet"

# The keys in each template's first row.
_TEMPLATES: dict[str, dict[str, tuple[str, ...]]] = {
    "shopee": {
        "product_id": ("et_title_product_id",),
        "variation_id": ("et_title_variation_id",),
        "sku": ("et_title_variation_sku",),
        "parent_sku": ("et_title_parent_sku",),
        "product_name": ("et_title_product_name",),
        "variation_name": ("et_title_variation_name",),
        "price": ("et_title_variation_price",),
    },
    "lazada": {
        "product_id": ("Product ID",),
        "variation_id": ("sku.skuId",),
        "sku": ("SellerSKU", "SKU Penjual"),
        "product_name": ("Product Name", "ชื่อสินค้า", "Nama Produk", "Tên sản phẩm"),
        "variation_name": ("Variations Combo",),
        "price": ("Price", "ราคา", "Harga", "Giá"),
        "special_price": ("SpecialPrice",),
        "special_start": ("SpecialPrice Start",),
        "special_end": ("SpecialPrice End",),
    },
    "tiktok": {
        "product_id": ("product_id",),
        "variation_id": ("sku_id",),
        "sku": ("seller_sku",),
        "product_name": ("product_name",),
        "variation_name": ("variation_value",),
        "price": ("price",),
    },
}
_TELLTALES = {"shopee": "price", "lazada": "special_price", "tiktok": "variation_name"}
_DISCOUNT_HEADERS = (
    "Product ID", "Product Name", "Variation ID", "Variation Name", "SKU", "Original Price", "Discount Price",
)  # fmt: skip


@dataclass(frozen=True)
class FilledTemplate:
    marketplace: str
    workbook: bytes | None  # the seller's file with only price cells changed; None if none were
    discount_sheet: bytes | None  # xlsx, for the marketplace's discount tool
    written: dict[str, str]  # SKU -> where its price went
    skipped: dict[str, str]  # SKU -> why not


@dataclass(frozen=True)
class _Row:
    index: int
    price: Decimal | None
    special_price: Decimal | None  # while it runs
    text: dict[str, str | None]


def fill_template(
    source: Source,
    prices: Mapping[str, Decimal],
    discounted: Collection[str] = (),
    *,
    selling_at: Mapping[str, Decimal] | None = None,
    today: date,
) -> FilledTemplate:
    """A discounted SKU's list price is never changed. That is a SKU in `discounted`, one `selling_at` less
    than the template's list price, or one with a special price there that runs `today`.
    """
    with open_source(source) as stream:
        data = stream.read() if begins_with(stream, ZIP) else b""
        sheets = read_workbook(source.name, data, Allowance(source.name)) if data else {}
    marketplace, title, table, columns = _recognise(source.name, sheets)
    rows = _rows_by_sku(table, columns, today)
    edits: dict[tuple[int, int], Decimal] = {}
    discounts, written, skipped, discounted = [], {}, {}, set(discounted)
    for sku, price in prices.items():
        if reason := _why_not(rows[sku], price):
            skipped[sku] = reason
            continue
        list_price = rows[sku][0].price or price
        if rows[sku][0].special_price:
            place = SPECIAL_PRICE
        elif sku in discounted or (selling_at or {}).get(sku, list_price) < list_price:
            place = DISCOUNT_SHEET
        else:
            place = LIST_PRICE
        if place != LIST_PRICE and price >= list_price:
            skipped[sku] = f"a discount price must be below the list price of {list_price}"
            continue
        written[sku] = place
        for row in rows[sku]:
            if place == DISCOUNT_SHEET:
                names = map(row.text.get, ("product_id", "product_name", "variation_id", "variation_name"))
                discounts.append((*names, sku, float(list_price), float(price)))
            else:
                edits[row.index, columns["price" if place == LIST_PRICE else "special_price"]] = price
    workbook = _edited(source.name, data, title, sheets[title], edits) if edits else None
    sheet = pl.DataFrame(discounts, schema=_DISCOUNT_HEADERS, orient="row", infer_schema_length=None)
    return FilledTemplate(
        marketplace, workbook, table_bytes(sheet, ".xlsx") if discounts else None, written, skipped
    )


def _recognise(name: str, sheets: dict[str, pl.DataFrame]) -> tuple[str, str, Table, dict[str, int]]:
    for title, grid in sheets.items():
        headers = tuple(cell or "" for cell in grid.row(0)) if grid.height else ()
        table = Table(name, headers, grid, pl.int_range(1, grid.height + 1, eager=True))
        for marketplace, keys in _TEMPLATES.items():
            if table.find(*keys[_TELLTALES[marketplace]]) is None:
                continue
            columns = {key: found for key in keys if (found := table.find(*keys[key])) is not None}
            for key in ("product_id", "sku", "price"):
                if key not in columns:
                    raise InputError(f"{name} has no column {keys[key][0]!r}. Download the template again.")
            # The rows of labels and hints under the keys vary in number, but have no numeric product ID.
            is_listing = table.text(columns["product_id"]).str.contains(r"^\d+$").fill_null(False)
            return marketplace, title, table.keep(is_listing), columns
    raise InputError(
        f"{name} is not a bulk-edit template with prices. Download the xlsx from Mass Update > Sales Info on "
        "Shopee, Bulk Manage > Price and Stock on Lazada, or Bulk Edit > Sales Information on TikTok Shop."
    )


def _rows_by_sku(table: Table, columns: dict[str, int], today: date) -> defaultdict[str, list[_Row]]:
    money: dict[str, int] = {name: columns[name] for name in ("price", "special_price") if name in columns}
    amounts = read_numbers(table, money, None, two_decimals=True).values
    cells = pl.DataFrame(table.labels(columns) | amounts)
    rows = defaultdict(list)
    first, last = (_days(table, columns.get(name), today) for name in ("special_start", "special_end"))
    running = (first <= today) & (last >= today)
    for number, text, runs in zip(table.rows, cells.iter_rows(named=True), running, strict=True):
        price, special = (text.pop(name, None) for name in ("price", "special_price"))
        rows[_code(text)].append(_Row(number - 1, _exact(price), _exact(special) if runs else None, text))
    return rows


def _days(table: Table, column: int | None, otherwise: date) -> pl.Series:
    """As downloaded, an offer with no end may run to the year 3000. Other spellings are a spreadsheet's."""
    if column is None:
        return pl.repeat(otherwise, table.cells.height, eager=True)
    cells = table.text(column)
    retyped = ~cells.str.contains(r"^\d{4}-\d\d-\d\d").fill_null(True)
    days = cells.str.head(10).str.to_date("%F", strict=False).fill_null(otherwise)
    return days.scatter(retyped.arg_true(), read_times(table.keep(retyped), column, DEFAULTS).dt.date())


def _exact(amount: float | None) -> Decimal | None:
    return as_typed(amount) if amount else None


def _code(text: dict[str, str | None]) -> str:
    """What order files call this listing: its code, or its names where the seller gave it none."""
    variation = text.get("variation_name")
    names = " / ".join(filter(None, (text.get("product_name"), variation)))
    return text["sku"] or (None if variation else text.get("parent_sku")) or names


def _why_not(rows: list[_Row], price: Decimal) -> str | None:
    if not price.is_finite() or price <= 0:
        return "the price must be above 0"
    if not rows:
        return "it is not in this template"
    if len({(row.price, row.special_price) for row in rows}) > 1:
        return "its code is on several listings with different prices"
    return None if rows[0].price else "the template has no price for it"


def _edited(
    name: str, data: bytes, title: str, before: pl.DataFrame, edits: dict[tuple[int, int], Decimal]
) -> bytes:
    """The workbook with the edits, read back to prove that they, and nothing else, changed."""
    workbook = with_numbers(data, title, edits)
    expected = [list(row) for row in before.iter_rows()]
    for (row, column), price in edits.items():
        expected[row][column] = f"{price.normalize():f}"
    if list(map(list, read_workbook(name, workbook, Allowance(name))[title].iter_rows())) != expected:
        raise InputError(
            f"{name} is laid out in a way that can't be filled safely. Use it just as downloaded."
        )
    return workbook
