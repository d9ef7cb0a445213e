"""An xlsx file's sheets as grids of text."""

import io
import zipfile
from collections.abc import Iterator

import fastexcel
import polars as pl

from connectors.errors import InputError
from connectors.files.containers import MAX_SHEET_CELLS, Allowance, is_workbook, open_zip

_SCAN_BYTES = 4_000_000
_PLACE = r"""r[ \t\r\n]*=[ \t\r\n]*["']"""
_FILLED_CELL = rf"""\s{_PLACE}[A-Za-z]{{1,7}}[0-9]+["'](?:[^>/"']|"[^"]*"|'[^']*')*>"""
_UNPLACED_CELL = r"""<(?-u:\w+:)?c(?:[ \t\r\n]+[^r >][^ >]*)*[ \t\r\n]*>"""  # it follows the cell before
_ROW = r"<(?:\w+:)?row[\s>]"
# Rectangles of about the most cells allowed, as the columns and the rows that lie outside them.
_SAFE_SHAPES = (
    ("[a-z]{2,}[0-9]", "1[1-9][0-9]{5}|[2-9][0-9]{6}|[0-9]{8}"),  # Z by 1,099,999
    ("(?:[a-z]{3,}|[d-z][a-z])[0-9]", "[3-9][0-9]{5}|[0-9]{7}"),  # CZ by 299,999
    ("(?:[a-z]{3,}|[h-z][a-z])[0-9]", "[0-9]{6}"),  # GZ by 99,999
)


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
        if not _has_safe_shape(_texts(archive, member)):
            for cells in _extents(_texts(archive, member)):
                allowance.check(cells, MAX_SHEET_CELLS, "cells")


def _has_safe_shape(texts: Iterator[pl.Series]) -> bool:
    """One quick search clears nearly every sheet. Its first rows say which shape to try."""
    outside = None
    for text in texts:
        if outside is None:
            fitting = (each for each in _SAFE_SHAPES if not text.str.contains(_place(each[0])).item())
            columns, rows = next(fitting, _SAFE_SHAPES[-1])
            outside = f"{_place(f'{columns}|[a-z]+(?:{rows})')}|{_UNPLACED_CELL}"
        if text.str.contains(outside).item():
            return False
    return True


def _place(beginning: str) -> str:
    return f"{_PLACE}(?i-u:{beginning})"


def _extents(texts: Iterator[pl.Series]) -> Iterator[int]:
    """The most cells that the sheet can span, as far as it has been read."""
    rows = columns = row_tags = last_row_tag = unplaced = 0
    for text in texts:
        cells = text.str.extract_all(_FILLED_CELL).explode().drop_nulls()
        rows = max(rows, _highest(cells))
        columns = max([columns, *map(column_number, cells.str.extract("([A-Za-z]+)[0-9]").unique())])
        tags = text.str.extract_all(f"{_ROW}[^>]*").explode().drop_nulls()
        places = tags.str.extract(rf"\s{_PLACE}([0-9]+)")
        row_tags += places.null_count()
        last_row_tag = max(last_row_tag, _highest(places))
        if text.str.contains(_UNPLACED_CELL).item():
            by_row = text.str.replace_all(_ROW, "\0").str.split("\0").explode()
            unplaced = max([unplaced, *by_row.str.count_matches(_UNPLACED_CELL).top_k(1)])
        yield (max(rows, last_row_tag) + row_tags if unplaced else rows) * (columns + unplaced)


def _highest(places: pl.Series) -> int:
    return max(places.str.extract("[0-9]+", 0).cast(pl.Int64, strict=False).drop_nulls().top_k(1), default=0)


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
