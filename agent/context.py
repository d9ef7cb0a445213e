"""What every service is handed: settings, store, clock and the way to each shop."""

import os
import secrets
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, select

from agent.config import Config
from agent.shop import Shop
from agent.store import Store, tables
from connectors.errors import InputError

if TYPE_CHECKING:
    from agent.lease import Lease
    from connectors.base import Connector

Clock = Callable[[], datetime]
Connect = Callable[["Agent", Shop], "Connector | None"]


def _stored_connector(agent: "Agent", shop: Shop) -> "Connector | None":
    with agent.store.read() as db:
        if not db.scalar(select(tables.credentials.c.shop).filter_by(shop=shop.id)):
            return None
    from agent.credentials import connector_for

    return connector_for(agent, shop)


class Agent:
    """One installation. Safe to share between threads."""

    def __init__(
        self, config: Config, clock: Clock = lambda: datetime.now(UTC), connect: Connect = _stored_connector
    ) -> None:
        config.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.config, self.clock = config, clock
        self.store = Store(config.database_url, config.backups)
        self.stopping = threading.Event()
        self.lease: Lease | None = None  # set on the copy through which a lease's holder works
        self._connect = connect
        self._connectors: dict[str, Connector] = {}
        self._locks: dict[str, threading.RLock] = defaultdict(threading.RLock)

    def checkpoint(self) -> None:
        """Long work calls this wherever it is safe to stop."""
        if self.stopping.is_set() or (self.lease and not self.lease.held):
            raise CancelledError

    def shop(self, shop_id: str) -> Shop:
        with self.store.read() as db:
            return self.load(db, shop_id)

    def shops(self) -> list[Shop]:
        with self.store.read() as db:
            rows = db.execute(select(tables.shops).order_by(tables.shops.c.id)).all()
        return [Shop(row, self.config, self.clock()) for row in rows]

    @contextmanager
    def reading(self, shop_id: str) -> Iterator[tuple[Connection, Shop]]:
        with self.store.read() as db:
            yield db, self.load(db, shop_id)

    @contextmanager
    def changing(self, shop_id: str) -> Iterator[tuple[Connection, Shop]]:
        """A transaction that has the shop to itself, on either database. Call no connector inside it."""
        with self.store.write() as db:
            if self.lease:
                self.lease.check(db)
            yield db, self.load(db, shop_id, lock=True)

    @contextmanager
    def connected(self, shop_id: str) -> Iterator["Connector | None"]:
        """The shop's connector, for one caller at a time; None for a shop that works by file."""
        with self._locks[shop_id]:
            if not (shop := self.shop(shop_id)).by_api:  # another process may have disconnected it
                self._connectors.pop(shop_id, None)
            if shop_id not in self._connectors and (connector := self._connect(self, shop)):
                self._connectors[shop_id] = connector
            yield self._connectors.get(shop_id)

    @cached_property
    def buyer_secret(self) -> bytes:
        """The key of buyers' hashes. It stays out of the store, so a leaked store names nobody."""
        return self.key("buyers.key")

    def key(self, name: str) -> bytes:
        """A secret in the data folder, made on first use. Of two processes that race, both get the same."""
        path = self.config.data_dir / name
        if not path.exists():
            with (
                tempfile.NamedTemporaryFile(dir=path.parent, buffering=0) as draft,
                suppress(FileExistsError),
            ):
                draft.write(secrets.token_bytes(32))
                os.fsync(draft.fileno())
                path.hardlink_to(Path(draft.name))
        return path.read_bytes()

    def load(self, db: Connection, shop_id: str, lock: bool = False) -> Shop:
        query = select(tables.shops).filter_by(id=shop_id)
        if row := db.execute(query.with_for_update(key_share=True) if lock else query).first():
            return Shop(row, self.config, self.clock())
        known = ", ".join(db.scalars(select(tables.shops.c.id).order_by("id").limit(20))) or "none yet"
        raise InputError(f"there is no shop {shop_id!r} (shops: {known})")
