"""The file arguments and options that every command reading sales shares."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from connectors.errors import InputError
from connectors.files.options import ReadOptions

if TYPE_CHECKING:
    import polars as pl

Files = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE...", help="Order exports, order lines, panels and costs sheets, in any mix."
    ),
]
Map = Annotated[
    list[str] | None,
    typer.Option("--map", metavar="NAME=HEADER", help="Name a column, as in sku=StockCode. Repeatable."),
]
DateOrder = Annotated[
    Literal["dmy", "mdy"] | None,
    typer.Option("--date-order", help="Whether 03/04/2026 has the day or the month first."),
]
DecimalMark = Annotated[
    Literal[".", ","] | None, typer.Option("--decimal", help="The decimal mark, where 1.234 could be either.")
]
Timezone = Annotated[
    str | None,
    typer.Option(
        "--timezone", help="The shop's zone, such as Asia/Bangkok, for times written with a UTC offset."
    ),
]


def read_options(
    mappings: list[str] | None,
    date_order: DateOrder = None,
    decimal: DecimalMark = None,
    timezone: str | None = None,
) -> ReadOptions:
    columns: dict[str, str] = {}
    for mapping in mappings or ():
        name, _, header = (part.strip() for part in mapping.partition("="))
        if not name or not header:
            raise InputError(f"--map {mapping}: write it as NAME=HEADER, for example --map sku=StockCode.")
        if columns.setdefault(name, header) != header:
            raise InputError(f"--map names two columns for {name}: {columns[name]} and {header}.")
    return ReadOptions(columns, date_order, decimal, timezone)


def load_panel(files: list[Path], options: ReadOptions) -> "pl.DataFrame":
    """The files as one panel. What was read and what was left out goes to standard error."""
    from connectors.files.combining import combine
    from connectors.files.reading import read_file

    combined = combine(read_file(path, options, several_shops=True) for path in _with_progress(files))
    for note in combined.notes:
        typer.echo(note, err=True)
    return combined.panel


def _with_progress(files: list[Path]) -> Iterable[Path]:
    if not sys.stderr.isatty():
        return files
    from rich.console import Console
    from rich.progress import track

    return track(files, "Reading", console=Console(stderr=True), transient=True)


def check_output(out: Path, files: list[Path]) -> None:
    """Before any long work, so that a slip in --out costs neither time nor an input file."""
    from connectors.files.writing import check_destination

    check_destination(out)
    if out.exists() and any(file.exists() and out.samefile(file) for file in files):
        raise InputError(f"--out {out} would overwrite an input file. Choose another name.")
