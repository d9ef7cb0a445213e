"""Reads a file whole, or not at all, and says what it is."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import polars as pl

from connectors.errors import InputError
from connectors.files.costs import read_costs
from connectors.files.dates import read_times
from connectors.files.layouts import Kind
from connectors.files.numbers import read_numbers
from connectors.files.options import DEFAULTS, ReadOptions
from connectors.files.orders import OrderTable, one_currency, read_orders
from connectors.files.panels import merge_panels, read_panel
from connectors.files.recognition import KNOWN_HEADERS, Match, listing, recognise
from connectors.files.table import Source, Table, read_tables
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


@dataclass(frozen=True)
class CostsFile:
    name: str
    costs: list[Cost]
    left_out: dict[str, int]


def read_file(
    source: Source, options: ReadOptions = DEFAULTS, *, several_shops: bool = False
) -> OrderFile | PanelFile | CostsFile:
    """With `several_shops`, order lines that have a `shop` column keep it."""
    orders: list[OrderTable] = []
    panels: list[pl.DataFrame] = []
    costs: dict[str, Cost] = {}
    left_out: Counter[str] = Counter()
    first: Match | None = None
    for table in read_tables(source, KNOWN_HEADERS.union(options.columns.values())):
        found = recognise(table, options.columns)
        first = first or found
        if (found.layout.kind, found.layout.marketplace) != (first.layout.kind, first.layout.marketplace):
            raise InputError(
                f"{source.name} mixes two kinds of table ({first.layout.title}, {found.layout.title}). "
                "Give them as separate files."
            )
        if found.layout.kind is Kind.ORDERS:
            orders.append(read_orders(table, found, options))
        elif found.layout.kind is Kind.PANEL:
            panels.append(read_panel(table, found, options))
        else:
            sheet, repeated = read_costs(table, found, options)
            costs |= {cost.sku: cost for cost in sheet}
            left_out += repeated
    if first and any(part.lines.height for part in orders):
        return _order_file(source.name, first, orders, several_shops)
    if any(panel.height for panel in panels):
        return PanelFile(source.name, merge_panels(panels))
    if costs:
        return CostsFile(source.name, list(costs.values()), dict(left_out))
    reasons = sorted({reason for part in orders for reason in part.left_out})
    raise InputError(
        f"{source.name} has headers but no usable rows{': ' * bool(reasons)}{'; '.join(reasons)}."
    )


def _order_file(name: str, found: Match, parts: list[OrderTable], several_shops: bool) -> OrderFile:
    currency = one_currency(name, set().union(*(part.currencies for part in parts)))
    left_out = sum((part.left_out for part in parts), Counter[str]())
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
