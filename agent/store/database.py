"""Connections, transactions and migration on start."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic_core import to_json
from sqlalchemy import (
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
from sqlalchemy.exc import ArgumentError, DatabaseError

from connectors.errors import InputError

MIGRATIONS = Path(__file__).parent / "migrations"
BUSY_SECONDS = 60

Record = Row[*tuple[Any, ...]]
Query = Select[*tuple[Any, ...]]


class Store:
    """One database. Opening it brings its schema up to date."""

    def __init__(self, url: str) -> None:
        try:
            self.engine = create_engine(url, pool_pre_ping=not url.startswith("sqlite"), max_overflow=40)
        except (ArgumentError, ImportError) as error:
            raise InputError(f"store_url can't be used: {error}") from None
        if self.engine.dialect.name == "sqlite":
            event.listen(self.engine, "connect", _configure_sqlite)
            event.listen(self.engine, "begin", _begin_sqlite)
        try:
            self._migrate()
        except DatabaseError as error:
            raise InputError(f"can't open the store at {self.engine.url}: {error.orig}") from None

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self.engine.connect() as db:
            yield db

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction: all of it is committed, or none."""
        with self.engine.connect().execution_options(writes=True) as db, db.begin():
            yield db

    def close(self) -> None:
        self.engine.dispose()

    def revision(self) -> str | None:
        with self.read() as db:
            if not inspect(db).has_table("alembic_version"):
                return None
            return db.execute(text("SELECT version_num FROM alembic_version")).scalar()

    def _migrate(self) -> None:
        # File names give the revisions, which spares every command the import of Alembic.
        known = sorted(path.name[:4] for path in MIGRATIONS.glob("versions/[0-9]*.py"))
        current = self.revision()
        if current == known[-1]:
            return
        if current is not None and current not in known:
            raise InputError(f"the store at {self.engine.url} is from a newer release: upgrade pricepilot")

        from alembic import command
        from alembic.config import Config

        with self.write() as db:
            config = Config(attributes={"connection": db})
            config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
            command.upgrade(config, "head")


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


def mapping(db: Connection, query: Executable) -> dict[Any, Any]:
    """The first of two columns to the second."""
    return {row[0]: row[1] for row in db.execute(query)}


def jsonable(value: object) -> Any:
    """For a JSON column. NaN and infinity become null, since PostgreSQL takes neither."""
    return json.loads(to_json(value, inf_nan_mode="null"))


def _insert(db: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    return sqlite.insert(table) if db.dialect.name == "sqlite" else postgresql.insert(table)


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None
    for pragma in (f"busy_timeout={BUSY_SECONDS * 1000}", "journal_mode=WAL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")


def _begin_sqlite(db: Connection) -> None:
    # A read transaction that turns into a write fails at once instead of waiting for the lock.
    db.exec_driver_sql("BEGIN IMMEDIATE" if db.get_execution_options().get("writes") else "BEGIN")
