"""`experiments`: standing plans of small random price nudges."""

from typing import Annotated

import typer

from agent.cli import session
from agent.cli.app import app

group = typer.Typer(help="Plan, approve and stop price experiments.", no_args_is_help=True)
app.add_typer(group, name="experiments")

Id = Annotated[int, typer.Argument(metavar="ID", min=1, max=2**62)]


@group.command()
def plan(
    shop: session.OneShop = None,
    days: int = 56,
    sku: session.Skus = None,
    smallest: Annotated[float, typer.Option(help="The smallest nudge, as a share of the price.")] = 0.03,
    largest: Annotated[float, typer.Option(help="The largest nudge.")] = 0.05,
    config: session.ConfigPath = session.DEFAULT_CONFIG,
) -> None:
    """Draft a plan, and see what it should cost and teach. Nothing changes until you approve it."""
    from collections import Counter

    from agent.services import experiments

    agent, shop = session.open_shop(config, shop)
    drafted = experiments.draft(agent, shop, session.actor(), days, sku or (), smallest, largest)
    session.say(drafted.preview["summary"])
    for why, count in Counter(drafted.preview["skipped"].values()).most_common(5):
        session.say(f"  Skipped, {count:,}: {why}")
    session.say(f"To start it: pricepilot experiments approve {drafted.id} --shop {shop}")


@group.command()
def approve(
    id_: Id, shop: session.OneShop = None, config: session.ConfigPath = session.DEFAULT_CONFIG
) -> None:
    """Let the agent nudge prices under a drafted plan."""
    from agent.services import experiments

    first_day = experiments.approve(*session.open_shop(config, shop), id_, session.actor())
    session.say(f"Plan {id_} is approved. Its nudges begin with the first cycle from {first_day}.")


@group.command()
def stop(id_: Id, shop: session.OneShop = None, config: session.ConfigPath = session.DEFAULT_CONFIG) -> None:
    """Stop a plan, and end its nudges."""
    from agent.services import experiments

    experiments.stop(*session.open_shop(config, shop), id_, session.actor())
    session.say(f"Plan {id_} is stopped. Its nudges end with the next write or export.")


@group.command("list")
def list_(shop: session.OneShop = None, config: session.ConfigPath = session.DEFAULT_CONFIG) -> None:
    """Show plans and their progress."""
    from agent.services import experiments

    session.print_table(
        ("id", "state", "from", "to", "SKUs", "nudges drawn", "went live", "live now"),
        (
            (
                p.plan.id,
                p.state,
                p.plan.starts,
                p.plan.ends,
                len(p.plan.skus),
                p.drawn,
                p.went_live,
                p.live_now,
            )
            for p in experiments.progress(*session.open_shop(config, shop))
        ),
    )
