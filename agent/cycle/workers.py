"""Local worker processes for fits, behind the `concurrent.futures` interface that Dask also offers."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from queue import LifoQueue
from typing import Any, TypeVar

from agent.config import DaemonSettings
from agent.cycle.parcels import parcel
from agent.tuning import tune_process
from connectors.errors import InputError
from models.errors import FitFailed

FITS_PER_PROCESS = 200  # compiled programs pile up in a process, so each is replaced in time

Result = TypeVar("Result")


def fit_executor(settings: DaemonSettings) -> Executor:
    if settings.dask is None:
        return Workers(settings.fit_workers, settings.fit_minutes * 60)
    try:
        from agent.cycle.cluster import Cluster
    except ImportError as error:
        raise InputError(f"daemon.dask needs the `dask` extra of pricepilot: {error}") from None
    return Cluster(settings.dask, settings.fit_minutes * 60)


class Workers(Executor):
    """A process that dies or hangs fails its own task and no other. Shutting down ends running tasks."""

    def __init__(self, count: int, timeout_seconds: float, tasks_per_process: int = FITS_PER_PROCESS) -> None:
        self._workers = [_Worker(timeout_seconds, tasks_per_process) for _ in range(count)]
        self._idle: LifoQueue[_Worker] = LifoQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self._threads = ThreadPoolExecutor(count, "fit")

    def submit(self, fn: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        def on_idle_worker() -> Result:
            worker = self._idle.get()
            try:
                return worker.run(parcel(fn, *args, **kwargs))
            finally:
                self._idle.put(worker)

        return self._threads.submit(on_idle_worker)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.close()
        self._threads.shutdown(wait)


class _Worker:
    def __init__(self, timeout_seconds: float, tasks_per_process: int) -> None:
        self._timeout, self._lifetime = timeout_seconds, tasks_per_process
        self._pool: ProcessPoolExecutor | None = None
        self._pid = self._tasks = 0
        self._closed, self._lock = False, threading.RLock()

    def run(self, call: Callable[[], Result]) -> Result:
        try:
            with self._lock:
                future = self._process().submit(call)
            return future.result(self._timeout)
        except (TimeoutError, BrokenProcessPool) as error:
            self._end_process()
            late = f"it took more than {self._timeout / 60:g} minutes"
            raise FitFailed(
                late if isinstance(error, TimeoutError) else "its process died; is memory short?"
            ) from None

    def close(self) -> None:
        self._closed = True
        self._end_process()

    def _process(self) -> ProcessPoolExecutor:
        if self._closed:
            raise CancelledError
        if self._tasks >= self._lifetime:
            self._end_process()
        if self._pool is None:
            # JAX is threaded, so a fork can deadlock.
            self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _prepare)
            self._pid = self._pool.submit(os.getpid).result()
        self._tasks += 1
        return self._pool

    def _end_process(self) -> None:
        with self._lock:
            if self._pool is not None:
                for child in multiprocessing.active_children():
                    if child.pid == self._pid:
                        child.kill()
                self._pool.shutdown()
            self._pool, self._tasks = None, 0


def _prepare() -> None:
    """Ctrl-C is the daemon's to handle, and a killed daemon must leave no worker behind."""

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    tune_process()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()
