import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from pydantic import SecretStr
from typer.testing import CliRunner

from agent.cli import app, session
from agent.config import DaemonSettings
from agent.context import Agent
from agent.cycle import writing
from agent.cycle.run import run_cycle
from agent.daemon import Daemon
from agent.lease import Lease, LeaseLost
from agent.services import suggestions
from tests.agent.world import ANA, SHOP, Inline
from tests.servers import until

HOLD = """
import sys
from pathlib import Path
from agent.config import Config
from agent.context import Agent
from agent.lease import Lease
print(Lease(Agent(Config(data_dir=Path(sys.argv[1]), store_url=sys.argv[2])), "run").acquire(), flush=True)
sys.stdin.read()
"""


def another(world, lease_seconds=30, folder=None):
    """A second process's agent; with a folder of its own, a second machine's."""
    settings = DaemonSettings.model_construct(tick_seconds=0.02, retrain=False, lease_seconds=lease_seconds)
    url = SecretStr(world.config.database_url)
    changes = {"daemon": settings, "store_url": url, "data_dir": folder or world.config.data_dir}
    return Agent(world.config.model_copy(update=changes), world.clock, lambda *_: world.market)


def take_over(world):
    """As a standby does that has seen no beat for its whole term."""
    standby = Lease(another(world, lease_seconds=0.05), "run")
    until(standby.acquire)
    return standby


def test_of_several_at_once_one_gets_the_lease(empty):
    leases = [Lease(another(empty), "run") for _ in range(6)]
    with ThreadPoolExecutor(6) as threads:
        assert sum(threads.map(Lease.acquire, leases)) == 1
    winner = next(lease for lease in leases if lease.held)
    winner.release()
    assert sum(lease.acquire() for lease in leases if lease is not winner) == 1
    for lease in leases:
        lease.release()
    assert not list(empty.config.data_dir.glob(".lease*"))


def test_a_holder_that_beats_keeps_it_whatever_the_clock_says(empty, tmp_path):
    standby = Lease(another(empty, lease_seconds=1, folder=tmp_path / "elsewhere"), "run")
    with Lease(another(empty, lease_seconds=600), "run") as holder:
        assert holder.acquire() and not standby.acquire() and not standby.rival_is_alive
        for _ in range(3):
            time.sleep(0.4)
            empty.clock.skip(days=100)
            holder.renew()
            assert not standby.acquire() and standby.rival_is_alive
        assert "pricepilot run" in standby.rival


def test_a_killed_holder_is_replaced_at_once(empty):
    command = [sys.executable, "-c", HOLD, empty.config.data_dir, empty.config.database_url]
    with Lease(another(empty), "run") as lease:
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
            assert holder.stdout.readline() == "True\n"
            assert not lease.acquire() and lease.rival_is_alive
            holder.kill()
        assert lease.acquire()


def test_a_frozen_holder_changes_nothing_when_it_wakes(api_shop):
    best = api_shop.approve_best()
    with Lease(another(api_shop, lease_seconds=600), "run") as frozen:
        assert frozen.acquire()
        with take_over(api_shop) as standby:
            with pytest.raises(LeaseLost):
                writing.write_due(frozen.agent, SHOP)
            assert run_cycle(frozen.agent, SHOP, Inline()) == "It was interrupted."
            assert not frozen.held and api_shop.market.sent == []
            writing.write_due(standby.agent, SHOP)
    assert api_shop.market.sent == [{best.sku: best.price}]


def test_a_holder_stops_between_batches_and_its_successor_sends_only_the_rest(api_shop, monkeypatch):
    monkeypatch.setattr(writing, "SKUS_AT_ONCE", 1)
    wanted = {row.sku: row.price for row in api_shop.queue()}
    suggestions.approve(api_shop.agent, [row.id for row in api_shop.queue()], ANA)
    successors = []

    def freeze_after(prices):
        successors.append(take_over(api_shop))
        return api_shop.market.apply(prices)

    api_shop.market.faults = [freeze_after]
    with Lease(another(api_shop, lease_seconds=600), "run") as first, pytest.raises(LeaseLost):
        assert first.acquire()
        writing.write_due(first.agent, SHOP)
    assert len(api_shop.market.sent) == 1 < len(wanted)
    with successors[0] as second:
        writing.write_due(second.agent, SHOP)
    assert sorted(item for sent in api_shop.market.sent for item in sent.items()) == sorted(wanted.items())
    assert len(api_shop.audited("price live")) == len(wanted)


def test_a_second_daemon_stands_by_takes_approvals_and_then_takes_over(api_shop):
    first, second = (Daemon(another(api_shop), Inline()) for _ in range(2))
    try:
        first.start()
        until(lambda: first.lease.held)
        second.start()
        until(lambda: second.lease.rival)
        one, two = api_shop.queue()[:2]
        suggestions.approve(second.agent, [one.id], ANA)
        until(lambda: api_shop.fate(one).write_state == "live")
        assert not second.lease.held
        first.stop()
        suggestions.approve(second.agent, [two.id], ANA)
        until(lambda: api_shop.fate(two).write_state == "live")
    finally:
        first.stop()
        second.stop()
    assert api_shop.market.sent == [{one.sku: one.price}, {two.sku: two.price}]


@pytest.mark.parametrize("command", ["run --once", "rollback"])
def test_a_command_beside_a_daemon_leaves_the_work_to_it(api_shop, monkeypatch, command):
    base, best = api_shop.market.prices(), api_shop.approve_best()
    daemon, terminal = Daemon(another(api_shop), Inline()), another(api_shop)
    terminal._connect = lambda *_: pytest.fail("the command went to the marketplace itself")
    started = time.monotonic()
    terminal.clock = daemon.agent.clock = lambda: (
        api_shop.clock() + timedelta(seconds=time.monotonic() - started)
    )
    monkeypatch.setattr(session, "open_agent", lambda _: terminal)
    daemon.start()
    try:
        until(lambda: api_shop.fate(best).write_state == "live")
        cycled_at = api_shop.state.cycled_at
        result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        if command == "rollback":
            assert api_shop.market.prices() == base and "read back: 1" in result.output
        else:
            assert api_shop.state.cycled_at > cycled_at and "Waiting for `pricepilot run`" in result.output
    finally:
        daemon.stop()
