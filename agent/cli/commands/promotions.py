"""`promotions`: planners and what-if. They advise, and change nothing."""

from typing import TYPE_CHECKING, Annotated

import typer

from agent.cli import session
from agent.cli.app import app
from connectors.errors import InputError

if TYPE_CHECKING:
    from policies.shelf import Estimate

group = typer.Typer(help="Plan bundles, vouchers and sales, or try out prices.", no_args_is_help=True)
app.add_typer(group, name="promotions")

Aversion = Annotated[float, typer.Option(help="0 looks at the average outcome, 1 only at the worst tenth.")]


@group.command()
def bundles(
    shop: session.OneShop = None,
    risk_aversion: Aversion = 0.5,
    as_json: session.AsJson = False,
    config: session.ConfigPath = session.DEFAULT_CONFIG,
) -> None:
    """The best "buy n, get a share off" for each SKU where one pays."""
    from agent.services import planners

    offers = planners.plan_bundles(*session.open_shop(config, shop), risk_aversion)
    if as_json:
        session.print_json(offers)
    elif not offers:
        session.say("No bundle is likely to beat having none.")
    else:
        session.print_table(
            ("sku", "buy", "off", "gain a day", "may lose", "in bundles"),
            (
                (
                    o.sku,
                    o.min_quantity,
                    f"{o.discount:.0%}",
                    _span(o.gain),
                    f"{o.chance_of_loss:.0%}",
                    f"{o.take_up:.0%}",
                )
                for o in offers
            ),
        )


@group.command()
def vouchers(
    shop: session.OneShop = None,
    risk_aversion: Aversion = 0.5,
    as_json: session.AsJson = False,
    config: session.ConfigPath = session.DEFAULT_CONFIG,
) -> None:
    """The best voucher depth for new, returning and lapsed customers, ranked."""
    from agent.services import planners

    offers = planners.plan_vouchers(*session.open_shop(config, shop), risk_aversion)
    if as_json:
        session.print_json(offers)
        return
    session.print_table(
        ("customers", "off", "pays", "gain a day", "earned for each 1 given", "SKUs to leave out"),
        (
            (
                o.segment,
                f"{o.depth:.0%}",
                "yes" if o.worthwhile else "no",
                _span(o.gain),
                o.score,
                len(o.excluded),
            )
            for o in offers
        ),
    )


@group.command()
def sale(
    shop: session.OneShop = None,
    average_discount: Annotated[
        float, typer.Option(help="The least to give across the shop, as a share.")
    ] = 0.0,
    campaign: Annotated[bool, typer.Option(help="Whether it falls on a platform campaign day.")] = True,
    as_json: session.AsJson = False,
    config: session.ConfigPath = session.DEFAULT_CONFIG,
) -> None:
    """A sale whose discounts are tiered by elasticity."""
    from agent.services import planners

    plan = planners.plan_sale(*session.open_shop(config, shop), average_discount, campaign)
    if as_json:
        session.print_json(plan)
        return
    if not plan.lines:
        session.say("No discount is likely to pay, or the floors allow none. Try --average-discount.")
        return
    session.print_table(
        ("sku", "off", "price", "elasticity", "units", "gain a day"),
        (
            (e.sku, f"{e.discount:.0%}", e.price, e.elasticity, f"{e.units_change:+.0%}", _span(e.gain))
            for e in plan.lines
        ),
    )
    session.say(f"Average discount {plan.average_discount:.1%}; gain a day {_span(plan.gain)}")


@group.command()
def what_if(
    prices: Annotated[list[str], typer.Argument(metavar="SKU=PRICE...")],
    shop: session.OneShop = None,
    as_json: session.AsJson = False,
    config: session.ConfigPath = session.DEFAULT_CONFIG,
) -> None:
    """Units and profit a day at prices that you have in mind."""
    from agent.services import planners

    pairs = [pair.rpartition("=") for pair in prices]
    if not all(sku for sku, _, _ in pairs):
        raise InputError("write each price as SKU=PRICE, for example MUG-01=129")
    wanted = {sku: session.amount(price) for sku, _, price in pairs}
    result = planners.what_if(*session.open_shop(config, shop), wanted)
    if as_json:
        session.print_json(result)
        return
    session.print_table(
        ("sku", "price", "units now", "units then", "profit now", "profit then"),
        ((e.sku, e.price, *map(_span, (e.units_now, e.units, e.profit_now, e.profit))) for e in result.lines),
    )
    for line in result.lines:
        if line.extrapolated:
            session.say(f"! {line.sku}: far from any price seen, so trust the interval less.")
        if line.breach:
            session.say(f"! {line.sku}: the guard would refuse it. {line.breach.detail}")
    if result.gain:
        session.say(
            f"Gain a day for the shop: {_span(result.gain)}; chance of a loss {result.chance_of_loss:.0%}"
        )


def _span(estimate: "Estimate | None") -> str:
    if estimate is None:
        return "no cost"
    places = 0 if abs(estimate.mean) >= 100 else 2
    return f"{estimate.mean:,.{places}f} ({estimate.lower:,.{places}f} to {estimate.upper:,.{places}f})"
