"""The right to run cycles and write prices, which one process holds at a time.

The holder counts beats in a row of the store. Another process takes over once the count has stood still
by its own monotonic clock, so no wall clock is trusted, or at once if it can prove that the holder is dead.
Each of the holder's transactions checks its token, so one that was only frozen can change nothing after.
"""

import copy
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Self

import structlog
from filelock import BaseFileLock, FileLock, Timeout
from sqlalchemy import Connection, delete, select, update

from agent.context import Agent
from agent.store.database import Record, StoreUnavailable, insert_new
from agent.store.tables import lease

NAME = "daemon"
BEATS_PER_TERM = 6
POLL_SECONDS = 0.2

log = structlog.get_logger()


class LeaseLost(CancelledError):
    """Another process has taken over, so the work in hand ends here."""


class Lease:
    """Do the work through `self.agent`."""

    def __init__(self, agent: Agent, command: str) -> None:
        self._owner = agent
        self.rival: str | None = None  # who held it at the last try
        self.rival_is_alive = False  # False also where that is not known yet
        self._store, self._term = agent.store, agent.config.daemon.lease_seconds
        self._holder = f"`pricepilot {command}` on {socket.gethostname()} (process {os.getpid()})"
        self._token = ""
        self._alive: BaseFileLock | None = None
        self._ended = threading.Event()
        self._ended.set()
        self._watched: tuple[Record, float] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    @cached_property
    def agent(self) -> Agent:
        """Its changes to shops fail whenever the lease is not this process's."""
        fenced = copy.copy(self._owner)
        fenced.lease = self
        return fenced

    @property
    def held(self) -> bool:
        return not self._ended.is_set()

    def acquire(self) -> bool:
        """One try. Call it only while no work from an earlier term is still running."""
        if self.held:
            return True
        watched, self._watched = self._watched, None  # time in which the store is down counts for nothing
        with self._store.read() as db:
            row = db.execute(select(lease).filter_by(name=NAME)).first()
        if row is None or row.token == self._token or (alive := self._is_alive(row.token)) is False:
            return self._take(row)
        still = watched if watched and watched[0] == row else None
        self._watched = still or (row, time.monotonic())
        self.rival, self.rival_is_alive = row.holder, bool(alive or (watched and not still))
        return time.monotonic() - self._watched[1] >= self._term and self._take(row)

    def wait(self, needless: Callable[[], bool]) -> bool:
        """Try until the lease is held, or until there is no more point: then False."""
        while not self.acquire():
            if needless():
                return False
            time.sleep(POLL_SECONDS)
        return True

    def release(self) -> None:
        self._ended.set()
        if self._alive is not None:
            # If the row has to stay, so does the file, which tells the next start that it may take over.
            with suppress(StoreUnavailable):
                with self._store.write() as db:
                    db.execute(delete(lease).filter_by(token=self._token))
                self._drop_sign_of_life()

    def check(self, db: Connection) -> None:
        """In a write transaction. Its lock on the row holds off a takeover, but not a beat."""
        mine = select(lease.c.name).filter_by(token=self._token).with_for_update(read=True, key_share=True)
        if not self.held or db.scalar(mine) is None:
            self._lose(self._ended)

    def renew(self) -> None:
        """Nobody can take over for a whole term after this."""
        self._beat(self._token, self._ended)

    def _take(self, row: Record | None) -> bool:
        self._drop_sign_of_life()
        token = self._token = secrets.token_hex(16)
        self._alive = FileLock(self._sign_of_life(token), thread_local=False)
        self._alive.acquire()
        with self._store.write() as db:
            if row is not None:
                db.execute(delete(lease).filter_by(token=row.token, beats=row.beats))
            taken = insert_new(db, lease, {"name": NAME, "token": token, "holder": self._holder, "beats": 0})
        if taken:
            if row is not None:
                self._sign_of_life(row.token).unlink(missing_ok=True)
            self._ended = threading.Event()
            threading.Thread(target=self._keep, args=(token, self._ended), name="lease", daemon=True).start()
        return taken

    def _keep(self, token: str, ended: threading.Event) -> None:
        while not ended.wait(self._term / BEATS_PER_TERM):
            with suppress(StoreUnavailable, LeaseLost):
                self._beat(token, ended)

    def _beat(self, token: str, ended: threading.Event) -> None:
        with self._store.write() as db:
            beaten = db.execute(update(lease).filter_by(token=token).values(beats=lease.c.beats + 1)).rowcount
        if not beaten:
            self._lose(ended)

    def _lose(self, ended: threading.Event) -> None:
        if not ended.is_set():
            log.warning("lease lost: another process has taken over")
        ended.set()
        raise LeaseLost

    def _sign_of_life(self, token: str) -> Path:
        """A file that the holder keeps locked. The system frees it when the process ends, however it ends."""
        return self._owner.config.data_dir / f".lease-{socket.gethostname()}-{token}"

    def _is_alive(self, token: str) -> bool | None:
        """None for a holder on another machine."""
        if not (path := self._sign_of_life(token)).exists():
            return None
        with suppress(Timeout), FileLock(path, blocking=False):
            return False
        return True

    def _drop_sign_of_life(self) -> None:
        if self._alive is not None:
            self._alive.release()
            self._sign_of_life(self._token).unlink(missing_ok=True)
            self._alive = None
