"""One shop's cycle, top to bottom. Each step commits its own work, so any of them can be cut short."""

import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Executor

import structlog

from agent.context import Agent
from agent.cycle import (
    clocks,
    closing,
    deciding,
    fitting,
    inbox,
    nudging,
    pruning,
    syncing,
    watching,
    writing,
)
from agent.cycle.failures import describe
from agent.store.database import StoreUnavailable

INTERRUPTED = "It was interrupted."

log = structlog.get_logger()


def run_cycle(
    agent: Agent, shop_id: str, fits: Executor, report: Callable[[str], None] = lambda step: None
) -> str | None:
    """Gives what went wrong, if anything did. It is stored, never raised: no shop may hold up another."""
    started, error = time.perf_counter(), None
    try:
        _steps(agent, shop_id, fits, report)
    except CancelledError:
        return INTERRUPTED
    except Exception as failure:
        error = describe(agent, shop_id, "cycle", failure)
    seconds = time.perf_counter() - started
    try:
        with agent.changing(shop_id) as (db, shop):
            shop.save(db, cycled_at=shop.now, cycle_seconds=seconds, cycle_error=error)
    except CancelledError:
        return INTERRUPTED
    except StoreUnavailable as failure:
        return error or describe(agent, shop_id, "cycle", failure)
    log.info("cycle done", shop=shop_id, seconds=round(seconds, 2), failed=error is not None)
    return error


def _steps(agent: Agent, shop_id: str, fits: Executor, report: Callable[[str], None]) -> None:
    def step(name: str) -> None:
        agent.checkpoint()
        report(name)

    step("ending nudges")
    clocks.check(agent, shop_id)
    writing.write_due(agent, shop_id)

    step("reading files")
    inbox.take_files(agent, shop_id)
    with agent.changing(shop_id) as (db, shop):
        shop.save(db, cycled_revision=shop.state.revision)

    step("syncing")
    syncing.sync(agent, shop_id)

    step("closing the day")
    if day := closing.close_day(agent, shop_id):
        step("scoring and fitting")
        fitting.score_and_update(agent, day, fits)
        step("pruning")
        pruning.prune(agent, shop_id)
    step("watching")
    watching.watch(agent, shop_id)

    step("deciding")
    deciding.decide(agent, shop_id)

    # Approvals by a person or by the closed loop go out here: guard, record, write, read back.
    step("writing")
    writing.write_due(agent, shop_id)

    # Only now, so that no approval can depend on a draw.
    step("nudging")
    nudging.draw(agent, shop_id)
    writing.write_due(agent, shop_id)
