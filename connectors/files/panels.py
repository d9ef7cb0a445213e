"""Ready panels, from a file or from memory, checked and typed."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import polars as pl

from connectors.errors import InputError
from connectors.files.currencies import currencies_named, one_currency
from connectors.files.dates import read_times
from connectors.files.layouts import PANEL
from connectors.files.numbers import check_range, read_numbers
from connectors.files.options import DEFAULTS, ReadOptions
from connectors.files.recognition import Match, listing, match
from connectors.files.table import Table
from connectors.panel.columns import ANY, FLAG, GROUPS, MEASURES, PRICE_SOURCES, REQUIRED

_KEY = ("shop", "sku", "date")


def check_panel(frame: Any, required: Collection[str] = REQUIRED) -> pl.DataFrame:
    """A Polars or pandas frame as a panel: dates as dates, labels as text, numbers as floats."""
    table = Table.of("The panel", frame if isinstance(frame, pl.DataFrame) else _from_pandas(frame))
    found = match(table, replace(PANEL, required=tuple(required)), {})
    if found.missing:
        raise InputError(f"The panel has no column {' or '.join(map(repr, found.missing))}. {listing(table)}")
    return read_panel(table, found, DEFAULTS)


def _from_pandas(frame: Any) -> pl.DataFrame:
    """Column by column, because Polars' own conversion needs PyArrow."""
    if not hasattr(frame, "reset_index"):
        raise InputError(f"A panel is a Polars or pandas DataFrame, not {type(frame).__name__}.")
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    columns = {}
    for name, column in frame.items():
        if getattr(column.dtype, "tz", None):
            column = column.dt.tz_localize(None)
        if column.dtype.kind == "M":
            columns[str(name)] = pl.Series(column.to_numpy("datetime64[us]"))
        elif column.to_numpy().dtype.kind in "biuf":
            columns[str(name)] = pl.Series(column.to_numpy())
        else:
            columns[str(name)] = pl.Series(column.astype(str).to_numpy(object, na_value=None).tolist())
    return pl.DataFrame(columns)


def read_panel(table: Table, found: Match, options: ReadOptions) -> pl.DataFrame:
    columns = {name: column for name, column in found.columns.items() if name != "currency"}
    panel = table.labels({name: columns[name] for name in ("sku", *GROUPS) if name in columns})
    measured = {name: column for name, column in columns.items() if name not in panel and name != "date"}
    flags = [name for name in measured if MEASURES.get(name, FLAG) is FLAG]
    numbers = read_numbers(
        table, measured, options.decimal, flags=flags, amounts=("price", "units", "unit_cost")
    )
    if "shop" not in columns:
        one_currency(table.name, numbers.currencies | currencies_named(table, found))
    if "date" in columns:
        panel["date"] = read_times(table, columns["date"], options).cast(pl.Date)
    for name in ("sku", "shop"):
        if name in panel:
            table.check(columns[name], panel[name].is_null(), "needs a value")
    if "price_source" in panel:
        source = panel["price_source"] = panel["price_source"].str.to_lowercase().fill_null(PRICE_SOURCES[0])
        table.check(columns["price_source"], ~source.is_in(PRICE_SOURCES), "must be 'listed' or 'orders'")
    for name, values in numbers.values.items():
        if name == "price" and "units" in measured and (values == 0).any():
            # Stores' own systems write 0 for the price of a week in which nothing sold.
            values = values.set((values == 0) & numbers.values["units"].eq_missing(0), None)
        check_range(table, columns[name], values, MEASURES.get(name, ANY))
        panel[name] = values
    if "bundle_units" in panel and "units" in panel:
        table.check(columns["bundle_units"], panel["bundle_units"] > panel["units"], "is more than units")
    return _each_row_once(table, columns["sku"], pl.DataFrame({name: panel[name] for name in columns}))


def _each_row_once(table: Table, sku_column: int, panel: pl.DataFrame) -> pl.DataFrame:
    key = panel.select(name for name in _KEY if name in panel.columns)
    if key.hash_rows().n_unique() == panel.height:
        return panel
    fresh = panel.select(pl.struct(pl.all()).is_first_distinct()).to_series()
    table.check(
        sku_column,
        fresh & ~key.select(pl.struct(pl.all()).is_first_distinct()).to_series(),
        "already has a different row for that date. A panel has one row for each shop, SKU and date: "
        "use --map to name shop for several shops, or order_id, quantity and unit_price for order lines",
    )
    return panel.filter(fresh)


def merge_panels(panels: list[pl.DataFrame]) -> pl.DataFrame:
    """Where panels overlap, the later one's row counts."""
    if len(panels) == 1:
        return panels[0]
    merged = pl.concat(panels, how="diagonal_relaxed")
    if "shop" in merged.columns:
        merged = merged.with_columns(pl.col("shop").fill_null(""))
    if "price_source" in merged.columns:
        merged = merged.with_columns(pl.col("price_source").fill_null(PRICE_SOURCES[0]))
    return merged.unique([name for name in _KEY if name in merged.columns], keep="last", maintain_order=True)
