"""The queue, from a terminal."""

from decimal import Decimal
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from agent.cli import session
from agent.cli.app import app
from connectors.errors import InputError

if TYPE_CHECKING:
    from agent.context import Agent
    from agent.services.exports import Export
    from agent.services.suggestions import Outcome
    from agent.store.database import Record

group = typer.Typer(help="List, approve, reject and export price suggestions.", no_args_is_help=True)
app.add_typer(group, name="suggestions")

Ids = Annotated[list[int] | None, typer.Argument(metavar="ID...", min=1, max=2**62, show_default=False)]
Everything = Annotated[bool, typer.Option("--all", help="Every waiting suggestion, of --shop if given.")]


@group.command("list")
def list_(
    shop: session.AnyShop = None,
    state: Literal["pending", "approved", "rejected", "void"] = "pending",
    search: Annotated[str, typer.Option(help="Text in the SKU or its name.")] = "",
    page: Annotated[int, typer.Option(min=1, max=10**6)] = 1,
    limit: Annotated[int, typer.Option(min=1, help="Rows on a page.")] = 30,
    as_json: session.AsJson = False,
    config: session.ConfigPath = session.DEFAULT_CONFIG,
) -> None:
    """Show suggestions, the most valuable first. Gains are profit a day, with a 90% interval."""
    from agent.services import suggestions
    from agent.store.tables import SuggestionState

    agent = session.open_agent(config)
    wanted = suggestions.Filter(_shops(agent, shop), SuggestionState(state), search)
    found = suggestions.queue(agent, wanted, page, limit)
    if as_json:
        session.print_json([suggestions.public(row) for row in found.rows])
    elif found.rows:
        (_print_waiting if state == "pending" else _print_decided)(found.rows)
    elif search or page > 1:
        session.say("Nothing matches.")
    else:
        session.say(f"No suggestion is {state}. `pricepilot skus` says why a SKU has none.")
    if found.more and not as_json:
        session.say(f"There are more: add --page {page + 1}.")


@group.command()
def approve(
    ids: Ids = None,
    everything: Everything = False,
    shop: session.AnyShop = None,
    price: Annotated[
        Decimal | None,
        typer.Option(parser=session.amount, metavar="AMOUNT", help="Use this price instead, for one ID."),
    ] = None,
    config: session.ConfigPath = session.DEFAULT_CONFIG,
) -> None:
    """Approve prices. The daemon writes them to a connected shop; for other shops, export them."""
    from agent.services import suggestions

    agent = session.open_agent(config)
    chosen = _chosen(agent, ids, everything, shop)
    if price is not None and len(ids or ()) != 1:
        raise InputError("--price goes with exactly one ID")
    edited = {} if price is None else {chosen[0]: price}
    _report("Approved", suggestions.approve(agent, chosen, session.actor(), edited, _shops(agent, shop)))


@group.command()
def reject(
    ids: Ids = None,
    everything: Everything = False,
    shop: session.AnyShop = None,
    note: Annotated[str, typer.Option(help="Why, for the audit log.")] = "",
    config: session.ConfigPath = session.DEFAULT_CONFIG,
) -> None:
    """Reject suggestions. Their SKUs get no new one for a while."""
    from agent.services import suggestions

    agent = session.open_agent(config)
    chosen = _chosen(agent, ids, everything, shop)
    _report("Rejected", suggestions.reject(agent, chosen, session.actor(), note, _shops(agent, shop)))


@group.command()
def export(
    out: Annotated[Path | None, typer.Option(help="A .csv or .xlsx file.", show_default="prices.csv")] = None,
    shop: session.OneShop = None,
    template: Annotated[
        Path | None, typer.Option(help="Your own bulk-edit download, to be filled in.")
    ] = None,
    pending: Annotated[
        bool, typer.Option("--pending", help="Export the waiting queue instead, to read.")
    ] = False,
    config: session.ConfigPath = session.DEFAULT_CONFIG,
) -> None:
    """Write approved prices to a file, for a shop with no API connection."""
    from agent.cli.inputs import check_output
    from agent.services import exports, suggestions
    from connectors.files.writing import write_table

    out = out or Path("prices.xlsx" if template else "prices.csv")
    check_output(out, [template] if template else [])
    if template and pending:
        raise InputError("--template is for approved prices, and --pending for the waiting queue: give one")
    if template:
        check_output(_discounts_beside(out), [template])
    if template and out.suffix.lower() != ".xlsx":
        raise InputError("a filled template is a workbook: end --out in .xlsx")
    if pending:
        agent = session.open_agent(config)
        write_table(table := exports.queue_table(agent, suggestions.Filter(_shops(agent, shop))), out)
        session.say(f"Wrote the queue to {out}. Suggestions: {table.height:,}")
        return

    agent, shop = session.open_shop(config, shop)
    result = exports.export_prices(agent, shop, session.actor(), template)
    for warning in result.warnings:
        session.say(f"! {warning}")
    for sku, why in result.held_back.items():
        session.say(f"Held back {sku}: {why}")
    if result.prices.is_empty():
        raise InputError(f"{shop} has no approved price to export")
    _write_export(result, out)
    session.say(
        f"Prices exported: {result.prices.height:,}. Once live, run `pricepilot suggestions confirm`."
    )


@group.command()
def confirm(
    shop: session.OneShop = None,
    sku: session.Skus = None,
    config: session.ConfigPath = session.DEFAULT_CONFIG,
) -> None:
    """Say that exported prices are now live on the marketplace."""
    from agent.services.exports import confirm_live

    agent, shop = session.open_shop(config, shop)
    session.say(f"Prices now counted as live: {confirm_live(agent, shop, session.actor(), sku or ()):,}")


def _print_waiting(rows: list["Record"]) -> None:
    from agent.web.formats import chance

    headers = ("id", "shop", "sku", "now", "new", "gain", "from", "to", "may lose", "bound by", "why")
    figures = attrgetter("id", "shop", "sku", "current_price", "price", "gain", "gain_lower", "gain_upper")
    session.print_table(
        headers, ((*figures(r), chance(r.chance_of_loss), r.bound_by, r.reason) for r in rows)
    )


def _print_decided(rows: list["Record"]) -> None:
    def cells(row: "Record") -> tuple[object, ...]:
        fate = row.decided_by, row.write_state, row.write_detail or row.note
        return row.id, row.shop, row.sku, row.current_price, row.approved_price or row.price, *fate

    session.print_table(("id", "shop", "sku", "was", "new", "by", "write", "note"), map(cells, rows))


def _write_export(result: "Export", out: Path) -> None:
    from connectors.files.writing import write_table

    if result.template is None:
        write_table(result.prices, out)
        session.say(f"Wrote {out}.")
        return
    sheets = {out: result.template.workbook, _discounts_beside(out): result.template.discount_sheet}
    for path, data in sheets.items():
        if data:
            path.write_bytes(data)
            session.say(f"Wrote {path}.")


def _discounts_beside(out: Path) -> Path:
    return out.with_stem(f"{out.stem}-discounts")


def _shops(agent: "Agent", shop: str | None) -> list[str] | None:
    return None if shop is None else [agent.shop(shop).id]


def _chosen(agent: "Agent", ids: list[int] | None, everything: bool, shop: str | None) -> list[int]:
    from agent.services import suggestions

    if bool(ids) == everything:
        raise InputError("give either IDs from `pricepilot suggestions list`, or --all")
    return ids or suggestions.matching(agent, suggestions.Filter(_shops(agent, shop)))


def _report(verb: str, outcome: "Outcome") -> None:
    session.say(f"{verb}: {len(outcome.done):,}")
    for id_, why in outcome.refused.items():
        session.say(f"Not {verb.lower()}, {id_}: {why}")
    if outcome.refused:
        raise typer.Exit(1)
