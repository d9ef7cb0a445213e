"""`status`, `skus` and `audit`: looking, without changing anything."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from agent.cli import session
from agent.cli.app import app

if TYPE_CHECKING:
    from agent.context import Agent
    from agent.services.status import ShopStatus

NEXT_STEP = {
    "breach": "skus --show breaches",
    "lapsing discount": "skus --show lapsing-discounts",
    "no cost": "skus --show no-cost",
    "doubtful cost": "costs review",
    "held import": "imports list",
    "conflict": "aliases conflicts",
    "export": "suggestions export",
    "confirm": "suggestions confirm",
    "failed write": "audit",
    "blocked write": "audit",
}


@app.command()
def status(
    shop: session.AnyShop = None,
    as_json: session.AsJson = False,
    config: session.ConfigPath = session.DEFAULT_CONFIG,
) -> None:
    """Show each shop's mode, health and data, and what needs a person."""
    from agent.services.status import overview

    agent = session.open_agent(config)
    shops = overview(agent, None if shop is None else [agent.shop(shop).id])
    if as_json:
        session.print_json([each.summary() for each in shops])
    else:
        print_status(agent, shops)


@app.command()
def skus(
    shop: session.OneShop = None,
    show: Annotated[
        Literal["no-cost", "breaches", "lapsing-discounts"] | None,
        typer.Option(help="Only SKUs with this problem."),
    ] = None,
    config: session.ConfigPath = session.DEFAULT_CONFIG,
) -> None:
    """List a shop's SKUs with price, cost and elasticity, and why any has no suggestion."""
    from agent.services import estimates
    from agent.services.catalogue import sku_rows

    agent, shop = session.open_shop(config, shop)
    with agent.reading(shop) as (db, stored):
        fit = estimates.latest(db, stored)
    known = fit.posterior.elasticities().select("sku", "elasticity", "lower", "upper").rows() if fit else []
    elasticities: dict[str, Any] = {
        sku: f"{mean:.1f} ({low:.1f} to {high:.1f})" for sku, mean, low, high in known
    }
    session.print_table(
        ("sku", "price", "cost", "elasticity", "name", "note"),
        (
            (row.sku, row.price, row.cost, elasticities.get(row.sku), row.name, row.breach or row.withheld)
            for row in sku_rows(agent, shop, show and show.replace("-", "_"))
        ),
    )


@app.command()
def audit(
    shop: session.AnyShop = None,
    sku: Annotated[str | None, typer.Option(help="Only this SKU.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="The most entries to show.")] = 50,
    config: session.ConfigPath = session.DEFAULT_CONFIG,
) -> None:
    """Show who did what, newest first. Times are UTC."""
    from agent.services.audit import entries

    agent = session.open_agent(config)
    rows = entries(agent, None if shop is None else [agent.shop(shop).id], sku, limit=limit)
    session.print_table(
        ("when", "who", "shop", "sku", "action", "detail"),
        (
            (f"{row.at:%Y-%m-%d %H:%M:%S}", row.actor, row.shop, row.sku, row.action, row.detail)
            for row in rows
        ),
    )


def print_status(agent: "Agent", shops: list["ShopStatus"]) -> None:
    from agent.web.formats import money

    if not shops:
        session.say(f"No shops yet. Drop order exports in {agent.config.inbox}, then `pricepilot run`.")
    for each in shops:
        shop, counts, state = each.shop, each.counts, each.shop.state
        option = f" --shop {shop.id}" if len(shops) > 1 else ""
        source = f"{shop.marketplace or 'shop'} by {'API' if shop.by_api else 'file'}"
        through = f", sales through {state.data_through}" if state.data_through else ""
        session.say(f"{shop.id}: {each.mode}, {source}, {counts.skus:,} SKUs{through}")
        if counts.waiting:
            gain, hint = money(counts.waiting_gain, shop), f"(pricepilot suggestions list{option})"
            session.say(f"  Suggestions waiting: {counts.waiting:,}, worth about {gain} a day {hint}")
        if state.health and not each.drifting:
            session.say(f"  {state.health['reason']}")
        if state.lift:
            lift = "{share:+.1%} ({lower:+.1%} to {upper:+.1%})".format(**state.lift)
            session.say(f"  Lift over the holdout: {lift}")
        for notice in each.attention:
            hint = f" (pricepilot {NEXT_STEP[notice.kind]}{option})" if notice.kind in NEXT_STEP else ""
            session.say(f"  ! {notice.message}{hint}")
