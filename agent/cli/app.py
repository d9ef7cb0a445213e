"""The Typer application that each module in `commands` adds itself to."""

import typer

app = typer.Typer(
    help="A pricing agent for shops on Shopee, Lazada and TikTok Shop.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.callback()
def _group() -> None:
    """Keeps commands as subcommands, however many there are."""
