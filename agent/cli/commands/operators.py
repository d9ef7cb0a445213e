"""`operators` and `tokens`: who may use the console and the API."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from agent.cli import session
from agent.cli.app import app
from connectors.errors import InputError

if TYPE_CHECKING:
    from agent.context import Agent

people = typer.Typer(help="Add, change and remove the console's operators.", no_args_is_help=True)
scripts = typer.Typer(help="Create and revoke API tokens.", no_args_is_help=True)
app.add_typer(people, name="operators")
app.add_typer(scripts, name="tokens")

RoleName = Literal["viewer", "approver", "admin"]
Shops = Annotated[list[str] | None, typer.Option("--shop", help="Only this shop. Repeatable.")]


@people.command()
def add(
    name: str,
    role: RoleName = "viewer",
    shops: Shops = None,
    config: session.ConfigPath = session.DEFAULT_CONFIG,
) -> None:
    """Add an operator, for every shop unless some are named, and print the link that lets them in."""
    from agent.services import operators
    from agent.store.access import Role

    agent = session.open_agent(config)
    _say_link(agent, operators.add(agent, name, session.actor(), Role(role), shops or None))


@people.command()
def invite(name: str, config: session.ConfigPath = session.DEFAULT_CONFIG) -> None:
    """Print a new link for an operator who lost theirs, or forgot their password."""
    from agent.services import operators

    agent = session.open_agent(config)
    _say_link(agent, operators.invite_again(agent, name, session.actor()))


@people.command()
def change(
    name: str,
    role: RoleName | None = None,
    shops: Shops = None,
    all_shops: Annotated[bool, typer.Option("--all-shops", help="Every shop, also later ones.")] = False,
    config: session.ConfigPath = session.DEFAULT_CONFIG,
) -> None:
    """Change an operator's role or shops. What you leave out stays as it is."""
    from agent.services import operators
    from agent.store.access import Role

    if shops and all_shops:
        raise InputError("give either --shop or --all-shops")
    agent = session.open_agent(config)
    now = operators.find(agent, name)
    operators.change(
        agent, name, session.actor(), Role(role or now.role), None if all_shops else shops or now.shops
    )
    session.say(f"Changed {now.name}.")


@people.command()
def remove(name: str, config: session.ConfigPath = session.DEFAULT_CONFIG) -> None:
    """Remove an operator, with their sessions and tokens."""
    from agent.services import operators

    operators.remove(session.open_agent(config), name, session.actor())
    session.say(f"Removed {name}.")


@people.command("list")
def list_operators(config: session.ConfigPath = session.DEFAULT_CONFIG) -> None:
    """Show each operator's role and shops."""
    from agent.services import operators

    session.print_table(
        ("name", "role", "shops", "password"),
        (
            (row.name, row.role, ", ".join(row.shops or ["every shop"]), "set" if row.joined else "not yet")
            for row in operators.listing(session.open_agent(config))
        ),
    )


@scripts.command()
def create(
    operator: str,
    label: Annotated[str, typer.Option(help="What it is for; shown in the audit log.")] = "script",
    role: RoleName = "viewer",
    config: session.ConfigPath = session.DEFAULT_CONFIG,
) -> None:
    """Print a new token for an operator's shops. It lasts a year, and is never shown again."""
    from agent.services import operators, tokens
    from agent.store.access import Role

    agent = session.open_agent(config)
    session.say(tokens.create(agent, operators.canonical(operator), session.actor(), label, Role(role)))


@scripts.command("list")
def list_tokens(config: session.ConfigPath = session.DEFAULT_CONFIG) -> None:
    """Show every API token, without its secret."""
    from agent.services import tokens

    rows = tokens.listing(session.open_agent(config))
    session.print_table(
        ("id", "operator", "label", "role", "expires"),
        ((row.id, row.operator, row.label, row.role, row.expires_at.date()) for row in rows),
    )


@scripts.command()
def revoke(
    id_: Annotated[int, typer.Argument(metavar="ID", min=1, max=2**62)],
    config: session.ConfigPath = session.DEFAULT_CONFIG,
) -> None:
    """Stop a token from working."""
    from agent.services import tokens

    tokens.revoke(session.open_agent(config), id_, session.actor())
    session.say(f"Token {id_} is revoked.")


def _say_link(agent: "Agent", path: str) -> None:
    host, port = agent.config.server.host, agent.config.server.port
    session.say("This link sets their password. It works once, within three days:")
    session.say(f"http://{f'[{host}]' if ':' in host else host}:{port}{path}")
