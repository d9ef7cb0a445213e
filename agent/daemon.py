"""The daemon: a scheduler that starts each shop's cycle and writes when they are due, and a web server."""

import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import structlog
import uvicorn
from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler

from agent.context import Agent
from agent.cycle import inbox, retraining, writing
from agent.cycle.run import run_cycle
from agent.lease import Lease
from agent.shop import Shop
from agent.store.database import StoreUnavailable
from agent.web.app import create_app
from connectors.errors import InputError

RETRY = timedelta(minutes=5)
SILENT_TICKS = 12
NEVER = datetime.min.replace(tzinfo=UTC)

log = structlog.get_logger()


class Daemon:
    """What is due is judged by the agent's clock and the store, so downtime and clock jumps lose nothing."""

    def __init__(self, agent: Agent, fits: Executor) -> None:
        self.agent, self._fits, self._settings = agent, fits, agent.config.daemon
        self.lease = Lease(agent, "run")
        # Writes have threads of their own, so that the end of a nudge never queues behind fits.
        threads = {"default": 1, "cycle": self._settings.shop_threads, "write": self._settings.shop_threads}
        self._scheduler = BackgroundScheduler(
            timezone=UTC,
            executors={name: ThreadPoolExecutor(count) for name, count in (threads | {"retrain": 1}).items()},
            job_defaults={"misfire_grace_time": None, "coalesce": True},
        )
        self._running: set[tuple[str, str]] = set()
        self._launching = threading.Lock()
        self._ticked = time.monotonic()
        self._lulls = retraining.Lulls(self._ticked)

    def start(self) -> None:
        self._scheduler.add_job(
            self._tick, "interval", seconds=self._settings.tick_seconds, next_run_time=datetime.now(UTC)
        )
        self._scheduler.start()

    def stop(self) -> None:
        """Fits are dropped, writes under way are finished, and cycles end at their next step."""
        self.agent.stopping.set()
        self._fits.shutdown(cancel_futures=True)
        # Shutting down holds a lock that adding a job needs, so let a launch under way finish first.
        with self._launching:
            started = self._scheduler.running
        if started:
            self._scheduler.shutdown()
        self.lease.release()

    def is_alive(self) -> bool:
        return time.monotonic() - self._ticked < max(SILENT_TICKS * self._settings.tick_seconds, 60)

    def is_busy(self) -> bool:
        """Retraining does not count: no price waits for it."""
        return bool(self._running - {("retrain", "")})

    def is_idle(self) -> bool:
        if self.is_busy() or writing.shops_with_work(self.agent):
            return False
        return not self._due_cycles() and not self.is_busy()

    def _tick(self) -> None:
        try:
            if self._has_lease():
                self._launch_due(self.lease.agent)
        except StoreUnavailable as error:
            log.error("waiting for the store", error=str(error))
        self._ticked = time.monotonic()

    def _has_lease(self) -> bool:
        if self.lease.held or self._running:  # work from a lost term has to end before a new one begins
            return self.lease.held
        rival = self.lease.rival
        if self.lease.acquire():
            log.info("lease taken")
        elif self.lease.rival != rival:
            log.info("standing by", holder=self.lease.rival)
        return self.lease.held

    def _launch_due(self, agent: Agent) -> None:
        for shop_id in writing.shops_with_work(agent):
            self._launch("write", shop_id, lambda shop_id: writing.write_due(agent, shop_id))
        inbox.discover_shops(agent)
        for shop_id in self._due_cycles():
            self._launch("cycle", shop_id, lambda shop_id: run_cycle(agent, shop_id, self._fits))
        cycling = any(kind == "cycle" for kind, _ in self._running.copy())
        if self._settings.retrain and self._lulls.allow(time.monotonic(), cycling):
            self._launch("retrain", "", lambda _: retraining.retrain_next(agent, self._fits))

    def _due_cycles(self) -> list[str]:
        """The longest waiting first."""
        running = self._running.copy()  # before the read, or a cycle that ends meanwhile would seem due
        resting = [shop for shop in self.agent.shops() if ("cycle", shop.id) not in running]
        news = inbox.with_news(self.agent, resting)
        due = [shop for shop in resting if self._is_due(shop, shop.id in news)]
        return [shop.id for shop in sorted(due, key=lambda shop: shop.state.cycled_at or NEVER)]

    def _is_due(self, shop: Shop, has_news: bool) -> bool:
        state, interval = shop.state, timedelta(minutes=self._settings.cycle_minutes)
        if state.cycled_at is None:
            return True
        age = shop.now - state.cycled_at
        if not timedelta(0) <= age < (min(interval, RETRY) if state.cycle_error else interval):
            return True
        try:
            new_day = state.cycled_at < shop.midnight(shop.today)
        except InputError:
            return False  # its next timed cycle reports the cause
        changed = has_news or state.cycled_revision != state.revision
        return new_day or (changed and not state.cycle_error)

    def _launch(self, kind: str, shop_id: str, work: Callable[[str], object]) -> None:
        def job() -> None:
            try:
                if not self.agent.stopping.is_set():
                    work(shop_id)
            except CancelledError:
                pass
            except StoreUnavailable as error:
                log.error(f"{kind} failed", shop=shop_id, error=str(error))
            finally:
                self._running.discard((kind, shop_id))

        with self._launching:
            if (kind, shop_id) not in self._running and not self.agent.stopping.is_set():
                self._running.add((kind, shop_id))
                self._scheduler.add_job(job, executor=kind, name=f"{kind} {shop_id}")


@contextmanager
def serving(daemon: Daemon) -> Iterator[str]:
    """Run the web server and give its address. The daemon, once started, stops with it."""
    settings = daemon.agent.config.server
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise InputError(f"can't listen on {settings.host}:{settings.port}: {error.strerror}") from None
    # asyncio sets this only on sockets that it made. Without it, each short answer waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    host = f"[{settings.host}]" if family == socket.AF_INET6 else settings.host
    address = f"http://{host}:{listener.getsockname()[1]}"
    app = create_app(daemon.agent, daemon.is_alive)
    server = uvicorn.Server(
        uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=5)
    )
    thread = threading.Thread(target=server.run, args=([listener],), name="web")
    thread.start()
    log.info("listening", address=address, inbox=str(daemon.agent.config.inbox))
    try:
        yield address
    finally:
        server.should_exit = True
        daemon.stop()
        thread.join()
        log.info("stopped")


def stop_on_signals(agent: Agent) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: agent.stopping.set())
