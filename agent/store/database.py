"""Connections, transactions and migration on start."""

import json
import sqlite3
from collections import namedtuple
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from pydantic_core import to_json
from sqlalchemy import (
    URL,
    ColumnElement,
    Connection,
    Executable,
    Row,
    Select,
    Table,
    any_,
    bindparam,
    create_engine,
    event,
    func,
    inspect,
    literal,
    select,
    text,
    update,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DatabaseError, DBAPIError, OperationalError, SQLAlchemyError

from connectors.errors import InputError

MIGRATIONS = Path(__file__).parent / "migrations"
MIGRATION_LOCK = 8750
BACKUP_LABEL = "pricepilot_backup"  # the table that marks a backup file
BUSY_SECONDS = 60
# A server that vanishes without closing its connections would otherwise hang every thread for hours.
SERVER_TIMEOUTS = {"connect_timeout": 10, "keepalives_idle": 30, "tcp_user_timeout": 60_000}

Record = Row[*tuple[Any, ...]]
Query = Select[*tuple[Any, ...]]


class StoreUnavailable(SQLAlchemyError, OSError):
    """The database is down, full or damaged. The transaction in hand is undone whole."""


class Store:
    """One database. Opening it brings its schema up to date, after saving a copy in `backups`."""

    def __init__(self, url: str, backups: Path) -> None:
        self._is_sqlite = url.startswith("sqlite")
        server: dict[str, Any] = {"pool_pre_ping": True, "connect_args": SERVER_TIMEOUTS}
        try:
            options = {} if self._is_sqlite else server
            self.engine = create_engine(url, max_overflow=40, hide_parameters=True, **options)
        except ImportError as error:
            raise InputError(f"store_url needs the `postgres` extra of pricepilot: {error}") from None
        except (ArgumentError, ValueError) as error:
            raise InputError(f"store_url can't be used: {error}") from None
        if self._is_sqlite:
            event.listen(self.engine, "connect", _configure_sqlite)
        event.listen(self.engine, "begin", _begin_sqlite if self._is_sqlite else _begin_postgresql)
        try:
            self._migrate(backups)
        except DatabaseError as error:
            raise InputError(f"can't open the store at {self._place}: {error.orig}") from None

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Sees the store as it stood at one moment."""
        with self._connected() as db:
            yield db if self._is_sqlite else db.execution_options(isolation_level="REPEATABLE READ")

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction: all of it is committed, or none."""
        with self._connected() as db, db.execution_options(writes=True).begin():
            yield db

    def close(self) -> None:
        self.engine.dispose()

    def revision(self) -> str | None:
        with self.read() as db:
            return revision_of(db)

    @property
    def _place(self) -> URL:
        return self.engine.url.set(query={})  # a password can be given there too

    @contextmanager
    def _connected(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as db:
                yield db
        except DBAPIError as error:
            if type(error) not in (OperationalError, DatabaseError) and not error.connection_invalidated:
                raise
            cause = str(error.orig).partition("\n")[0]
            raise StoreUnavailable(f"can't use the store at {self._place}: {cause}") from None

    def _migrate(self, backups: Path) -> None:
        newest = known_revisions()[-1]
        if self.revision() == newest:
            return
        from agent.store import copies

        with self.write() as db:
            if not self._is_sqlite:
                db.execute(select(func.pg_advisory_xact_lock(MIGRATION_LOCK)))
            if inspect(db).has_table(BACKUP_LABEL):
                raise InputError(f"{self._place} is a backup: move it away, and use `pricepilot restore`")
            current = revision_of(db)  # another process may just have done the work
            if current not in (None, *known_revisions()):
                raise InputError(f"the store at {self._place} is from a newer release: upgrade pricepilot")
            if current not in (None, newest):
                with self.read() as snapshot:
                    copies.save(snapshot, copies.dated(backups, f"before-{newest}"))
            upgrade(db, newest)


def known_revisions() -> list[str]:
    """From file names, which spares every command the import of Alembic."""
    return sorted(path.name[:4] for path in MIGRATIONS.glob("versions/[0-9]*.py"))


def revision_of(db: Connection) -> str | None:
    if not inspect(db).has_table("alembic_version"):
        return None
    return db.execute(text("SELECT version_num FROM alembic_version")).scalar()


def upgrade(db: Connection, revision: str) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, revision)


def upsert(db: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert rows, or overwrite the given columns where the primary key exists. Rows share their keys."""
    if rows:
        insert, key = _insert(db, table), table.primary_key.columns.keys()
        changes = {name: insert.excluded[name] for name in rows[0] if name not in key}
        db.execute(insert.on_conflict_do_update(index_elements=key, set_=changes), rows)


def insert_new(db: Connection, table: Table, row: Mapping[str, Any]) -> bool:
    """Insert a row unless its primary key is taken, and say whether it went in."""
    statement = _insert(db, table).values(row).on_conflict_do_nothing().returning(*table.primary_key)
    return db.execute(statement).first() is not None


def update_each(db: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Set each row's columns where its primary key matches. Rows share their keys."""
    if rows:
        key = table.primary_key.columns.keys()
        statement = update(table).where(*(table.c[name] == bindparam(f"key_{name}") for name in key))
        db.execute(statement, [{f"key_{k}" if k in key else k: v for k, v in row.items()} for row in rows])


def among(db: Connection, column: ColumnElement[Any], values: Iterable[str | int]) -> ColumnElement[bool]:
    """`IN` with one parameter however long the list, since both databases cap their number."""
    if db.dialect.name == "sqlite":
        return column.in_(select(func.json_each(json.dumps(list(values))).table_valued("value").c.value))
    return column == any_(literal(list(values), postgresql.ARRAY(column.type)))


def records(db: Connection, query: Executable) -> list[Any]:
    """Rows as named tuples, whose fields read ten times faster."""
    result = db.execute(query)
    return list(map(_record_type(tuple(result.keys()))._make, result))


def mapping(db: Connection, query: Executable) -> dict[Any, Any]:
    """The first of two columns to the second."""
    return {row[0]: row[1] for row in db.execute(query)}


def jsonable(value: object) -> Any:
    """For a JSON column. NaN and infinity become null, since PostgreSQL takes neither."""
    return json.loads(to_json(value, inf_nan_mode="null"))


@cache
def _record_type(names: tuple[str, ...]) -> Any:
    return namedtuple("Record", names)


def _insert(db: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    return sqlite.insert(table) if db.dialect.name == "sqlite" else postgresql.insert(table)


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None
    waiting = f"busy_timeout={BUSY_SECONDS * 1000}"
    for pragma in (waiting, "journal_mode=WAL", "foreign_keys=ON", "temp_store=MEMORY"):
        connection.execute(f"PRAGMA {pragma}")


def _begin_sqlite(db: Connection) -> None:
    # A read transaction that turns into a write fails at once instead of waiting for the lock.
    db.exec_driver_sql("BEGIN IMMEDIATE" if db.get_execution_options().get("writes") else "BEGIN")


def _begin_postgresql(db: Connection) -> None:
    # A frozen process must not keep its locks, or no standby could take over from it.
    if db.get_execution_options().get("writes"):
        db.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '2min'")
