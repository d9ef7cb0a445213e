"""`init`, `run` and `demo`."""

import logging
from typing import TYPE_CHECKING, Annotated

import typer

from agent.cli import session
from agent.cli.app import app
from agent.cli.commands.status import print_status

if TYPE_CHECKING:
    from agent.context import Agent

FAILURES = ("cycle failed", "fit failed", "write failed", "refused file")


@app.command()
def init(config: session.ConfigPath = session.DEFAULT_CONFIG) -> None:
    """Write a commented settings file, unless there is one, and create the store and the drop folder."""
    from agent.config import TEMPLATE

    if config.exists():
        session.say(f"Kept {config} as it is.")
    else:
        config.parent.mkdir(parents=True, exist_ok=True)
        config.write_bytes(TEMPLATE.read_bytes())
        session.say(f"Wrote {config}.")
    settings = session.open_agent(config).config
    for folder in (settings.inbox, *(settings.inbox / shop for shop in settings.shops)):
        folder.mkdir(exist_ok=True)
    session.say(f"Drop order exports and a costs sheet (columns sku and cost) in {settings.inbox}")
    option = "" if config == session.DEFAULT_CONFIG else f" --config {config}"
    session.say(f"Then run: pricepilot run --once{option}")


@app.command()
def run(
    once: Annotated[bool, typer.Option("--once", help="Run one cycle for each shop, then stop.")] = False,
    config: session.ConfigPath = session.DEFAULT_CONFIG,
) -> None:
    """Run the daemon: ingest, learn, suggest, and write what is approved."""
    from agent.cycle.workers import fit_executor
    from agent.logs import configure_logs
    from agent.services.shops import check_limits

    agent = session.open_agent(config)
    check_limits(agent)
    configure_logs(logging.ERROR if once else logging.INFO)
    if once:
        raise typer.Exit(0 if _run_once(agent) else 1)

    from agent.daemon import Daemon, serving, stop_on_signals
    from agent.services.operators import first_invitation

    stop_on_signals(agent)
    with serving(daemon := Daemon(agent, fit_executor(agent.config.daemon))) as address:
        daemon.start()
        session.say(f"pricepilot is at {address}")
        if invitation := first_invitation(agent):
            session.say(f"To sign in for the first time, choose a password here: {address}{invitation}")
        agent.stopping.wait()


@app.command()
def demo(port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8750) -> None:
    """Run the real daemon on three simulated shops, with a fast clock. Nothing is kept."""
    from agent.demo import run_demo
    from agent.logs import configure_logs

    configure_logs(logging.ERROR)
    run_demo(port, session.say)


def _run_once(agent: "Agent") -> bool:
    from agent.cycle.inbox import discover_shops
    from agent.cycle.turns import CycleRequest
    from agent.lease import Lease
    from agent.services import import_log
    from agent.services.status import overview

    started = agent.clock()
    discover_shops(agent)
    shop_ids = [shop.id for shop in agent.shops()]
    with Lease(agent, "run --once") as lease:
        if not lease.acquire():
            session.say(f"Waiting for {lease.rival}, which is running these shops.")
        if lease.wait(CycleRequest(agent, shop_ids).is_met):
            _cycle_each(lease.agent, shop_ids)

    for shop_id in shop_ids:
        for file in reversed(import_log.listing(agent, shop_id)):
            if file.created_at >= started:
                session.say(f"{shop_id}: {import_log.describe(file)}")
    shops = overview(agent)
    print_status(agent, shops)
    return not any(notice.kind in FAILURES for shop in shops for notice in shop.attention)


def _cycle_each(agent: "Agent", shop_ids: list[str]) -> None:
    from concurrent.futures import ThreadPoolExecutor

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    from agent.cycle import closing, inbox
    from agent.cycle.run import run_cycle
    from agent.cycle.workers import fit_executor
    from agent.learner import warm_up

    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with (
        Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress,
        ThreadPoolExecutor(agent.config.daemon.shop_threads) as threads,
        fit_executor(agent.config.daemon) as fits,
    ):
        shops = agent.shops()
        if any(map(closing.expects_news, shops)) or inbox.with_news(agent, shops):
            fits.submit(warm_up)  # while the sales are being read

        def cycle(shop_id: str) -> None:
            task = progress.add_task(shop_id, total=None)
            error = run_cycle(
                agent, shop_id, fits, lambda step: progress.update(task, description=f"{shop_id}: {step}")
            )
            if error and error != agent.shop(shop_id).state.cycle_error:
                raise OSError(f"{shop_id}: {error}")  # the store could not even take the bad news
            progress.remove_task(task)

        try:
            list(threads.map(cycle, shop_ids))
        finally:
            agent.stopping.set()
