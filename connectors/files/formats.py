"""CSV, xlsx and Parquet as grids of text, one grid row for each row that a spreadsheet would show."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from string import ascii_letters
from typing import IO

import fastexcel
import polars as pl
import webencodings

from connectors.errors import InputError
from connectors.files.containers import (
    MAX_BYTES,
    MAX_ROWS,
    MAX_SHEET_CELLS,
    Allowance,
    HalfCopied,
    chunks,
    open_zip,
)

TOP_ROWS = 50  # the header is among these
_TOP_BYTES = 100_000
_SCAN_BYTES = 4_000_000
_SEPARATORS = ",;\t|"
_FILLED_CELL = r"""\sr=["'][A-Za-z]{1,7}[0-9]{1,12}["'][^>/]*>"""
_FAR_CELL = r"""r=["'](?i-u:[a-z]{3}|[h-z][a-z]|[a-z]+[0-9]{6})"""  # past column GZ or row 99,999


def read_csv(name: str, stream: IO[bytes], allowance: Allowance) -> pl.DataFrame:
    """UTF-8, or UTF-16 with a byte order mark. The grid has a spare column, to show rows that overflow."""
    buffer, lines = io.BytesIO(), 0
    for text in webencodings.iter_decode(chunks(stream, allowance), "utf-8")[0]:
        buffer.write(chunk := text.encode())
        ends = chunk.count(b"\n") or chunk.count(b"\r")
        if not ends and len(chunk) > _TOP_BYTES:
            raise InputError(f"{name} is not a table: it has a row of more than {_TOP_BYTES:,} bytes.")
        lines += ends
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
    separator = max(rows, key=lambda mark: _cells_in_step(rows[mark]))
    width = max(map(len, rows[separator]))
    allowance.spend(rows=lines, columns=width)
    _check_last_row(name, data, separator, rows[separator])
    try:
        return _grid(data, separator, width + 1)
    except pl.exceptions.ComputeError:
        return _grid(_requoted(name, data, separator), separator, width + 1)


def _rows(text: str, separator: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=strict)


def _cells_in_step(rows: list[list[str]]) -> int:
    """The true separator cuts most rows into the same number of cells."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max((width * count**2 for width, count in widths.items()), default=0)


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


def read_workbook(name: str, data: bytes, allowance: Allowance) -> dict[str, pl.DataFrame]:
    """The visible sheets."""
    _check_extent(open_zip(name, io.BytesIO(data), allowance), allowance)
    grids = {}
    try:
        book = fastexcel.read_excel(data)
        for title in book.sheet_names:
            sheet = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
            allowance.spend(rows=sheet.height, columns=sheet.width)
            allowance.check(allowance.cells, MAX_SHEET_CELLS, "cells")
            if sheet.visible == "visible":
                grids[title] = sheet.to_polars()
    except (fastexcel.FastExcelError, RuntimeError) as error:
        raise InputError(f"{name} can't be opened as a workbook. Save it again as xlsx or CSV.") from error
    return grids


def _check_extent(archive: zipfile.ZipFile, allowance: Allowance) -> None:
    """A sheet is loaded as a full rectangle, so one far-off cell could take all memory. Measure it first."""
    for member in archive.infolist():
        allowance.spend(size=member.file_size)
        if not any(text.str.contains(_FAR_CELL).item() for text in _texts(archive, member)):
            continue
        rows, columns = 0, 0
        for text in _texts(archive, member):
            cells = text.str.extract_all(_FILLED_CELL).explode().drop_nulls().str.slice(4)
            numbers = cells.str.strip_chars_start(ascii_letters).str.extract(r"^\d+", 0).cast(pl.Int64)
            rows = max([rows, *numbers.top_k(1)])
            columns = max([columns, *map(column_number, cells.str.extract(r"^\D+", 0).unique())])
            allowance.check(rows * columns, MAX_SHEET_CELLS, "cells")


def _texts(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[pl.Series]:
    """Pieces that overlap, so that no cell's tag is lost between two."""
    carried = b""
    with archive.open(member) as stream:
        while chunk := stream.read(_SCAN_BYTES):
            yield pl.Series([(carried + chunk).decode(errors="ignore")])
            carried = chunk[-200:]


def column_number(letters: str) -> int:
    """A is 1, and AA is 27."""
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(reversed(letters.upper())))


def read_parquet(name: str, data: bytes, allowance: Allowance) -> pl.DataFrame:
    """Unlike the other formats, the columns come named and typed."""
    try:
        scan = pl.scan_parquet(io.BytesIO(data))
        flat = [column for column, dtype in scan.collect_schema().items() if not dtype.is_nested()]
        allowance.spend(rows=scan.select(pl.len()).collect().item(), columns=len(flat))
        frame = scan.select(pl.selectors.by_name(flat)).collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise HalfCopied(name, "it can't be read as Parquet") from error
    allowance.check(int(frame.select(pl.selectors.string()).estimated_size()), MAX_BYTES, "bytes")
    return frame


def refuse_other_formats(name: str, start: bytes) -> None:
    for signature, advice in (
        (rb"\xd0\xcf\x11\xe0", "an old .xls workbook, or one with a password. Save it as xlsx, with none"),
        (rb"%PDF", "a PDF. Download the export as xlsx or CSV"),
        (rb"(?i)\s*<(!doctype|html|\?xml)", "a web page. Sign in and download the export again"),
        (rb"\s*(\[\s*)?\{", "JSON. Give a CSV, xlsx or Parquet file"),
    ):
        if re.match(signature, start):
            raise InputError(f"{name} is {advice}.")
