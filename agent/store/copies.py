"""Backup files: every row of a store, from either database, in one SQLite file that either can load."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import (
    JSON,
    URL,
    Column,
    Connection,
    Integer,
    LargeBinary,
    MetaData,
    NullPool,
    Table,
    Text,
    create_engine,
    func,
    insert,
    inspect,
    select,
    text,
)
from sqlalchemy.exc import DatabaseError, NoResultFound

from agent.store.database import BACKUP_LABEL, Record, known_revisions, revision_of, upgrade
from agent.store.tables import metadata
from agent.store.types import Instant
from connectors.errors import InputError

FORMAT = 1
NOT_DATA = ("alembic_version", "lease")
ROWS_AT_ONCE, BLOBS_AT_ONCE = 5000, 16

label = Table(
    BACKUP_LABEL,
    MetaData(),
    Column("format", Integer),
    Column("revision", Text),
    Column("made_at", Instant),
    Column("rows", JSON),  # by table
)


def dated(folder: Path, name: str) -> Path:
    return folder / f"{name}-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}.backup"


def save(db: Connection, path: Path) -> None:
    """`db` is one snapshot of the store, at any revision. The file appears whole or not at all."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".backup-") as folder:
        draft = Path(folder) / "draft"
        draft.touch(0o600)
        try:
            with _connected(draft, "rw") as file:
                rows = {}
                for table in _data_tables(db):
                    bare = Table(table.name, MetaData(), *(Column(c.name, c.type) for c in table.c))
                    bare.create(file)
                    rows[table.name] = _copy(table, db, file)
                label.create(file)
                about = {"format": FORMAT, "revision": revision_of(db), "made_at": datetime.now(UTC)}
                file.execute(insert(label), {**about, "rows": rows})
        except DatabaseError as error:
            raise OSError(f"can't back up to {path}: {error.orig}") from None
        draft.replace(path)


@contextmanager
def opened(path: Path) -> Iterator[tuple[Connection, Record]]:
    """A backup that is whole and that this release can read, with its label."""
    path.open("rb").close()  # for the system's own words on a missing file
    with _connected(path, "ro") as file:
        try:
            about = file.execute(select(label)).one()
            whole = file.scalar(text("PRAGMA quick_check(1)")) == "ok"
            whole &= about.rows.keys() <= set(inspect(file).get_table_names())
        except (DatabaseError, NoResultFound):
            whole = False
        if not whole:
            raise InputError(f"{path} is not a pricepilot backup, or is damaged")
        if about.format != FORMAT or about.revision not in known_revisions():
            raise InputError(f"{path} is from a newer release: upgrade pricepilot")
        yield file, about


def load(db: Connection, file: Connection, about: Record) -> None:
    """Replace everything in the store, within `db`'s transaction, and bring it up to date."""
    metadata.drop_all(db)
    db.execute(text("DROP TABLE alembic_version"))
    others = inspect(db).get_table_names()  # not pricepilot's
    upgrade(db, about.revision)
    for table in _data_tables(db, others):
        if _copy(table, file, db) != about.rows[table.name]:
            raise InputError(f"the backup is damaged: rows of {table.name} are missing")
        if db.dialect.name == "postgresql" and (serial := table.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(table.name, serial.name)
            db.execute(select(func.setval(sequence, func.max(serial))))
    upgrade(db, "head")


def _data_tables(db: Connection, but: Sequence[str] = ()) -> list[Table]:
    """As they are stored, parents first, with types that both databases know."""
    stored = MetaData()
    stored.reflect(db, only=lambda name, _: name not in (*NOT_DATA, *but))
    for table in stored.tables.values():
        for column in table.c:
            generic = column.type.as_generic()
            column.type = JSON(none_as_null=True) if isinstance(generic, JSON) else generic
    return stored.sorted_tables


def _copy(table: Table, source: Connection, target: Connection) -> int:
    has_blobs = any(isinstance(column.type, LargeBinary) for column in table.c)
    query = select(table).execution_options(yield_per=BLOBS_AT_ONCE if has_blobs else ROWS_AT_ONCE)
    copied = 0
    for rows in source.execute(query).mappings().partitions():
        target.execute(insert(table), [dict(row) for row in rows])
        copied += len(rows)
    return copied


@contextmanager
def _connected(path: Path, mode: str) -> Iterator[Connection]:
    url = URL.create("sqlite", database=path.absolute().as_uri(), query={"uri": "true", "mode": mode})
    with create_engine(url, poolclass=NullPool, hide_parameters=True).begin() as file:
        yield file
