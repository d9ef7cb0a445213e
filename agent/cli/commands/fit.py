"""`fit` and `backtest`: from files to elasticities or forecasts, with no config or store."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import combinations
from pathlib import Path
from typing import Annotated, Literal

import typer

from agent.cli import inputs
from agent.cli.app import app
from connectors.errors import InputError

Model = Annotated[
    Literal["mahcem", "icdn"],
    typer.Option(help="mahcem weighs experiments against history; icdn is the neural demand surface."),
]
Seed = Annotated[int, typer.Option(min=0, help="For icdn's training. The same seed gives the same answer.")]


@app.command()
def fit(
    files: inputs.Files,
    out: Annotated[Path, typer.Option(help="One row for each SKU.")] = Path("elasticities.csv"),
    model: Model = "mahcem",
    report: Annotated[
        Path | None, typer.Option(help="Also write an HTML page with demand curves and checks.")
    ] = None,
    cross_out: Annotated[
        Path | None, typer.Option(help="Also write the cross elasticities. Needs --model icdn.")
    ] = None,
    seed: Seed = 0,
    map_: inputs.Map = None,
    date_order: inputs.DateOrder = None,
    decimal: inputs.DecimalMark = None,
    timezone: inputs.Timezone = None,
) -> None:
    """Estimate how each SKU's sales follow its price."""
    if cross_out and model != "icdn":
        raise InputError("--cross-out needs --model icdn, which estimates an effect for each pair of SKUs.")
    outputs = [path for path in (out, cross_out, report) if path]
    for one, other in combinations(outputs, 2):
        if one.resolve() == other.resolve():
            raise InputError(f"{one} is named for two outputs. Give each its own file.")
    for table in filter(None, (out, cross_out)):
        inputs.check_output(table, files)
    if report and (report.suffix.lower() not in (".html", ".htm") or not report.parent.is_dir()):
        raise InputError(f"--report {report}: name an .html file in a folder that exists.")
    panel = inputs.load_panel(files, inputs.read_options(map_, date_order, decimal, timezone))

    from agent.reports import findings, fit_report, summary
    from connectors.files.writing import write_table

    found: findings.Findings
    with _progress("Fitting") as progress:
        if model == "icdn":
            from models.icdn import fitting

            demand = fitting.fit(panel, seed=seed, progress=progress)
            found = findings.IcdnFindings(demand)
            if cross_out:
                write_table(demand.cross_elasticities(), cross_out)
        else:
            from models import mahcem

            found = findings.MahcemFindings(mahcem.fit(panel))
    write_table(found.elasticities, out)
    if report:
        with _progress("Checking the fit"):
            report.write_text(fit_report.render_report(panel, found), encoding="utf-8")
    typer.echo(summary.describe_elasticities(found.elasticities))
    typer.echo(f"Wrote {', '.join(map(str, outputs))}.")


@app.command()
def backtest(
    files: inputs.Files,
    start: Annotated[
        datetime, typer.Option("--from", formats=["%Y-%m-%d"], help="The first date to forecast.")
    ],
    out: Annotated[Path, typer.Option(help="One row for each SKU and period.")] = Path("forecasts.csv"),
    model: Model = "mahcem",
    seed: Seed = 0,
    map_: inputs.Map = None,
    date_order: inputs.DateOrder = None,
    decimal: inputs.DecimalMark = None,
    timezone: inputs.Timezone = None,
) -> None:
    """Forecast each period from earlier sales and its own prices, and score the forecasts."""
    inputs.check_output(out, files)
    panel = inputs.load_panel(files, inputs.read_options(map_, date_order, decimal, timezone))

    from agent.reports import summary
    from connectors.files.writing import write_table

    with _progress("Forecasting") as progress:
        if model == "icdn":
            from models.icdn import fitting

            forecasts = fitting.backtest(panel, start.date(), seed=seed, progress=progress)
        else:
            from models import mahcem

            forecasts = mahcem.backtest(panel, start.date(), lambda done, total: progress(done / total))
    write_table(forecasts, out)
    typer.echo(summary.describe_forecasts(forecasts))
    typer.echo(f"Wrote {out}.")


@contextmanager
def _progress(task: str) -> Iterator[Callable[[float], None]]:
    """A bar on a terminal. It pulses until it is told the share done."""
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    console = Console(stderr=True)
    columns = *Progress.get_default_columns()[:-1], TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        job = bar.add_task(task, total=None)
        yield lambda share: bar.update(job, completed=share, total=1)
