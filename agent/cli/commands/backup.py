"""`backup` and `restore`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from agent.cli import session
from agent.cli.app import app


@app.command()
def backup(
    path: Annotated[
        Path | None, typer.Argument(help="A new file, or a folder. Default: backups/ in the data folder.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The same, as an option.")] = None,
    config: session.ConfigPath = session.DEFAULT_CONFIG,
) -> None:
    """Copy the whole store to one file. The daemon can go on running."""
    from agent.services.backups import back_up

    agent = session.open_agent(config)
    written = back_up(agent, path or out)
    session.say(f"Wrote {written} ({written.stat().st_size / 1e6:,.1f} MB).")
    if keys := sorted(key.name for key in agent.config.data_dir.glob("*.key")):
        session.say(f"It holds no key: keep {', '.join(keys)} from {agent.config.data_dir} somewhere else.")


@app.command()
def restore(
    path: Annotated[Path, typer.Argument(help="A file that `pricepilot backup` wrote.")],
    config: session.ConfigPath = session.DEFAULT_CONFIG,
) -> None:
    """Replace the store with a backup, after backing up what it holds now. Every shop starts paused."""
    from agent.logs import configure_logs
    from agent.services import backups

    configure_logs(logging.ERROR)
    restored = backups.restore(session.open_agent(config), path, session.actor())
    session.say(f"Restored the store as of {restored.made_at:%Y-%m-%d %H:%M} UTC. Shops: {restored.shops:,}")
    session.say(f"What it held before is in {restored.replaced}.")
    session.say(f"Price writes that were on their way, and are now void: {restored.voided:,}")
    session.say("Every shop is paused. Check the live prices, then run `pricepilot resume`.")
