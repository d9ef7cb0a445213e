"""An xlsx file's sheets as grids of text."""

import io
import zipfile
from collections.abc import Iterator
from string import ascii_letters

import fastexcel
import polars as pl

from connectors.errors import InputError
from connectors.files.containers import MAX_SHEET_CELLS, Allowance, is_workbook, open_zip

_SCAN_BYTES = 4_000_000
_FILLED_CELL = r"""\sr=["'][A-Za-z]{1,7}[0-9]{1,12}["'][^>/]*>"""
_FAR_CELL = r"""r=["'](?i-u:[a-z]{3}|[h-z][a-z]|[a-z]+[0-9]{6})"""  # past column GZ or row 99,999


def read_workbook(name: str, data: bytes, allowance: Allowance) -> dict[str, pl.DataFrame]:
    """The visible sheets."""
    archive = open_zip(name, io.BytesIO(data), allowance)
    if not is_workbook(archive):
        raise InputError(f"{name} is not an xlsx workbook. Unzip it, or save it as xlsx or CSV.")
    _check_extent(archive, allowance)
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
