"""Reads a file whole, or not at all, and says what it is."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import chain

import polars as pl

from connectors.errors import InputError
from connectors.files.costs import read_costs
from connectors.files.currencies import one_currency
from connectors.files.dates import read_times
from connectors.files.finding import read_tables
from connectors.files.layouts import Kind, Layout
from connectors.files.numbers import read_numbers
from connectors.files.options import DEFAULTS, ReadOptions
from connectors.files.orders import OrderTable, read_orders
from connectors.files.panels import merge_panels, read_panel
from connectors.files.recognition import KNOWN_HEADERS, Match, listing, recognise
from connectors.files.table import Source, Table
from connectors.panel.costs import Cost
from connectors.panel.lines import merge_lines

REPEATED = "repeated in another part or file"


@dataclass(frozen=True)
class OrderFile:
    name: str
    layout: str
    marketplace: str | None
    currency: str | None
    lines: pl.DataFrame  # records.ORDER_LINES, cancelled orders and gifts included
    left_out: dict[str, int]  # rows that are no order line, by reason
    first_day: date
    last_day: date


@dataclass(frozen=True)
class PanelFile:
    name: str
    panel: pl.DataFrame
    left_out: dict[str, int]


@dataclass(frozen=True)
class CostsFile:
    name: str
    costs: list[Cost]
    left_out: dict[str, int]
    currency: str | None


def read_file(
    source: Source, options: ReadOptions = DEFAULTS, *, several_shops: bool = False
) -> OrderFile | PanelFile | CostsFile:
    """With `several_shops`, order lines that have a `shop` column keep it."""
    left_out: Counter[str] = Counter()
    tables = _recognised(source, options, left_out)
    first = next(tables)
    found, tables = first[1], chain([first], tables)
    if found.layout.kind is Kind.ORDERS:
        orders = [read_orders(*each, options) for each in tables]
        left_out = sum((part.left_out for part in orders), left_out)
        if any(part.lines.height for part in orders):
            return _order_file(source.name, found, orders, left_out, several_shops)
    elif found.layout.kind is Kind.PANEL:
        if (panel := merge_panels([read_panel(*each, options) for each in tables])).height:
            return PanelFile(source.name, panel, dict(+left_out))
    else:
        sheets = [read_costs(*each, options) for each in tables]
        if costs := {cost.sku: cost for sheet in sheets for cost in sheet.costs}:
            left_out["repeated row"] += sum(sheet.repeated_rows for sheet in sheets)
            currency = one_currency(source.name, set().union(*(sheet.currencies for sheet in sheets)))
            return CostsFile(source.name, list(costs.values()), dict(+left_out), currency)
    reasons = f": {'; '.join(sorted(left_out))}" if left_out else ""
    raise InputError(f"{source.name} has headers but no usable rows{reasons}.")


def _recognised(
    source: Source, options: ReadOptions, left_out: Counter[str]
) -> Iterator[tuple[Table, Match]]:
    """The file's tables, all of one kind. A side sheet with anything else on it is counted in `left_out`."""
    first: Layout | None = None
    for table in read_tables(source, KNOWN_HEADERS.union(options.columns.values())):
        try:
            found = recognise(table, options.columns)
            first = first or found.layout
            if (found.layout.kind, found.layout.marketplace) != (first.kind, first.marketplace):
                raise InputError(
                    f"{source.name} mixes two kinds of table ({first.title}, {found.layout.title}). "
                    "Give them as separate files."
                )
        except InputError:
            if table.side_sheet is None:
                raise
            left_out[f"on the sheet {table.side_sheet!r}, which has other columns"] += table.cells.height
        else:
            yield table, found


def _order_file(
    name: str, found: Match, parts: list[OrderTable], left_out: Counter[str], several_shops: bool
) -> OrderFile:
    currency = one_currency(name, set().union(*(part.currencies for part in parts)))
    lines = parts[0].lines
    if len(parts) > 1 or "line_id" in found.columns:
        lines = merge_lines(*(part.lines for part in parts))
        left_out += Counter({REPEATED: sum(part.lines.height for part in parts) - lines.height})
    if "shop" in lines.columns and not several_shops:
        if (shops := lines["shop"].n_unique()) > 1:
            raise InputError(f"{name} has orders of {shops} shops. Give each shop a file of its own.")
        lines = lines.drop("shop")
    days = lines.select(first=pl.min("ordered_at").dt.date(), last=pl.max("ordered_at").dt.date()).row(0)
    layout = found.layout
    return OrderFile(
        name, layout.title, layout.marketplace, currency, lines, dict(left_out), days[0], days[1]
    )


def read_dated_table(source: Source, columns: Sequence[str], options: ReadOptions = DEFAULTS) -> pl.DataFrame:
    """`date` and the named columns as floats, null where blank, in date order."""
    date_headers = (
        [options.columns["date"]] if "date" in options.columns else ["date", "day", "week", "month"]
    )
    frames = []
    for table in read_tables(source, [*date_headers, *columns]):
        if table.side_sheet is not None:  # it lacks a column
            continue
        dates = read_times(table, _column(table, *date_headers), options).cast(pl.Date)
        places = {name: _column(table, options.columns.get(name, name)) for name in columns}
        values = read_numbers(table, places, options.decimal, flags=columns).values
        frames.append(pl.DataFrame({"date": dates} | {name: values[name] for name in places}))
    if not any(frame.height for frame in frames):
        raise InputError(f"{source.name} has headers but no rows.")
    return pl.concat(frames).sort("date", maintain_order=True)


def _column(table: Table, *spellings: str) -> int:
    column = table.find(*spellings)
    if column is None:
        raise InputError(
            f"{table.name} has no column {spellings[0]!r}. {listing(table)} "
            f"If it goes by another header, give --map {spellings[0]}=HEADER."
        )
    return column
