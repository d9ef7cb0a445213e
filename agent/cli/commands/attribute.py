"""`pricepilot attribute`"""

from pathlib import Path
from typing import Annotated

import typer

from agent.cli import inputs
from agent.cli.app import app
from connectors.errors import InputError


@app.command()
def attribute(
    file: Annotated[Path, typer.Argument(help="A table with one row for each date.")],
    outcome: Annotated[str, typer.Option(metavar="COL", help="The column to explain, such as revenue.")],
    drivers: Annotated[str, typer.Option(metavar="A,B", help="Columns that may move it, such as ad spend.")],
    lags: Annotated[int, typer.Option(min=0, help="The most periods that an effect may take.")] = 14,
    out: Annotated[Path | None, typer.Option(help="Write each driver's effect and verdict here.")] = None,
    randomised: Annotated[str, typer.Option(metavar="A,B", help="Drivers that were set at random.")] = "",
    controls: Annotated[
        str, typer.Option(metavar="C,D", help="Columns that act in their own period, such as campaign days.")
    ] = "",
    report: Annotated[Path | None, typer.Option(help="Write a self-contained HTML report here.")] = None,
    forecast_out: Annotated[Path | None, typer.Option(help="Write the forecast here.")] = None,
    map_: inputs.Map = None,
    date_order: inputs.DateOrder = None,
    decimal: inputs.DecimalMark = None,
) -> None:
    """Split a series into a trend and the lagged effects of ads or other drivers, and audit each effect."""
    from connectors.files.reading import read_dated_table
    from connectors.files.writing import write_table

    driver_names, random_names, control_names = map(_names, (drivers, randomised, controls))
    columns = [outcome, *driver_names, *control_names]
    _check_roles(columns, driver_names, random_names)
    _check_outputs(file, [path for path in (out, forecast_out) if path], report)
    table = read_dated_table(file, columns, inputs.read_options(map_, date_order, decimal))

    from rich.console import Console

    from agent.reports.attribution import attribution_report
    from models.attribution import fitting

    with Console(stderr=True).status("Fitting"):
        result = fitting.attribute(
            table, outcome, driver_names, lags, randomised=random_names, controls=control_names
        )
    typer.echo(f"Fitted {len(result.dates):,} of {len(table):,} rows; the rest lack a value or a lag.")
    for row in result.effects().iter_rows(named=True):
        typer.echo(
            "{driver}: {effect:.4g} (90%: {lower:.4g} to {upper:.4g}), {verdict}. {reason}".format(**row)
        )
    for row in result.change_points().iter_rows(named=True):
        typer.echo("The trend changed around {date} ({probability:.0%} sure).".format(**row))
    if out:
        write_table(result.effects(), out)
    if forecast_out:
        write_table(result.forecast(), forecast_out)
    if report:
        report.write_text(attribution_report(result), encoding="utf-8")


def _names(listed: str) -> list[str]:
    return [name.strip() for name in listed.split(",") if name.strip()]


def _check_roles(columns: list[str], drivers: list[str], randomised: list[str]) -> None:
    if not drivers:
        raise InputError("--drivers names no column.")
    folded = [name.casefold() for name in columns]
    for name in columns:
        if name.casefold() == "date":
            raise InputError(f"{name} holds the dates, so it can't be the outcome, a driver or a control.")
        if folded.count(name.casefold()) > 1:
            raise InputError(f"{name} is named twice among --outcome, --drivers and --controls.")
    for name in randomised:
        if name not in drivers:
            raise InputError(
                f"--randomised names {name}, which is not one of --drivers: {', '.join(drivers)}."
            )


def _check_outputs(file: Path, tables: list[Path], report: Path | None) -> None:
    for path in tables:
        inputs.check_output(path, [file])
    if report and (report.is_dir() or not report.parent.is_dir()):
        raise InputError(f"Can't write --report {report}: give a file name in a folder that exists.")
    paths = [path.resolve() for path in (file, *tables, report) if path]
    if len(set(paths)) < len(paths):
        raise InputError("The input, --out, --forecast-out and --report must all be different files.")
