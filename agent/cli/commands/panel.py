"""`pricepilot panel`."""

from pathlib import Path
from typing import Annotated

import typer

from agent.cli import inputs
from agent.cli.app import app


@app.command()
def panel(
    files: inputs.Files,
    out: Annotated[Path, typer.Option(help="A .csv, .csv.gz, .xlsx or .parquet file.")] = Path("panel.csv"),
    mappings: inputs.Map = None,
    date_order: inputs.DateOrder = None,
    decimal: inputs.DecimalMark = None,
    timezone: inputs.Timezone = None,
) -> None:
    """Turn sales files into a table of daily prices and units, and say what was left out."""
    from connectors.files.writing import write_table

    inputs.check_output(out, files)
    table = inputs.load_panel(files, inputs.read_options(mappings, date_order, decimal, timezone))
    write_table(table, out)
    skus, first, last = table["sku"].n_unique(), table["date"].min(), table["date"].max()
    typer.echo(f"Wrote {out}: {table.height:,} rows, {skus:,} SKUs, {first!s} to {last!s}.")
