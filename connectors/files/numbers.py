"""Numbers as people and marketplaces spell them: 1,234.50, 18.000, BRL 35,91, (4.00), 12%."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from decimal import Decimal

import polars as pl

from connectors.files.currencies import UNITS
from connectors.files.options import DecimalMark
from connectors.files.table import Table
from connectors.panel.columns import Range

LARGEST = 1e13  # what records.MONEY holds, with room for sums
BLANKS = ("-", "--", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none", "\\n")
_UNIT = "(" + "|".join(unit.replace("$", r"\$") for unit in sorted(UNITS, key=len, reverse=True)) + r")\.?"
_EITHER_WAY = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_SPELLED_WITH: dict[DecimalMark, str] = {
    ".": r"^[-+]?(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?(e[-+]?\d+)?$",
    ",": r"^[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?(e[-+]?\d+)?$",
}
HALF_CONVERTED = (
    "seems to have lost its thousands, as when a spreadsheet takes 11.900 for 11.9. "
    "Use the file as it was downloaded"
)
_TRUTHS = {"true": "1", "yes": "1", "y": "1", "false": "0", "no": "0", "n": "0"}


@dataclass(frozen=True)
class Numbers:
    values: dict[str, pl.Series]  # Float64, null where blank
    currencies: set[str]  # those written beside the amounts


def read_numbers(
    table: Table,
    columns: Mapping[str, int],
    decimal: DecimalMark | None,
    *,
    flags: Collection[str] = (),
    amounts: Collection[str] = (),
    two_decimals: bool = False,
) -> Numbers:
    """Columns are read together, so that 2.5 in one settles what 1.234 means in another.

    `flags` may also be yes or no, and `amounts` may not be percentages. `two_decimals` promises that three
    digits after a mark are thousands.
    """
    values: dict[str, pl.Series] = {}
    spelled: dict[str, tuple[pl.Series, pl.DataFrame]] = {}
    shown: set[DecimalMark] = set()
    for name, column in columns.items():
        cells = table.cells.to_series(column)
        if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
            values[name] = cells.cast(pl.Float64)
        elif (plain := _plain(cells.cast(pl.String), decimal)) is not None:
            values[name], marks = plain
            shown |= marks
        else:
            text = table.text(column)
            if name in amounts:
                table.check(column, text.str.ends_with("%"), "must be an amount, not a percentage")
            spelled[name] = text, _spellings(text, name in flags)
            shown |= _marks_shown(spelled[name][1]["digits"])
    currencies: set[str] = set()
    for name, (text, spellings) in spelled.items():
        marks = {decimal} if decimal else _marks_shown(spellings["digits"])
        if not marks and two_decimals:
            marks = {"," if spellings["digits"].str.contains(".", literal=True).any() else "."}
        values[name] = _parse(table, columns[name], text, spellings, marks or shown)
        currencies.update(spellings["currency"].drop_nulls().unique())
    for name, column in columns.items():
        if not (values[name].abs() < LARGEST).all():
            values[name] = values[name].fill_nan(None)
            table.check(column, values[name].abs() >= LARGEST, "is too large")
    return Numbers(values, currencies)


def _plain(cells: pl.Series, decimal: DecimalMark | None) -> tuple[pl.Series, set[DecimalMark]] | None:
    """The quick way, for a column that a program wrote."""
    values = cells.cast(pl.Float64, strict=False)
    if values.null_count() > cells.null_count():
        return None
    dotted = cells.filter(cells.str.contains(".", literal=True)).head(1000)
    if dotted.is_empty():
        return values, set()
    return (values, {"."}) if decimal != "," and _marks_shown(dotted) else None


def _spellings(text: pl.Series, is_flag: bool) -> pl.DataFrame:
    """Each distinct cell with its bare digits, its currency, and what to divide by."""
    cell = pl.col("cell").str.normalize("NFKC").str.to_lowercase()
    cell = pl.when(~cell.is_in(BLANKS)).then(cell.replace(_TRUTHS) if is_flag else cell)
    digits = (
        cell.str.replace(rf"^([-−(]?)\s*{_UNIT}\s*|\s*{_UNIT}(\)?)$", "${1}${4}")
        .str.replace_all(r"[\s'’](\d{3})|\s*%$|[.,]-$", "$1")
        .str.replace("−", "-", literal=True)
        .str.replace(r"^\((.*)\)$|^(.*)-$", "-${1}${2}")
    )
    return (
        text.drop_nulls()
        .unique()
        .to_frame("cell")
        .with_columns(
            digits=digits,
            currency=cell.str.extract(_UNIT).replace_strict(UNITS, default=None, return_dtype=pl.String),
            divisor=pl.when(cell.str.ends_with("%")).then(100).otherwise(1),
        )
    )


def _marks_shown(digits: pl.Series) -> set[DecimalMark]:
    dot, comma = (digits.str.contains(pattern) for pattern in _SPELLED_WITH.values())
    fits: dict[DecimalMark, pl.Series] = {".": dot & ~comma, ",": comma & ~dot}
    return {mark for mark, only in fits.items() if only.any()}


def _parse(
    table: Table, column: int, text: pl.Series, spellings: pl.DataFrame, marks: set[DecimalMark]
) -> pl.Series:
    digits = spellings["digits"]

    def check(wrong: pl.Series, cause: str) -> None:
        if wrong.any():
            table.refuse(column, text.is_in(spellings["cell"].filter(wrong).implode()), cause)

    def read(mark: DecimalMark) -> pl.Series:
        bare = digits.str.replace_all("," if mark == "." else ".", "", literal=True).str.replace(",", ".")
        return bare.set(~digits.str.contains(_SPELLED_WITH[mark]), None).cast(pl.Float64, strict=False)

    if len(marks) == 1:
        values = read(*marks)
    else:
        check(
            digits.str.contains(_EITHER_WAY),
            "could have decimals or thousands. Give the decimal mark: --decimal '.' or --decimal ','",
        )
        if digits.str.contains(r"\.\d{3}\.").any():
            check(digits.str.contains(r"^\d+\.\d\d?$"), HALF_CONVERTED)
        values = read(".").fill_null(read(","))
    check(values.is_null() & digits.is_not_null(), "is not a number")
    return text.replace_strict(
        spellings["cell"], values / spellings["divisor"], default=None, return_dtype=pl.Float64
    )


def check_range(table: Table, column: int, values: pl.Series, allowed: Range) -> None:
    numbers = values.to_numpy()
    wrong = (numbers < allowed.low) | (numbers > allowed.high)
    if allowed.whole:
        wrong |= numbers % 1 > 0
    if wrong.any():
        table.refuse(column, pl.Series(wrong), f"must be {allowed.words}")


def as_typed(number: float) -> Decimal:
    """15 digits give back exactly the decimal that was in the cell."""
    return Decimal(f"{number:.15g}")
