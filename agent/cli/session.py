"""What the store-backed commands share: their options, the agent, and tables on a terminal."""

import getpass
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from connectors.errors import InputError

if TYPE_CHECKING:
    from agent.context import Agent

DEFAULT_CONFIG = Path("config.toml")

ConfigPath = Annotated[Path, typer.Option("--config", envvar="PRICEPILOT_CONFIG", help="The settings file.")]
OneShop = Annotated[str | None, typer.Option("--shop", help="Needed where there are several shops.")]
AnyShop = Annotated[str | None, typer.Option("--shop", help="Only this shop.")]
Skus = Annotated[list[str] | None, typer.Option("--sku", help="Only this SKU. Repeatable.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]


def open_agent(config: Path) -> "Agent":
    from agent.config import load_config
    from agent.context import Agent

    agent = Agent(load_config(config))
    if agent.config.shops.keys() - {shop.id for shop in agent.shops()}:
        from agent.services.shops import ensure_shops

        ensure_shops(agent)
    return agent


def open_shop(config: Path, shop: str | None) -> tuple["Agent", str]:
    """The agent, and the shop named or else the only one."""
    agent = open_agent(config)
    if shop is not None:
        return agent, agent.shop(shop).id
    ids = [each.id for each in agent.shops()]
    if not ids:
        raise InputError(
            f"there is no shop yet: drop files in {agent.config.inbox} and run `pricepilot run --once`"
        )
    if len(ids) > 1:
        raise InputError(f"name a shop with --shop: {', '.join(ids[:20])}")
    return agent, ids[0]


def actor() -> str:
    return f"{getpass.getuser()} (terminal)"


def amount(text: str) -> Decimal:
    """The parser of money options."""
    try:
        if (value := Decimal(text)).is_finite():
            return value
    except InvalidOperation:
        pass
    raise typer.BadParameter(f"{text!r} is not a number such as 1290 or 12.90")


def say(text: str) -> None:
    typer.echo(_printable(text))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Plain columns that never cut a value short, so that they can be piped and searched."""
    from rich.cells import cell_len

    lines = [list(headers), *([_cell(value) for value in row] for row in rows)]
    widths = [max(cell_len(line[at]) for line in lines) for at in range(len(headers))]
    for line in lines:
        typer.echo(
            "  ".join(
                text + " " * (width - cell_len(text)) for text, width in zip(line, widths, strict=True)
            ).rstrip()
        )


def print_json(value: object) -> None:
    from pydantic_core import to_json

    typer.echo(to_json(value, indent=2, inf_nan_mode="null"))


def _cell(value: object) -> str:
    if isinstance(value, Decimal):
        return f"{value.normalize():,f}"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:,.2f}"
    return "" if value is None else _printable(str(value))


def _printable(text: str) -> str:
    """A product's name must not be able to steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
