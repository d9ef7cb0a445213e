"""The one table reader: any supported file to headers and cells, with row numbers for messages."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import IO, NoReturn

import polars as pl

from connectors.errors import InputError
from connectors.files import formats
from connectors.files.containers import (
    MAX_BYTES,
    SUFFIXES,
    ZIP,
    Allowance,
    HalfCopied,
    Source,
    Upload,
    chunks,
    open_source,
    parts,
)

__all__ = ["MAX_BYTES", "SUFFIXES", "HalfCopied", "Source", "Table", "Upload", "header_key", "read_tables"]

_TOTALS = ("total", "totals", "grandtotal", "sum", "รวม", "รวมทั้งหมด", "jumlah", "tổng", "tổngcộng")


@lru_cache(maxsize=4096)
def header_key(header: str) -> str:
    """A header without its case, spacing, punctuation or Unicode form."""
    return "".join(letter for letter in _folded(header) if unicodedata.category(letter)[0] in "LMN")


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().rstrip(".")


@dataclass(frozen=True)
class Table:
    name: str
    headers: tuple[str, ...]
    cells: pl.DataFrame  # columns by position, since headers can repeat
    rows: pl.Series  # each row's number as a spreadsheet shows it
    escaped: bool = False  # CSV, where a leading apostrophe keeps text from being a formula

    @classmethod
    def of(cls, name: str, frame: pl.DataFrame) -> "Table":
        return cls(name, tuple(frame.columns), frame, pl.int_range(1, frame.height + 1, eager=True))

    def find(self, *spellings: str) -> int | None:
        """The column under the first of these headers. A note in brackets, such as (PHP), may follow it."""
        for columns in self._columns_by_key:
            for spelling in spellings:
                if found := columns.get(header_key(spelling)):
                    return self._only(found)
        return None

    @cached_property
    def _columns_by_key(self) -> tuple[dict[str, list[int]], ...]:
        whole: dict[str, list[int]] = {}
        without_note: dict[str, list[int]] = {}
        for column, header in enumerate(self.headers):
            whole.setdefault(header_key(header), []).append(column)
            without_note.setdefault(header_key(re.sub(r"\([^()]*\)\s*$", "", header)), []).append(column)
        return whole, without_note

    def _only(self, found: list[int]) -> int:
        if len(found) == 1:
            return found[0]
        filled = [column for column in found if self.text(column).is_not_null().any()] or found
        if any(not self.text(column).equals(self.text(filled[0])) for column in filled[1:]):
            raise InputError(
                f"{self.name} has {len(filled)} columns headed {self.headers[found[0]]!r}, "
                "with different values. Delete or rename all but one."
            )
        return filled[0]

    def text(self, column: int) -> pl.Series:
        """Trimmed cells; null where blank."""
        cells = self.cells.to_series(column)
        if cells.dtype.is_float():
            cells = cells.fill_nan(None)
        cells = cells.cast(pl.String, strict=False).str.strip_chars()
        # pandas turns a column of whole-number codes into 731.0 where it has gaps.
        if cells.head(9).str.ends_with(".0").all() and cells.str.contains(r"^\d+\.0$").all():
            cells = cells.str.strip_suffix(".0")
        return cells.replace("", None) if (cells == "").any() else cells

    def labels(self, columns: Mapping[str, int]) -> dict[str, pl.Series]:
        return {
            name: _one_spelling(self.label(column)) if name == "category" else self.label(column)
            for name, column in columns.items()
        }

    def label(self, column: int) -> pl.Series:
        """Codes and names, spelt one way however the file was saved."""
        cells = self.text(column)
        spellings = cells.unique()
        if (spellings.str.contains("\ufffd", literal=True)).any():
            self.refuse(
                column,
                cells.str.contains("\ufffd", literal=True),
                "has letters that are not UTF-8. Save the file as 'CSV UTF-8' or xlsx",
            )
        tidy = spellings.str.normalize("NFC").str.replace_many({"\xa0": " ", "\u200b": "", "\0": ""})
        if self.escaped:
            tidy = tidy.str.replace(r"^'('*[=+\-@])", "$1").str.replace(r'^="(.*)"$', "$1")
        return cells if tidy.equals(spellings) else cells.replace_strict(spellings, tidy)

    def keep(self, wanted: pl.Series) -> "Table":
        if wanted.all():
            return self
        return replace(self, cells=self.cells.filter(wanted), rows=self.rows.filter(wanted))

    def refuse(self, column: int, wrong: pl.Series, cause: str) -> NoReturn:
        """Stop at the first wrong cell."""
        places = wrong.arg_true()
        value = self.text(column)[places[0]]
        shown = "the cell" if value is None else repr(value[:60])
        others = f" ({places.len() - 1:,} more like it)" if places.len() > 1 else ""
        where = f"{self.name}, row {self.rows[places[0]]}, column {self.headers[column]!r}{others}"
        raise InputError(f"{where}: {shown} {cause}.")

    def check(self, column: int, wrong: pl.Series, cause: str) -> None:
        if wrong.any():
            self.refuse(column, wrong, cause)


def _one_spelling(names: pl.Series) -> pl.Series:
    """Tea, TEA and Tea. are one category, under whichever comes first."""
    first: dict[str, str] = {}
    spellings = names.drop_nulls().unique(maintain_order=True)
    usual = {spelling: first.setdefault(_folded(spelling), spelling) for spelling in spellings}
    return names if len(first) == len(usual) else names.replace(usual)


def read_tables(source: Source, known: Collection[str]) -> Iterator[Table]:
    """A table for each part of the file. `known` headers point to the header row and the right sheets."""
    keys = {header_key(header) for header in known}
    allowance = Allowance(source.name)
    with open_source(source) as stream:
        for name, part in parts(source.name, stream, allowance):
            yield from _read_part(name, part, keys, allowance)


def _read_part(name: str, stream: IO[bytes], keys: set[str], allowance: Allowance) -> Iterator[Table]:
    start = stream.read(64)
    stream.seek(0)
    formats.refuse_other_formats(name, start)
    if start.startswith(b"PAR1"):
        yield Table.of(name, formats.read_parquet(name, b"".join(chunks(stream, allowance)), allowance))
    elif start.startswith(ZIP):
        sheets = formats.read_workbook(name, b"".join(chunks(stream, allowance)), allowance)
        scores = {title: _header_row(grid, keys)[0] for title, grid in sheets.items() if grid.height}
        if not scores:
            raise InputError(f"{name} is empty.")
        for title in scores:
            if scores[title] == max(scores.values()):
                place = name if len(scores) == 1 else f"{name}, sheet {title!r}"
                yield _below_header(place, sheets[title], keys, is_csv=False)
    else:
        yield _below_header(name, formats.read_csv(name, stream, allowance), keys, is_csv=True)


def _header_row(grid: pl.DataFrame, keys: set[str]) -> tuple[int, int]:
    """How many known headers the best row has, and its index. Where none is known, the first widest row."""
    top = [
        [cell[:200] for cell in row if cell and cell.strip()] for row in grid.head(formats.TOP_ROWS).rows()
    ]
    known = [len(keys.intersection(map(header_key, row))) for row in top]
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
    # Blank rows, and headers repeated where files were pasted together.
    lead = table.text(first)
    blank = lead.is_null()
    if blank.any():
        empty = pl.all_horizontal(pl.all().str.strip_chars().fill_null("") == "")
        blank = blank.clone().scatter(blank.arg_true(), table.cells.filter(blank).select(empty).to_series())
    repeated = lead.str.ends_with(headers[first]).fill_null(False)
    if repeated.any():
        repeated &= table.text(last).eq_missing(headers[last])
    return _without_total(table.keep(~(blank | repeated)))


def _without_total(table: Table) -> Table:
    filled = [cell for row in table.cells.tail(1).rows() for cell in row if cell]
    if filled and header_key(filled[0][:200]) in _TOTALS:
        return replace(table, cells=table.cells.head(-1), rows=table.rows.head(-1))
    return table
