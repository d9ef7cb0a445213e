"""The one table writer. Text never becomes a formula, and the reader gives the same text back."""

import io
from pathlib import Path
from typing import IO

import polars as pl
from isal import igzip

from connectors.errors import InputError

_SHEET_ROWS, _CELL_LETTERS = 1_048_575, 32_767
# A spreadsheet set up for semicolons starts a new cell at each, and a new row inside quotation marks.
_CELL_START = r"(^|[;\n\r])"
# Apostrophes already there are matched too, so that the reader can always take off exactly one.
_FORMULA = r"""('*(?:[ "]*[=+\-@]|\t))"""
_TEXT = pl.selectors.string() | pl.selectors.categorical() | pl.selectors.enum()


def table_bytes(frame: pl.DataFrame, suffix: str) -> bytes:
    """The table as .csv, .gz (of CSV), .xlsx or .parquet."""
    _write(frame, suffix, out := io.BytesIO())
    return out.getvalue()


def _write(frame: pl.DataFrame, suffix: str, out: IO[bytes]) -> None:
    match _format(suffix):
        case ".csv":
            _write_csv(frame, out)
        case ".gz":
            out.write(igzip.compress(table_bytes(frame, ".csv"), mtime=0))
        case ".xlsx":
            _write_workbook(frame, out)
        case ".parquet":
            frame.write_parquet(out)


def _format(suffix: str) -> str:
    if suffix.lower() not in ("", ".csv", ".gz", ".xlsx", ".parquet"):
        raise InputError(f"Can't write a {suffix} file. End the name in .csv, .csv.gz, .xlsx or .parquet.")
    return suffix.lower() or ".csv"


def check_destination(path: Path) -> None:
    _format(path.suffix)
    if path.is_dir():
        raise InputError(f"Can't write {path}: it is a folder. Add a file name.")
    if not path.parent.is_dir():
        raise InputError(f"Can't write {path}: the folder {path.parent} does not exist.")


def write_table(frame: pl.DataFrame, path: Path) -> None:
    """In the format that the name ends in. The old file stays until the new one is whole."""
    check_destination(path)
    if path.exists() and not path.is_file():  # a pipe or /dev/stdout must be written to, not replaced
        path.write_bytes(table_bytes(frame, path.suffix))
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name}.part")
    try:
        with draft.open("wb") as out:
            _write(frame, path.suffix, out)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _write_workbook(frame: pl.DataFrame, out: IO[bytes]) -> None:
    """Text is always written as text, so none of it becomes a formula or a link."""
    import xlsxturbo  # slow to load, and most runs write CSV

    if frame.height > _SHEET_ROWS:
        raise InputError(f"{frame.height:,} rows are too many for a workbook. Write .csv or .parquet.")
    frame = frame.with_columns(pl.col(pl.String).str.head(_CELL_LETTERS))
    xlsxturbo.df_to_xlsx(frame, out, freeze_panes=True, column_widths={"_all": 18}, compression_level=1)


def _write_csv(frame: pl.DataFrame, out: IO[bytes]) -> None:
    beyond_ascii = False
    for column in frame.select(_TEXT):
        spellings = column.unique().cast(pl.String)
        beyond_ascii |= spellings.str.contains(r"[^\x00-\x7f]").any()
        if spellings.str.contains(_CELL_START + _FORMULA).any():
            frame = frame.with_columns(_escaped(column))
    frame = frame.rename(dict(zip(frame.columns, _escaped(pl.Series(frame.columns)), strict=True)))
    frame.write_csv(out, include_bom=beyond_ascii)  # without the mark, Excel garbles Thai and Vietnamese


def _escaped(text: pl.Series) -> pl.Series:
    return text.cast(pl.String).str.replace_all(_CELL_START + _FORMULA, "${1}'${2}")


def unescaped(text: pl.Series) -> pl.Series:
    return text.str.replace_all(f"{_CELL_START}'{_FORMULA}", "${1}${2}")
