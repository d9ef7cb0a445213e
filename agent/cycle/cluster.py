"""Fits on a Dask cluster. It gets panels and posteriors, never a secret, the store or a marketplace."""

# mypy: allow-untyped-calls

import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar
from uuid import uuid4

import dask.config
from distributed import Client, KilledWorker, Security
from distributed.protocol.pickle import dumps, loads

from agent.config import DaskSettings
from agent.cycle.parcels import parcel
from models.errors import FitFailed

CONNECT_SECONDS = 10
POLL_SECONDS = 1.0
MOST_AT_ONCE = 64  # above the daemon's own threads, which set the real limit

Result = TypeVar("Result")


class Cluster(Executor):
    """Dask runs a dead worker's task again on another. A dead scheduler fails its fits, until it is back."""

    def __init__(self, settings: DaskSettings, timeout_seconds: float) -> None:
        # The panel has to travel with its task, for that to start again when a worker dies.
        dask.config.set({"distributed.admin.large-graph-warning-threshold": "2GB"})
        self._settings, self._timeout = settings, timeout_seconds
        self._threads = ThreadPoolExecutor(MOST_AT_ONCE, "fit")
        self._client: Client | None = None
        self._closed, self._connecting = False, threading.Lock()

    def submit(self, fn: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        return self._threads.submit(self._run, parcel(fn, *args, **kwargs))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._closed = True
        self._threads.shutdown(wait, cancel_futures=True)
        with self._connecting:
            self._disconnect()

    def _run(self, call: Callable[[], Any]) -> Any:
        client, deadline = self._connected(), time.monotonic() + self._timeout
        task = None
        try:
            # As bytes behind a lambda, or the scheduler would import pricepilot and unpack the panel.
            work = dumps(call)
            task = client.submit(lambda data: loads(data)(), work, key=f"fit-{uuid4().hex}")
            while not task.done():
                if self._closed or client.status != "running":
                    raise CancelledError
                if time.monotonic() > deadline:
                    raise FitFailed(f"no Dask worker finished it in {self._timeout / 60:g} minutes")
                with suppress(TimeoutError):
                    task.exception(POLL_SECONDS)
            return task.result()
        except KilledWorker:
            raise FitFailed("each Dask worker that took it died; is memory short?") from None
        except (CancelledError, OSError):
            if self._closed:
                raise CancelledError from None
            if task is not None and task.status == "error":
                raise  # the fit's own
            raise FitFailed(f"the Dask scheduler at {self._settings.address} went away") from None
        finally:
            if task is not None:
                task.release()

    def _connected(self) -> Client:
        with self._connecting:
            if self._closed:
                raise CancelledError
            if self._client is None or self._client.status != "running":
                self._disconnect()
                given = self._settings
                try:
                    self._client = Client(
                        given.address,
                        security=_security(given),
                        timeout=CONNECT_SECONDS,
                        set_as_default=False,
                    )
                except OSError as error:
                    cause = error.__cause__ or error
                    raise FitFailed(
                        f"the Dask scheduler at {given.address} can't be reached: {cause}"
                    ) from None
            return self._client

    def _disconnect(self) -> None:
        if self._client is not None:
            with suppress(OSError):
                self._client.close(CONNECT_SECONDS)
        self._client = None


def _security(settings: DaskSettings) -> Security | None:
    if settings.tls_ca_file is None:
        return None
    return Security(
        require_encryption=True,
        tls_ca_file=str(settings.tls_ca_file),
        tls_client_cert=str(settings.tls_cert),
        tls_client_key=settings.tls_key and str(settings.tls_key),
    )
