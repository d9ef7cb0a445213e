"""`connect` and `disconnect`: the walk through a marketplace's consent, and the way back."""

import os
from enum import StrEnum
from typing import Annotated

import typer

from agent.cli import session
from agent.cli.app import app
from connectors.errors import InputError

SECRET_VARIABLE = "PRICEPILOT_APP_SECRET"


class Marketplace(StrEnum):
    SHOPEE = "shopee"
    LAZADA = "lazada"
    TIKTOK = "tiktok"


@app.command()
def connect(
    shop: Annotated[str, typer.Argument(help="Your name for the shop; a new one is created.")],
    marketplace: Annotated[Marketplace | None, typer.Option(case_sensitive=False)] = None,
    app_key: Annotated[
        str | None,
        typer.Option(help=f"Shopee's partner ID. The secret is asked for, or read from {SECRET_VARIABLE}."),
    ] = None,
    callback: Annotated[
        str | None, typer.Option(help="The app's redirect URL; TikTok Shop's service ID.")
    ] = None,
    currency: Annotated[
        str | None, typer.Option(help="The shop's currency; TikTok Shop US needs USD.")
    ] = None,
    timezone: Annotated[str | None, typer.Option(help="Where not the usual one for the currency.")] = None,
    api_url: Annotated[str | None, typer.Option(help="A sandbox or regional API host.")] = None,
    config: session.ConfigPath = session.DEFAULT_CONFIG,
) -> None:
    """Connect a shop to its marketplace's API, or renew its consent."""
    from agent.config import check_shop_id
    from agent.services.connecting import Invitation, describe, stored_link
    from connectors.marketplaces.account import App
    from connectors.marketplaces.registry import MARKETPLACES

    agent = session.open_agent(config)
    stored: dict[str, object] = next((each.state.settings for each in agent.shops() if each.id == shop), {})
    # Whatever can be checked is checked first: a consent's code can be used only once.
    wishes = {"marketplace": marketplace, "currency": currency, "timezone": timezone}
    known = agent.config.shop_settings(check_shop_id(shop), stored)
    settings = agent.config.shop_settings(
        shop, stored | {key: value for key, value in wishes.items() if value}
    )
    if marketplace and known.marketplace not in (None, marketplace):
        raise InputError(
            f"{shop} is a {known.marketplace} shop. Give the {marketplace} shop a name of its own."
        )
    name = str(settings.marketplace or typer.prompt("Marketplace", type=Marketplace))
    site, link = MARKETPLACES[name], stored_link(agent, shop)

    if link and not app_key:
        keys = App(link.account.app.key, link.account.app.secret, api_url or link.account.app.url)
    else:
        key = app_key or typer.prompt(site.api.key_name)
        secret = os.environ.get(SECRET_VARIABLE) or typer.prompt(site.api.secret_name, hide_input=True)
        keys = App(key.strip(), secret.strip(), api_url or (link.account.app.url if link else None))
    invitation = Invitation(agent, shop, name, keys, settings.currency)
    url = invitation.url((callback or typer.prompt(site.api.callback_name)).strip())
    typer.echo(f"\nOpen this link, sign in to {site.title} as the seller and give consent:\n\n{url}\n")
    accounts = invitation.accept(
        typer.prompt("Paste the address that the browser ends on, even if it shows an error")
    )

    choices = {str(number): account for number, account in enumerate(accounts, 1)}
    chosen = "1" if len(choices) == 1 else ""
    while chosen not in choices:
        typer.echo("\n".join(f"{number}. {describe(account)}" for number, account in choices.items()))
        chosen = typer.prompt(f"Which one is {shop}?")
    invitation.complete(choices[chosen], session.actor(), timezone)
    connected = agent.shop(shop)
    typer.echo(
        f"Connected {shop} to {describe(choices[chosen])}: {connected.currency}, {connected.zone.key}.\n"
        f"Next: `pricepilot doctor {shop}` tries each permission; `pricepilot run` loads the orders."
    )


@app.command()
def disconnect(
    shop: Annotated[str, typer.Argument(help="It keeps its history, and works by file from now on.")],
    force: Annotated[
        bool, typer.Option("--force", help="Even if a nudge can't be ended. You then restore it by hand.")
    ] = False,
    config: session.ConfigPath = session.DEFAULT_CONFIG,
) -> None:
    """End a shop's experiment and closed loop, then delete its app secret and tokens."""
    from agent.services import disconnecting

    outcome = disconnecting.disconnect(session.open_agent(config), shop, session.actor(), force)
    if outcome.loose:
        rows = ((each.sku, each.price, each.wanted, each.why) for each in outcome.loose)
        session.print_table(("sku", "price", "should be", "why"), rows)
        if outcome.error:
            session.say(f"! {outcome.error}")
    if not outcome.disconnected:
        session.say(
            f"{shop} is still connected, so that the daemon can put these prices right. Its experiment and "
            "closed loop are off. Try again later, or add --force and set the prices yourself."
        )
        raise typer.Exit(1)
    session.say(f"Deleted the app secret and tokens of {shop}, which now works by file.")
    if outcome.loose:
        session.say(f"Set the prices above yourself: see `pricepilot suggestions export --shop {shop}`.")
    session.say(
        "Backups still hold the tokens, encrypted. To void them, withdraw consent in the seller centre."
    )
