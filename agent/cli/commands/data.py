"""`imports` and `aliases`: what is in the store, and which SKU each sale belongs to."""

from datetime import datetime
from typing import Annotated

import typer

from agent.cli import inputs, session
from agent.cli.app import app

imports = typer.Typer(help="Add, list, release and undo imported files.", no_args_is_help=True)
aliases = typer.Typer(help="Merge and split SKUs.", no_args_is_help=True)
app.add_typer(imports, name="imports")
app.add_typer(aliases, name="aliases")

Id = Annotated[int, typer.Argument(metavar="ID", min=1, max=2**62)]
Day = Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d"])]


@imports.command("add")
def add_files(
    files: inputs.Files,
    shop: Annotated[str | None, typer.Option(help="Created if it is new.")] = None,
    preview: Annotated[
        bool, typer.Option("--preview", help="Say what would be read, and store nothing.")
    ] = False,
    mappings: inputs.Map = None,
    date_order: inputs.DateOrder = None,
    decimal: inputs.DecimalMark = None,
    config: session.ConfigPath = session.DEFAULT_CONFIG,
) -> None:
    """Import order exports, order lines, panels or costs sheets without the drop folder."""
    from agent.cycle.inbox import DEFAULT_SHOP
    from agent.services import import_log, imports, shops
    from connectors.files.reading import read_file

    options = inputs.read_options(mappings, date_order, decimal)
    agent = session.open_agent(config)
    known = [each.id for each in agent.shops()]
    if shop not in known if shop else not known:
        if preview:
            for path in files:
                session.say(import_log.describe(imports.summarise(read_file(path, options))))
            return
        shops.ensure_shops(agent, shop or DEFAULT_SHOP)
        if known:
            session.say(f"Created the shop {shop}, beside {', '.join(known[:20])}.")
    agent, shop = session.open_shop(config, shop)
    for path in files:
        read = (
            imports.preview(agent, shop, path, options)
            if preview
            else imports.import_file(agent, shop, path, session.actor(), options=options)
        )
        session.say(
            f"{read.name} is in already, as import {read.id}." if read.repeated else import_log.describe(read)
        )


@imports.command("list")
def list_imports(shop: session.OneShop = None, config: session.ConfigPath = session.DEFAULT_CONFIG) -> None:
    """Show imported files, newest first."""
    from agent.services import import_log

    rows = import_log.listing(*session.open_shop(config, shop))
    session.print_table(
        ("id", "state", "file"), ((row.id, row.state, import_log.describe(row)) for row in rows)
    )


@imports.command()
def release(
    id_: Id, shop: session.OneShop = None, config: session.ConfigPath = session.DEFAULT_CONFIG
) -> None:
    """Accept a file that was held because it looks like another shop's, or has dates in the future."""
    from agent.services import imports

    imports.release(*session.open_shop(config, shop), id_, session.actor())
    session.say(f"Import {id_} counts from the next cycle.")


@imports.command()
def undo(id_: Id, shop: session.OneShop = None, config: session.ConfigPath = session.DEFAULT_CONFIG) -> None:
    """Take a file out again, with all that was learned from it."""
    from agent.services import imports

    imports.undo(*session.open_shop(config, shop), id_, session.actor())
    session.say(f"Import {id_} is undone.")


@aliases.command()
def conflicts(shop: session.OneShop = None, config: session.ConfigPath = session.DEFAULT_CONFIG) -> None:
    """Show codes that seem to cover several things, and things that seem to have changed code."""
    from agent.services import identity

    found = identity.conflicts(*session.open_shop(config, shop))
    for conflict in found:
        session.say(conflict.detail)
    session.say(
        "Settle each with `aliases merge` or `aliases split`; `aliases merge X X` says that X is fine."
        if found
        else "The last cycle found no conflicts."
    )


@aliases.command()
def merge(
    old: str,
    into: str,
    shop: session.OneShop = None,
    since: Day = None,
    config: session.ConfigPath = session.DEFAULT_CONFIG,
) -> None:
    """Count the sales of the code OLD as INTO."""
    from agent.services import identity

    identity.merge(*session.open_shop(config, shop), session.actor(), old, into, since and since.date())
    session.say(f"{old} counts as {into} from the next cycle.")


@aliases.command()
def split(
    code: str,
    new_sku: str,
    shop: session.OneShop = None,
    product: Annotated[str | None, typer.Option(help="The product name on those sales.")] = None,
    variation: Annotated[str | None, typer.Option(help="The variation name on those sales.")] = None,
    since: Day = None,
    until: Day = None,
    config: session.ConfigPath = session.DEFAULT_CONFIG,
) -> None:
    """Count some of the sales of CODE as NEW_SKU."""
    from agent.services import identity

    days = since and since.date(), until and until.date()
    identity.split(
        *session.open_shop(config, shop), session.actor(), code, new_sku, product, variation, *days
    )
    session.say(f"Those sales count as {new_sku} from the next cycle.")


@aliases.command("list")
def list_aliases(shop: session.OneShop = None, config: session.ConfigPath = session.DEFAULT_CONFIG) -> None:
    """Show merges and splits, oldest first."""
    from agent.services import identity

    headers = ("id", "sku", "code", "product_name", "variation_name", "since", "until")
    rows = identity.list_aliases(*session.open_shop(config, shop))
    session.print_table(headers, ([getattr(row, name) for name in headers] for row in rows))


@aliases.command()
def remove(
    id_: Id, shop: session.OneShop = None, config: session.ConfigPath = session.DEFAULT_CONFIG
) -> None:
    """Take back a merge or split."""
    from agent.services import identity

    identity.remove_alias(*session.open_shop(config, shop), session.actor(), id_)
    session.say(f"Alias {id_} is removed.")
