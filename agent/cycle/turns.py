"""A command's turn at the daemon's work: done here under the lease, or asked of the daemon that holds it."""

import time
from collections.abc import Collection
from datetime import timedelta

from agent.context import Agent
from agent.cycle import writing
from agent.lease import Lease

PATIENCE = 3  # terms of the lease; one is enough to take over from a dead holder


def write_now(agent: Agent, shop_id: str, command: str) -> str | None:
    """Gives the marketplace's failure, if any. What a busy holder has not yet sent stays queued."""
    deadline = time.monotonic() + PATIENCE * agent.config.daemon.lease_seconds

    def is_done() -> bool:
        return shop_id not in writing.shops_with_work(agent) or time.monotonic() > deadline

    with Lease(agent, command) as lease:
        if lease.wait(is_done):
            return writing.write_due(lease.agent, shop_id)
    error: str | None = agent.shop(shop_id).state.write_error
    return error


class CycleRequest:
    """Asks the holder of the lease for a cycle of each shop that begins after now."""

    def __init__(self, agent: Agent, shop_ids: Collection[str]) -> None:
        self._agent, self._open, self._made_at = agent, set(shop_ids), agent.clock()

    def is_met(self) -> bool:
        too_early = []
        for state in (shop.state for shop in self._agent.shops() if shop.id in self._open):
            if state.cycled_at and state.cycled_at - timedelta(seconds=state.cycle_seconds) >= self._made_at:
                self._open.remove(state.id)
            elif state.cycled_at:
                too_early.append(state.id)
        for shop_id in too_early:
            with self._agent.changing(shop_id) as (db, shop):
                shop.save(db, cycled_at=None)
        return not self._open
