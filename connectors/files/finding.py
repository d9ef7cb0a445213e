"""Finds the tables in a file: its parts, its sheets, and the rows between header and total."""

import io
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from typing import IO

import polars as pl
import polars.selectors as cs

from connectors.errors import InputError
from connectors.files.containers import (
    MAX_BYTES,
    ZIP,
    Allowance,
    HalfCopied,
    Source,
    chunks,
    open_source,
    parts,
)
from connectors.files.delimited import TOP_ROWS, read_csv
from connectors.files.table import Table, header_key, without_note
from connectors.files.workbooks import read_workbook

_FOOTER_ROWS = 10
_TOTALS = (
    "total",
    "totals",
    "subtotal",
    "grandtotal",
    "sum",
    "รวม",
    "รวมทั้งหมด",
    "jumlah",
    "tổng",
    "tổngcộng",
)


def read_tables(source: Source, known: Collection[str]) -> Iterator[Table]:
    """A table for each part of the file. `known` headers point to the header row and the right sheets."""
    keys = {header_key(without_note(header)) for header in known}
    allowance = Allowance(source.name)
    with open_source(source) as stream:
        for name, part in parts(source.name, stream, allowance):
            yield from _read_part(name, part, keys, allowance)


def _read_part(name: str, stream: IO[bytes], keys: set[str], allowance: Allowance) -> Iterator[Table]:
    start = stream.read(64)
    stream.seek(0)
    _refuse_other_formats(name, start)
    if start.startswith(b"PAR1"):
        yield Table.of(name, _read_parquet(name, b"".join(chunks(stream, allowance)), allowance))
    elif start.startswith(ZIP):
        sheets = read_workbook(name, b"".join(chunks(stream, allowance)), allowance)
        scores = {title: _header_row(grid, keys)[0] for title, grid in sheets.items() if any(_top(grid))}
        if not scores:
            raise InputError(f"{name} is empty.")
        for title in sorted(scores, key=scores.__getitem__, reverse=True):
            place = name if len(scores) == 1 else f"{name}, sheet {title!r}"
            table = _below_header(place, sheets[title], keys, is_csv=False)
            yield table if scores[title] == max(scores.values()) else replace(table, side_sheet=title)
    else:
        yield _below_header(name, read_csv(name, stream, allowance, partial(_known, keys)), keys, is_csv=True)


def _top(grid: pl.DataFrame) -> list[list[str]]:
    """The filled cells of the rows that could be the header."""
    return [[cell for cell in row if cell and cell.strip()] for row in grid.head(TOP_ROWS).rows()]


def _known(keys: set[str], row: list[str]) -> int:
    return len(keys.intersection(header_key(without_note(cell[:200])) for cell in row))


def _header_row(grid: pl.DataFrame, keys: set[str]) -> tuple[int, int]:
    """How many known headers the best row has, and its index. Where none is known, the first widest row."""
    top = _top(grid)
    known = [_known(keys, row) for row in top]
    if max(known) > 1:
        return max(known), known.index(max(known))
    return 0, max(range(len(top)), key=lambda index: len(top[index]))


def _below_header(name: str, grid: pl.DataFrame, keys: set[str], is_csv: bool) -> Table:
    _, index = _header_row(grid, keys)
    headers = tuple((cell or "").strip() for cell in grid.row(index))
    rows = pl.int_range(index + 2, grid.height + 1, eager=True)
    table = Table(name, headers, grid.slice(index + 1), rows, escaped=is_csv)
    named = [column for column, header in enumerate(headers) if header]
    if not named:
        raise InputError(f"{name} is empty.")
    first, last = named[0], named[-1]
    if is_csv and last + 1 < grid.width:
        overflow = table.text(last + 1).is_not_null()
        if overflow.any() and not (overflow.all() and last + 2 < grid.width):
            raise InputError(
                f"{name}, row {rows.filter(overflow)[0]}: there are more cells than headers. "
                "Put quotation marks around any value that holds the separator."
            )
    blank = table.text(first).is_null()
    if blank.any():
        empty = pl.all_horizontal(pl.all().str.strip_chars().fill_null("") == "")
        blank = blank.clone().scatter(blank.arg_true(), table.cells.filter(blank).select(empty).to_series())
    return _without_footer(table.keep(~(blank | _repeated_headers(table, named))))


def _repeated_headers(table: Table, named: list[int]) -> pl.Series:
    """Where files were pasted together. If their columns differ, the rows below would be misread."""
    first, *others = named
    repeated = table.text(first).str.ends_with(table.headers[first]).fill_null(False)
    if not repeated.any():
        return repeated
    rows = table.cells.filter(repeated).select(pl.nth(others).str.strip_chars())
    headers = [table.headers[column] for column in others]
    found = []
    for number, row in zip(table.rows.filter(repeated), rows.iter_rows(), strict=False):
        if list(row) != headers and len(set(row).intersection(headers)) > 1:
            raise InputError(
                f"{table.name}, row {number}: the headers come again, but not in the same columns. "
                "Give the two tables as separate files."
            )
        found.append(list(row) == headers)
    return repeated.clone().scatter(repeated.arg_true(), found) if found else repeated


def _without_footer(table: Table) -> Table:
    """Totals, and notes of one cell, below the last row."""
    height = table.cells.height
    for row in reversed(table.cells.tail(_FOOTER_ROWS).rows()):
        filled = [cell for cell in row if cell and cell.strip()]
        if len(filled) > 1 and header_key(filled[0][:200]) not in _TOTALS:
            break
        height -= 1
    return replace(table, cells=table.cells.head(height), rows=table.rows.head(height))


def _read_parquet(name: str, data: bytes, allowance: Allowance) -> pl.DataFrame:
    """Unlike the other formats, the columns come named and typed."""
    try:
        scan = pl.scan_parquet(io.BytesIO(data)).drop(cs.nested() | cs.duration() | cs.binary())
        allowance.spend(rows=scan.select(pl.len()).collect().item(), columns=scan.collect_schema().len())
        frame = scan.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise HalfCopied(name, "it can't be read as Parquet") from error
    allowance.check(int(frame.select(cs.string()).estimated_size()), MAX_BYTES, "bytes")
    return frame


def _refuse_other_formats(name: str, start: bytes) -> None:
    for signature, advice in (
        (rb"\xd0\xcf\x11\xe0", "an old .xls workbook, or one with a password. Save it as xlsx, with none"),
        (rb"%PDF", "a PDF. Download the export as xlsx or CSV"),
        (rb"(?i)\s*<(!doctype|html|\?xml)", "a web page. Sign in and download the export again"),
        (rb"\s*(\[\s*)?\{", "JSON. Give a CSV, xlsx or Parquet file"),
    ):
        if re.match(signature, start):
            raise InputError(f"{name} is {advice}.")
