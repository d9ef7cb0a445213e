"""Headers and cells, whatever file they came from, with row numbers for messages."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NoReturn

import polars as pl

from connectors.errors import InputError
from connectors.files.containers import MAX_BYTES, SUFFIXES, HalfCopied, Source, Upload
from connectors.files.writing import unescaped

__all__ = ["MAX_BYTES", "SUFFIXES", "HalfCopied", "Source", "Table", "Upload"]

NOT_UTF8 = "has letters that are not UTF-8. Save the file as 'CSV UTF-8' or xlsx"


@lru_cache(maxsize=4096)
def header_key(header: str) -> str:
    """A header without its case, spacing, punctuation or Unicode form."""
    return "".join(letter for letter in _folded(header) if unicodedata.category(letter)[0] in "LMN")


def without_note(header: str) -> str:
    """Deal Price (PHP) is Deal Price."""
    return re.sub(r"[(（][^()]*[)）]\s*$", "", header)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().rstrip(".")


@dataclass(frozen=True)
class Table:
    name: str
    headers: tuple[str, ...]
    cells: pl.DataFrame  # columns by position, since headers can repeat
    rows: pl.Series  # each row's number as a spreadsheet shows it
    escaped: bool = False  # CSV, where a leading apostrophe keeps text from being a formula
    side_sheet: str | None = None  # its title, where another sheet of the workbook has more known headers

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
        bare: dict[str, list[int]] = {}
        for column, header in enumerate(self.headers):
            whole.setdefault(header_key(header), []).append(column)
            bare.setdefault(header_key(without_note(header)), []).append(column)
        return whole, bare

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
        labels = {name: self.label(column) for name, column in columns.items()}
        for name in labels.keys() & {"sku", "base_sku", "line_id"}:
            self.check_not_rounded(columns[name], labels[name])
        if "category" in labels:
            labels["category"] = _one_spelling(labels["category"])
        return labels

    def label(self, column: int) -> pl.Series:
        """Codes and names, spelt one way however the file was saved."""
        cells = self.text(column)
        spellings = cells.unique()
        if spellings.str.contains("\ufffd", literal=True).any():
            self.refuse(column, cells.str.contains("\ufffd", literal=True), NOT_UTF8)
        tidy = spellings.str.normalize("NFC").str.replace_many({"\xa0": " ", "\u200b": "", "\0": ""})
        if self.escaped:
            tidy = unescaped(tidy).str.replace(r'^="(.*)"$', "$1")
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

    def check_not_rounded(self, column: int, codes: pl.Series) -> None:
        if codes.str.contains("E+", literal=True).any():
            self.check(
                column,
                codes.str.contains(r"^\d([.,]\d+)?E\+\d\d$"),
                "is a long code that a spreadsheet has rounded. Use the file as it was downloaded, "
                "or format the column as text",
            )


def _one_spelling(names: pl.Series) -> pl.Series:
    """Tea, TEA and Tea. are one category, under whichever comes first."""
    first: dict[str, str] = {}
    spellings = names.drop_nulls().unique(maintain_order=True)
    usual = {spelling: first.setdefault(_folded(spelling), spelling) for spelling in spellings}
    return names if len(first) == len(usual) else names.replace(usual)
