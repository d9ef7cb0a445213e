"""A table of orders, in any layout, to `records.ORDER_LINES`."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

import polars as pl

from connectors.files.currencies import currencies_named
from connectors.files.dates import read_times
from connectors.files.layouts import FEES, STATUSES, TIKTOK_NOTE_ROW
from connectors.files.numbers import BLANKS, HALF_CONVERTED, read_numbers
from connectors.files.options import ReadOptions
from connectors.files.recognition import Match
from connectors.files.table import Table
from connectors.panel.lines import buyer_key, with_occasion
from connectors.records import ORDER_LINES, Status

_LABELS = ("line_id", "sku", "item_id", "parent_sku", "product", "product_name", "variation_name", "category")
_COUNTS = ("quantity", "returned_quantity")
_AMOUNTS = (
    "unit_price", "list_price", "line_total", "line_discount", "line_subsidy", "seller_voucher",
    "bundle_discount", *FEES,
)  # fmt: skip
_MOST_UNITS = 10**9
_MOST_STATUSES = 10_000  # some hold a date, so a year has hundreds
_CANCELLED_WITHIN = timedelta(hours=1)
_RETURNED_WITHIN = timedelta(days=90)
_STATUS = ORDER_LINES["status"]


@dataclass(frozen=True)
class OrderTable:
    lines: pl.DataFrame  # with a `shop` column after the usual ones, where the table has one
    currencies: set[str]
    left_out: Counter[str]


def read_orders(table: Table, found: Match, options: ReadOptions) -> OrderTable:
    layout, columns = found.layout, found.columns
    table = table.keep(table.cells.to_series(columns["order_id"]).cast(pl.String).ne_missing(TIKTOK_NOTE_ROW))
    cells, currencies = _read_cells(table, found, options)
    lines = _with_money(cells, [name for name in layout.order_totals if name in columns])
    lines, left_out = _usable(lines)
    lines = _with_identity(lines)
    if not currencies and layout.currency:
        currencies = {layout.currency}
    lines = lines.with_columns(currency=pl.lit(min(currencies, default=None), pl.String))
    typed = [
        (pl.col(name) if name in lines.columns else pl.lit(None)).cast(dtype).alias(name)
        for name, dtype in ORDER_LINES.items()
    ]
    lines = lines.select(*typed, *({"shop"} & set(columns)))
    return OrderTable(lines, currencies, left_out)


def _read_cells(table: Table, found: Match, options: ReadOptions) -> tuple[pl.DataFrame, set[str]]:
    layout, columns = found.layout, found.columns
    numbers = read_numbers(
        table,
        {name: columns[name] for name in (*_COUNTS, *_AMOUNTS, "in_bundle") if name in columns},
        options.decimal,
        flags=["in_bundle"],
        amounts=(*_COUNTS, *_AMOUNTS),
        two_decimals=layout.marketplace is not None,
    )
    cells = numbers.values | table.labels(
        {name: columns[name] for name in (*_LABELS, "shop") if name in columns}
    )
    cells["order_id"] = table.text(columns["order_id"])
    for name in (*layout.required, "shop"):
        if name in cells and name not in ("sku", "line_discount"):
            table.check(columns[name], cells[name].is_null(), "needs a value")
    table.check_not_rounded(columns["order_id"], cells["order_id"])
    for name in set(_COUNTS) & set(cells):
        table.check(columns[name], cells[name] != cells[name].round(), "is not a whole number of units")
        table.check(columns[name], cells[name].abs() > _MOST_UNITS, "is too many units")
    if layout.currency in ("IDR", "VND"):  # which have no cents
        price = cells["unit_price"]
        table.check(columns["unit_price"], (price < 1000) & (price != price.round()), HALF_CONVERTED)
    cells["ordered_at"] = read_times(table, columns["date"], options, layout.date_habits)
    if "status" in columns:
        cells["status"] = _statuses(table, columns["status"], may_be_blank=layout.marketplace is None)
    if "buyer" in columns and options.buyer_secret:
        cells["buyer_key"] = _buyer_keys(table.text(columns["buyer"]), options.buyer_secret)
    return pl.DataFrame(cells), numbers.currencies | currencies_named(table, found)


def _statuses(table: Table, column: int, may_be_blank: bool) -> pl.Series:
    text = table.label(column)
    if not may_be_blank:
        table.check(column, text.is_null(), "needs a value")
    words = text.drop_nulls().unique(maintain_order=True).head(_MOST_STATUSES)
    meanings = pl.Series([_status(word) for word in words], dtype=_STATUS)
    statuses = text.replace_strict(words, meanings, default=None, return_dtype=_STATUS)
    table.check(
        column,
        statuses.is_null() & text.is_not_null(),
        f"is not a status that pricepilot knows. Replace it with one of: {', '.join(Status)}",
    )
    return statuses


def _status(words: str) -> Status | None:
    plain = words[:200].lower()
    return next((status for status, pattern in STATUSES if re.search(pattern, plain)), None)


def _buyer_keys(buyers: pl.Series, secret: bytes) -> pl.Series:
    """Names that are wholly masked would all pass for one loyal buyer."""
    names = buyers.drop_nulls().unique()
    names = names.filter(~names.str.strip_chars("*").str.to_lowercase().is_in(["", *BLANKS]))
    keys = pl.Series([buyer_key(name, secret) for name in names.to_list()], dtype=pl.String)
    return buyers.replace_strict(names, keys, default=None)


def _with_money(cells: pl.DataFrame, order_totals: list[str]) -> pl.DataFrame:
    has = set(cells.columns)
    if "quantity" not in has:
        cells = cells.with_columns(quantity=1.0)
    quantity = pl.col("quantity")
    if "unit_price" in has:
        price = pl.col("unit_price")
    else:
        discount = pl.col("line_discount").abs().fill_null(0) if "line_discount" in has else 0
        price = (pl.col("line_total") - discount) / quantity
    status = pl.col("status") if "status" in has else pl.lit(None, _STATUS)
    lines = cells.with_columns(
        # Lazada writes discounts as negative amounts, and none as a blank.
        pl.col(has & {"seller_voucher", "bundle_discount"}).abs().fill_null(0),
        price=price,
        status=status.fill_null(pl.lit(Status.PLACED.value, _STATUS)),
        is_gift=price == 0,
    )
    if order_totals:
        lines = lines.with_columns(_shares_of_orders(lines, order_totals))
    if fees := [pl.col(name).abs() for name in FEES if name in has]:
        known = pl.any_horizontal(fee.is_not_null() for fee in fees)
        lines = lines.with_columns(fees=pl.when(known).then(pl.sum_horizontal(fees)))
    if "line_subsidy" in has:
        lines = lines.with_columns(
            subsidy=pl.when(quantity > 0).then(pl.col("line_subsidy").abs() / quantity)
        )
    if "in_bundle" not in has and "bundle_discount" in has:
        lines = lines.with_columns(in_bundle=pl.col("bundle_discount") > 0)
    return lines


def _shares_of_orders(lines: pl.DataFrame, totals: list[str]) -> Iterator[pl.Series]:
    """Amounts repeated on every line of an order, shared out by value so that the shares add up to them."""
    lines = lines.with_columns(order=pl.col("order_id").rank("dense"))
    weight, share, total = pl.col("weight"), pl.col("share"), pl.col("total")
    for name in totals:
        value = (pl.col("price") * pl.col("quantity")).clip(0).fill_nan(0)
        if name == "bundle_discount" and "in_bundle" in lines.columns:
            bundled = pl.col("in_bundle").fill_null(0)
            value *= bundled == bundled.max().over("order")
        takes_rest = (weight > 0) & (pl.col("order") * (weight > 0)).is_first_distinct()
        shares = (
            lines.select("order", weight=value, total=pl.col(name).abs())
            .with_columns(
                total.max().over("order"),
                weight=pl.when(weight.sum().over("order") > 0).then(weight).otherwise(1.0),
            )
            .with_columns(share=(total * weight / weight.sum().over("order") + 1e-8).truncate(4))
            .select((share + takes_rest * (total - share.sum().over("order"))).round(4).alias(name))
        )
        yield shares.to_series()


def _usable(lines: pl.DataFrame) -> tuple[pl.DataFrame, Counter[str]]:
    names = [name for name in ("sku", "parent_sku", "product_name") if name in lines.columns]
    reasons = {
        "negative quantity (a credit note or stock correction)": pl.col("quantity") < 0,
        "quantity of 0": pl.col("quantity") == 0,
        "negative price (an adjustment)": pl.col("price") < 0,
        "no SKU or product name": pl.all_horizontal(pl.col(names).is_null()),
    }
    left_out: Counter[str] = Counter()
    usable = pl.repeat(True, lines.height, eager=True)
    for reason, applies in lines.select(**reasons).to_dict().items():
        left_out[reason] = int((applies & usable).sum())
        usable &= ~applies
    if (lines["quantity"] < 0).any():
        lines = _with_credit_notes(lines)
    return lines.filter(usable), +left_out


def _with_credit_notes(lines: pl.DataFrame) -> pl.DataFrame:
    """A negative line that mirrors an earlier sale cancels it, or after the first hour returns it."""
    name = pl.coalesce(name for name in ("sku", "product_name") if name in lines.columns)
    item = pl.struct(name, pl.col({"shop", "price"} & set(lines.columns)), pl.col("quantity").abs()).hash()
    keyed = lines.select("ordered_at", item=item, is_credit=pl.col("quantity") < 0).with_row_index()
    credits = keyed.filter("is_credit").select("item", credited_at="ordered_at").sort("credited_at")
    sales = keyed.filter(~pl.col("is_credit"), pl.col("item").is_in(credits["item"].implode()))
    undone = credits.join_asof(
        sales.sort("ordered_at", maintain_order=True),
        left_on="credited_at",
        right_on="ordered_at",
        by="item",
        tolerance=_RETURNED_WITHIN,
        check_sortedness=False,
    ).drop_nulls("index")
    at_once = undone["credited_at"] - undone["ordered_at"] <= _CANCELLED_WITHIN
    status = lines["status"].to_physical().clone()
    for rows, outcome in ((~at_once, Status.RETURNED), (at_once, Status.CANCELLED)):
        status.scatter(undone["index"].filter(rows), list(Status).index(outcome))
    return lines.with_columns(status=pl.Series(list(Status), dtype=_STATUS).gather(status))


def _with_identity(lines: pl.DataFrame) -> pl.DataFrame:
    has = set(lines.columns)
    variation = pl.col("variation_name") if "variation_name" in has else pl.lit(None, pl.String)
    if "parent_sku" in has:  # a listing without variations has its code only here
        lines = lines.with_columns(sku=pl.coalesce("sku", pl.when(variation.is_null()).then("parent_sku")))
    if "product" not in has and "product_name" in has:
        lines = lines.with_columns(product="product_name")
    if "line_id" in has:
        return lines
    # Names come before the code, which one export of an order may have and another lack.
    item = pl.coalesce(
        *(has & {"item_id"}),
        *([pl.col("product_name") + "|" + variation.fill_null("")] if "product_name" in has else []),
        "sku",
    )
    lines = lines.with_columns(line_id=item)
    return lines.with_columns(line_id=_numbered(lines))


def _numbered(lines: pl.DataFrame) -> pl.Series:
    """Repeats of an item within an order get #2, #3, ..., whatever the order of the file's rows."""
    key = [name for name in ("shop", "order_id", "line_id") if name in lines.columns]
    hashes = lines.select(key).hash_rows()
    ordered = hashes.sort()
    if (twice := ordered.filter(ordered == ordered.shift())).is_empty():
        return lines["line_id"]
    repeated = hashes.is_in(twice.implode())
    repeats = lines.select(*key, "ordered_at", "sku", "price", "quantity").with_row_index().filter(repeated)
    repeats = (
        with_occasion(repeats, key)
        .sort("ordered_at", "sku", "price", "quantity", maintain_order=True)
        .with_columns(nth=pl.int_range(1, pl.len() + 1).over("occasion"))
        .filter(pl.col("nth") > 1)
        .select("index", line_id=pl.format("{}#{}", "line_id", "nth"))
        .sort("index")
    )
    return lines["line_id"].clone().scatter(repeats["index"], repeats["line_id"])
