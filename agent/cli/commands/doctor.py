"""`pricepilot doctor`: what works for each shop, and what is off."""

from typing import Annotated

import typer

from agent.cli import session
from agent.cli.app import app

_COLOURS = {"ok": "green", "note": "cyan", "off": "yellow", "failed": "red"}


@app.command()
def doctor(
    shop: Annotated[str | None, typer.Argument(help="Every shop if left out.")] = None,
    named: Annotated[str | None, typer.Option("--shop", help="The same, as other commands take it.")] = None,
    config: session.ConfigPath = session.DEFAULT_CONFIG,
) -> None:
    """Try each shop's connection and permissions. Writes no price; exits with 1 if something failed."""
    from agent.services.diagnosis import Verdict, diagnose

    agent, shop = session.open_agent(config), shop or named
    shops = [agent.shop(shop)] if shop else agent.shops()
    typer.echo(f"The settings in {config} and the store are in order.")
    if not shops:
        typer.echo(
            f"No shops yet. Run `pricepilot connect NAME`, or put exports in {agent.config.inbox / 'NAME'}."
        )
    failed = False
    for each in shops:
        typer.secho(f"\n{each.id}", bold=True)
        for subject, verdict, detail in diagnose(agent, each.id):
            typer.echo(f"  {typer.style(f'{verdict:<6}', fg=_COLOURS[verdict])} {subject:<11} {detail}")
            failed |= verdict is Verdict.FAILED
    raise typer.Exit(int(failed))
