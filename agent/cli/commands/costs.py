"""`costs`: one SKU's cost and limits, doubtful costs, and vouchers that no API reports."""

from datetime import datetime, timedelta
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated

import typer

from agent.cli import session
from agent.cli.app import app
from connectors.errors import InputError

if TYPE_CHECKING:
    from connectors.records import Tier

group = typer.Typer(help="Edit and confirm costs, own limits and vouchers.", no_args_is_help=True)
app.add_typer(group, name="costs")

Amount = Annotated[Decimal | None, typer.Option(parser=session.amount, metavar="NUMBER")]
Share = Annotated[
    Decimal | None, typer.Option(parser=session.amount, metavar="SHARE", help="Of the price: 0.12 for 12%.")
]
DAY_FORMAT = ["%Y-%m-%d"]


@group.command("set")
def set_(
    sku: str,
    shop: session.OneShop = None,
    cost: Amount = None,
    fee_rate: Share = None,
    order_fee: Amount = None,
    min_price: Amount = None,
    max_price: Amount = None,
    clear: Annotated[
        list[str] | None, typer.Option(help="Empty a field, such as min-price. Repeatable.")
    ] = None,
    config: session.ConfigPath = session.DEFAULT_CONFIG,
) -> None:
    """Change one SKU's figures. For many, import a costs sheet."""
    from agent.services import costs

    given = {
        "cost": cost,
        "fee_rate": fee_rate,
        "order_fee": order_fee,
        "min_price": min_price,
        "max_price": max_price,
    }
    changes: dict[str, Decimal | None] = {name: value for name, value in given.items() if value is not None}
    changes |= dict.fromkeys(name.replace("-", "_") for name in clear or ())
    if not changes or changes.keys() - given.keys():
        raise InputError(f"set or clear one of: {', '.join(given).replace('_', '-')}")
    agent, shop = session.open_shop(config, shop)
    doubt = costs.set_cost(agent, shop, sku, session.actor(), **changes)
    session.say(f"Saved, but it waits for `pricepilot costs confirm`. {doubt}" if doubt else "Saved.")


@group.command()
def review(shop: session.OneShop = None, config: session.ConfigPath = session.DEFAULT_CONFIG) -> None:
    """Show the implausible or sharply changed costs that wait for a person."""
    from agent.services import costs

    session.print_table(("sku", "why"), costs.doubtful(*session.open_shop(config, shop)).items())


@group.command()
def confirm(
    skus: Annotated[list[str] | None, typer.Argument(metavar="SKU...", show_default=False)] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every cost that waits.")] = False,
    shop: session.OneShop = None,
    config: session.ConfigPath = session.DEFAULT_CONFIG,
) -> None:
    """Accept waiting costs as right."""
    from agent.services import costs

    if bool(skus) == everything:
        raise InputError("give either SKUs from `pricepilot costs review`, or --all")
    confirmed = costs.confirm(*session.open_shop(config, shop), session.actor(), skus or ())
    session.say(f"Costs confirmed: {len(confirmed):,}")


@group.command()
def add_voucher(
    until: Annotated[datetime, typer.Option(formats=DAY_FORMAT, help="Its last day.")],
    start: Annotated[
        datetime | None, typer.Option("--from", formats=DAY_FORMAT, help="Its first day.")
    ] = None,
    rate: Share = None,
    amount: Amount = None,
    cap: Amount = None,
    min_spend: Amount = None,
    sku: session.Skus = None,
    shop: session.OneShop = None,
    config: session.ConfigPath = session.DEFAULT_CONFIG,
) -> None:
    """Tell the margin floor of a live or scheduled voucher that you pay for."""
    from agent.services import costs
    from connectors.records import Tier

    if not all(2000 <= day.year <= 2200 for day in (until, start or until)):
        raise InputError("a voucher's days must be in the years 2000 to 2200")
    agent, shop = session.open_shop(config, shop)
    midnight = agent.shop(shop).midnight
    tier = Tier(min_spend=min_spend or Decimal(0), rate=rate, amount=amount, cap=cap)
    ends_at, starts_at = midnight(until.date() + timedelta(1)), start and midnight(start.date())
    voucher = costs.add_voucher(agent, shop, session.actor(), tier, ends_at, starts_at, sku or ())
    session.say(f"Added {voucher.id}.")


@group.command()
def offers(shop: session.OneShop = None, config: session.ConfigPath = session.DEFAULT_CONFIG) -> None:
    """Show live and scheduled vouchers, bundles, flash sales and campaigns. Times are the shop's."""
    from agent.services import costs

    agent, shop = session.open_shop(config, shop)
    zone = agent.shop(shop).zone
    session.print_table(
        ("id", "kind", "from", "to", "SKUs", "off"),
        (
            (
                offer.id,
                offer.kind,
                *(f"{at.astimezone(zone):%Y-%m-%d %H:%M}" for at in (offer.starts_at, offer.ends_at)),
                "all" if offer.skus is None else len(offer.skus),
                ", ".join(map(_taken_off, offer.tiers)),
            )
            for offer in costs.current_offers(agent, shop)
        ),
    )


def _taken_off(tier: "Tier") -> str:
    if tier.rate:
        return f"{(tier.rate * 100).normalize():f}%"
    return (
        f"{tier.amount or 0}" if tier.fixed_price is None else f"{tier.min_quantity} for {tier.fixed_price}"
    )


@group.command()
def end_offer(
    offer_id: str, shop: session.OneShop = None, config: session.ConfigPath = session.DEFAULT_CONFIG
) -> None:
    """Say that a voucher you added has ended. This changes nothing on the marketplace."""
    from agent.services import costs

    costs.end_offer(*session.open_shop(config, shop), session.actor(), offer_id)
    session.say(f"Ended {offer_id}.")
