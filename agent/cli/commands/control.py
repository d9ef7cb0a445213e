"""`pause`, `resume`, `rollback` and `mode`."""

from datetime import datetime
from typing import Annotated, Literal

import typer

from agent.cli import session
from agent.cli.app import app
from connectors.errors import InputError

Scope = Annotated[str | None, typer.Option("--shop", help="Only this shop. Without it, everything.")]


@app.command()
def pause(
    shop: Scope = None,
    sku: session.Skus = None,
    reason: Annotated[str, typer.Option(help="Shown wherever the pause is.")] = "",
    config: session.ConfigPath = session.DEFAULT_CONFIG,
) -> None:
    """Stop price changes for SKUs, a shop or everything. Nudges still end, and rollbacks still go out."""
    from agent.services import pauses

    agent, shop = session.open_shop(config, shop) if sku else (session.open_agent(config), shop)
    pauses.pause(agent, session.actor(), shop, sku or (), reason)
    session.say(f"Paused {', '.join(sku or ()) or shop or 'every shop'}.")


@app.command()
def resume(
    shop: Scope = None, sku: session.Skus = None, config: session.ConfigPath = session.DEFAULT_CONFIG
) -> None:
    """Lift the pause of SKUs, of a shop, or on everything."""
    from agent.services import pauses

    agent, shop = session.open_shop(config, shop) if sku else (session.open_agent(config), shop)
    left = pauses.resume(agent, session.actor(), shop, sku or ())
    session.say(f"Resumed {', '.join(sku or ()) or shop or 'everything that was paused together'}.")
    for reason in left:
        session.say(f"! Still paused: {reason}")


@app.command()
def rollback(
    shop: session.OneShop = None,
    sku: session.Skus = None,
    since: Annotated[datetime | None, typer.Option(help="Undo only changes from this shop time on.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would be restored.")] = False,
    config: session.ConfigPath = session.DEFAULT_CONFIG,
) -> None:
    """Restore the prices that a person last set, or those of --since, and pause what was restored."""
    from agent.cycle.turns import write_now
    from agent.services import catalogue
    from agent.services import rollback as service
    from agent.store.tables import Purpose, WriteState

    agent, shop = session.open_shop(config, shop)
    stored = agent.shop(shop)
    since = since and since.replace(tzinfo=stored.zone)
    if dry_run:
        restores = service.preview(agent, shop, sku or (), since)
    else:
        restores = service.roll_back(agent, shop, session.actor(), sku or (), since)
    session.print_table(("sku", "live", "restore to"), ((r.sku, r.live_price, r.price) for r in restores))
    if dry_run:
        return
    session.say(f"Paused {', '.join(sku or ()) or shop} until `pricepilot resume --shop {shop}`.")
    if not stored.by_api:
        session.say(f"Prices to restore: {len(restores):,}. Get them with `pricepilot suggestions export`.")
        return

    error = write_now(agent, shop, "rollback")
    writes = catalogue.recent_writes(agent, shop, limit=None, since=stored.now)
    left = [write for write in writes if write.purpose == Purpose.ROLLBACK and write.state != WriteState.LIVE]
    session.say(f"Prices restored and read back: {len(restores) - len(left):,}")
    for write in left:
        session.say(
            f"Not restored, {write.sku} ({write.state}): {write.detail or error or 'the daemon will send it'}"
        )
    if left:
        raise typer.Exit(1)


@app.command()
def mode(
    to: Annotated[
        Literal["advisory", "closed-loop"] | None, typer.Argument(help="Omit to see the gate.")
    ] = None,
    shop: session.OneShop = None,
    category: Annotated[str | None, typer.Option(help="Switch only this category.")] = None,
    config: session.ConfigPath = session.DEFAULT_CONFIG,
) -> None:
    """Show what closed loop still needs, or switch a shop or category."""
    from agent.services import modes

    agent, shop = session.open_shop(config, shop)
    if to is not None:
        (modes.make_advisory if to == "advisory" else modes.close_loop)(
            agent, shop, session.actor(), category
        )
        session.say(f"{category or shop} is now {to.replace('-', ' ')}.")
        return
    if category is not None:
        raise InputError("--category goes with a mode to switch to")
    state, gate = agent.shop(shop).state, modes.gate(agent, shop)
    looped = "the whole shop" if state.closed_loop else ", ".join(state.loop_categories) or "nothing"
    session.say(f"In closed loop: {looped}")
    session.print_table(
        ("check", "", ""), ((c.name, "pass" if c.passed else "not yet", c.detail) for c in gate.checks)
    )
    if not gate.open and gate.wait_days:
        session.say(f"Expect to wait about {gate.wait_days} days.")
