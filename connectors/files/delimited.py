"""A CSV as a grid of text, with one row for each row that a spreadsheet would show."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from typing import IO

import polars as pl
import webencodings

from connectors.errors import InputError
from connectors.files.containers import MAX_BYTES, MAX_ROWS, Allowance, HalfCopied, chunks

TOP_ROWS = 50  # the header is among these
_TOP_BYTES = 100_000
_SEPARATORS = ",;\t|"


def read_csv(
    name: str, stream: IO[bytes], allowance: Allowance, known: Callable[[list[str]], int]
) -> pl.DataFrame:
    """UTF-8, or UTF-16 with a byte order mark. The grid has a spare column, to show rows that overflow.

    `known` counts the headers in a row, and so shows the separator.
    """
    buffer, lines = io.BytesIO(), 0
    for text in webencodings.iter_decode(chunks(stream, allowance), "utf-8")[0]:
        buffer.write(chunk := text.encode())
        ends = chunk.count(b"\n") or chunk.count(b"\r")
        if not ends and len(chunk) > _TOP_BYTES:
            raise InputError(f"{name} is not a table: it has a row of more than {_TOP_BYTES:,} bytes.")
        lines += ends
        allowance.check(buffer.tell(), MAX_BYTES, "bytes")  # text can outgrow the bytes that it came from
        allowance.check(lines, MAX_ROWS, "rows")
    data = buffer.getvalue()
    if not data or data.isspace():
        raise HalfCopied(name, "it is empty")
    if data.endswith(b"\0"):
        raise HalfCopied(name, "it ends in blank bytes")
    top = data[:_TOP_BYTES].decode(errors="ignore")
    if top.count("\0") * 50 > len(top):
        raise InputError(f"{name} is not a table. Give a CSV, xlsx or Parquet file.")
    if "\n" not in top:
        data = data.replace(b"\r", b"\n")
    rows = {mark: list(islice(_rows(top, mark), TOP_ROWS)) for mark in _SEPARATORS}
    separator = max(rows, key=lambda mark: _fit(rows[mark], known))
    width = max(map(len, rows[separator]))
    allowance.spend(rows=lines, columns=width)
    _check_last_row(name, data, separator, rows[separator])
    try:
        return _grid(data, separator, width + 1)
    except pl.exceptions.ComputeError:
        return _grid(_requoted(name, data, separator), separator, width + 1)


def _rows(text: str, separator: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=strict)


def _fit(rows: list[list[str]], known: Callable[[list[str]], int]) -> tuple[bool, int]:
    """The true separator reveals headers, and cuts most rows into the same number of cells."""
    cut = [row for row in rows if len(row) > 1]
    in_step = (width * count**2 for width, count in Counter(map(len, cut)).items())
    return any(known(row) > 1 for row in cut), max(in_step, default=0)


def _check_last_row(name: str, data: bytes, separator: str, top: list[list[str]]) -> None:
    last = data[-_TOP_BYTES:].rpartition(b"\n")[2].decode(errors="ignore")
    if not last.strip() or last.count('"') % 2:  # the end of a quoted cell is the parser's to judge
        return
    usual = Counter(len(row) for row in top[:-1] if len(row) > 1).most_common(1)
    if usual and len(next(_rows(last, separator))) < usual[0][0]:
        raise HalfCopied(name, "its last row stops part-way")


def _grid(data: bytes, separator: str, width: int) -> pl.DataFrame:
    return pl.read_csv(
        data,
        has_header=False,
        separator=separator,
        schema={str(column): pl.String for column in range(width)},
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
    )


def _requoted(name: str, data: bytes, separator: str) -> bytes:
    """Typed text such as 12" plate is plain to spreadsheets, but Polars needs it quoted."""
    out, row = io.StringIO(), 0
    writer = csv.writer(out, delimiter=separator)
    try:
        for cells in _rows(data.decode(), separator, strict=True):
            writer.writerow(cells)
            row += 1
    except csv.Error as error:
        raise HalfCopied(name, f"a quotation mark in row {row + 1} is never closed") from error
    return out.getvalue().encode()
