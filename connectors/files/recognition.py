"""Which layout a table has, told from its headers alone."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches

from connectors.errors import InputError
from connectors.files.layouts import LAYOUTS, MISTAKES, WHERE_TO_DOWNLOAD, Kind, Layout
from connectors.files.table import NOT_UTF8, Table, header_key
from connectors.panel.columns import CONTROL_PREFIX

KNOWN_HEADERS = frozenset(
    header for layout in LAYOUTS for spellings in layout.headers.values() for header in spellings
).union(*MISTAKES.values())
_NAMES = sorted({name for layout in LAYOUTS for name in layout.headers})
_DATA = re.compile(r"^[\W\d]*\d[\W\d]*$|\d{7}|\w@\w")  # a number or date, a phone or code, an address


@dataclass(frozen=True)
class Match:
    layout: Layout
    columns: dict[str, int]  # our name -> position

    @property
    def missing(self) -> list[str]:
        return [name for name in self.layout.required if name not in self.columns]


def recognise(table: Table, mapped: Mapping[str, str]) -> Match:
    for name in mapped:
        if name not in _NAMES and not name.startswith(CONTROL_PREFIX):
            close = get_close_matches(name, _NAMES, n=1)
            hint = f"Did you mean {close[0]}?" if close else f"Use one of: {', '.join(_NAMES)}."
            raise InputError(f"--map {name}={mapped[name]}: there is no field called {name!r}. {hint}")
    matches = [match(table, layout, mapped) for layout in LAYOUTS]
    # A table of sales that lacks a column must not pass for a costs sheet because it has a cost.
    best = max(matches, key=lambda found: (len(found.columns) - len(found.missing), -len(found.missing)))
    whole = [found for found in matches if not found.missing and found.layout.kind is not Kind.COSTS]
    if whole and (best.layout.marketplace is None or len(best.missing) > 2):
        best = max(whole, key=lambda found: len(found.columns))
    if best.missing:
        _refuse_mistake(table)
    for name, header in mapped.items():
        if table.find(header) is None and _meant_for(table, best, mapped):
            raise InputError(f"{table.name} has no column {header!r} for --map {name}. {listing(table)}")
    if best.missing:
        raise InputError(_what_is_missing(table, best))
    return best


def match(table: Table, layout: Layout, mapped: Mapping[str, str]) -> Match:
    headers = dict(layout.headers)
    if layout.kind is Kind.PANEL:
        names = [header.lower().replace(" ", "_") for header in table.headers] + list(mapped)
        headers |= {name: (name,) for name in names if name.startswith(CONTROL_PREFIX)}
    columns = {}
    for name, spellings in headers.items():
        column = table.find(mapped[name]) if name in mapped else None
        if column is not None or (column := table.find(*spellings)) is not None:
            columns[name] = column
    return Match(layout, columns)


def listing(table: Table) -> str:
    """Messages are stored, so a row of data that stands in for missing headers is never shown."""
    headers = [header[:40] for header in table.headers if header]
    if any(_DATA.search(header) for header in headers):
        return "It seems to have no row of headers: its first row holds values."
    if any("\ufffd" in header for header in headers):
        return f"Its row of headers {NOT_UTF8}."
    return f"Its columns are: {', '.join(headers[:20])}{', ...' if len(headers) > 20 else '.'}"


def _meant_for(table: Table, found: Match, mapped: Mapping[str, str]) -> bool:
    """One set of --map options may serve several files, and some of those need none of it."""
    if found.layout.marketplace or found.layout.kind is Kind.COSTS:
        return bool(found.missing)
    lacking = (mapped.keys() & found.layout.headers.keys()) - found.columns.keys()
    return bool(found.missing or lacking) or any(table.find(header) is not None for header in mapped.values())


def _refuse_mistake(table: Table) -> None:
    keys = set(map(header_key, table.headers))
    for mistake, signs in MISTAKES.items():
        if keys.intersection(map(header_key, signs)):
            raise InputError(f"{table.name} looks like {mistake}, not a list of orders. {WHERE_TO_DOWNLOAD}")


def _what_is_missing(table: Table, best: Match) -> str:
    if len(best.missing) * 2 > len(best.layout.required) or len(best.columns) < 2:
        return (
            f"{table.name} is not an order export, order lines, a panel or a costs sheet. {listing(table)} "
            "For order lines, name the columns order_id, date, sku, quantity and unit_price, as in "
            "--map sku=StockCode. For a panel, name date, sku, price and units. "
            "For costs, name sku and cost."
        )
    headers = " or ".join(repr(best.layout.headers[name][0]) for name in best.missing)
    return (
        f"{table.name} ({best.layout.title}) has no column {headers}. {listing(table)} "
        f"If it goes by another header, give --map {best.missing[0]}=HEADER."
    )
