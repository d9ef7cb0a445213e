"""A table as an xlsx workbook.

XlsxWriter makes the workbook and its header row. It would take ten microseconds over each further cell, so
Polars spells those rows, a column at a time.
"""

import io
import re
import zipfile
from collections.abc import Iterator
from datetime import datetime
from typing import IO

import polars as pl
import xlsxwriter
from xlsxwriter.utility import xl_col_to_name, xl_range

from connectors.errors import InputError

_MOST_ROWS = 1_048_575
_MOST_LETTERS = 32_767  # in one cell
_ROWS_AT_ONCE = 10_000
_SHEET = "xl/worksheets/sheet1.xml"
_DAY_ZERO = datetime(1899, 12, 30)
_TIME_FORMATS = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss"}
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"} | {
    chr(code): f"_x{code:04X}_" for code in (*range(9), *range(11, 32), 0xFFFE, 0xFFFF)
}


def write_workbook(frame: pl.DataFrame, out: IO[bytes]) -> None:
    """Text is always written as text, so none of it becomes a formula or a link."""
    if frame.height > _MOST_ROWS:
        raise InputError(
            f"{frame.height:,} rows are too many for a workbook. Write .csv or .parquet instead."
        )
    headed, styles = _with_header(frame.schema)
    extent = f'<dimension ref="{xl_range(0, 0, frame.height, frame.width - 1)}"/>'.encode()
    with (
        zipfile.ZipFile(headed) as old,
        zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new,
    ):
        for name in old.namelist():
            with new.open(name, "w") as part:
                top, end, rest = old.read(name).partition(b"</sheetData>")
                part.write(re.sub(rb"<dimension [^>]*>", extent, top))
                if name == _SHEET:
                    part.writelines(_rows(frame, styles))
                part.write(end + rest)


def _with_header(schema: pl.Schema) -> tuple[IO[bytes], list[int]]:
    """A workbook that holds only the header, and the number of each column's style."""
    with xlsxwriter.Workbook(headed := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        formats = []
        for index, (name, dtype) in enumerate(schema.items()):
            formats.append(book.add_format({"num_format": _TIME_FORMATS.get(dtype.base_type(), "General")}))
            sheet.set_column(index, index, 18, formats[-1])
            sheet.write_string(0, index, name)
        sheet.freeze_panes(1, 0)
    return headed, [each.xf_index or 0 for each in formats]


def _rows(frame: pl.DataFrame, styles: list[int]) -> Iterator[bytes]:
    for start in range(0, frame.height, _ROWS_AT_ONCE):
        rows = frame.slice(start, _ROWS_AT_ONCE)
        number = pl.lit(pl.int_range(start + 2, start + 2 + rows.height, eager=True).cast(pl.String))
        cells = (
            pl.format(f'<c r="{xl_col_to_name(index)}{{}}"{{}}</c>', number, _content(pl.nth(index), *kind))
            for index, kind in enumerate(zip(frame.dtypes, styles, strict=True))
        )
        row = pl.format('<row r="{}">{}</row>', number, pl.concat_str(cells, ignore_nulls=True))
        rows.select(row).write_csv(xml := io.BytesIO(), include_header=False, quote_style="never")
        yield xml.getvalue()


def _content(cell: pl.Expr, dtype: pl.DataType, style: int) -> pl.Expr:
    """A cell's XML after its place; null for an empty cell."""
    if dtype.base_type() in _TIME_FORMATS:
        since = cell.cast(pl.Datetime("us")) if dtype == pl.Date else cell.dt.replace_time_zone(None)
        return pl.format(f' s="{style}"><v>{{}}</v>', (since - _DAY_ZERO).dt.total_days(fractional=True))
    if dtype == pl.Boolean:
        return pl.format(' t="b"><v>{}</v>', cell.cast(pl.UInt8))
    if dtype.is_numeric():
        return pl.format("><v>{}</v>", pl.when(cell.is_finite()).then(cell) if dtype.is_float() else cell)
    text = cell.cast(pl.String).str.head(_MOST_LETTERS).str.replace_all(r"_(x[0-9A-Fa-f]{4}_)", "_x005F_$1")
    return pl.format(
        ' t="inlineStr"><is><t xml:space="preserve">{}</t></is>', text.str.replace_many(_ESCAPES)
    )
