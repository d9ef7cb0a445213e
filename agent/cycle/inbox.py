"""The drop folder. Files are read where they lie, once for each version, and never moved or changed."""

import functools
import time
from pathlib import Path

import structlog
from sqlalchemy import delete, select
from sqlalchemy.exc import SQLAlchemyError

from agent.config import check_shop_id
from agent.context import Agent
from agent.cycle.failures import describe
from agent.services import audit, imports, shops
from agent.shop import Shop
from agent.store.database import among, upsert
from agent.store.tables import dropped_files
from connectors.errors import InputError

DEFAULT_SHOP = "main"
SETTLE_SECONDS = 1.0
UNFINISHED = (".part", ".partial", ".crdownload", ".download", ".tmp")

log = structlog.get_logger()


def discover_shops(agent: Agent) -> None:
    """Register the config file's shops, and one for each folder."""
    agent.config.inbox.mkdir(exist_ok=True)
    entries = [path for path in agent.config.inbox.iterdir() if _is_wanted(path)]
    shops.ensure_shops(agent, *(path.name for path in entries if path.is_dir() and _names_a_shop(path)))
    if any(path.is_file() for path in entries):
        shops.ensure_shops(agent, _owner_of_loose_files(agent))


def has_news(agent: Agent, shop: Shop) -> bool:
    return _stamps(agent, shop) != _read_before(agent, shop)


def take_files(agent: Agent, shop_id: str) -> None:
    shop = agent.shop(shop_id)
    present, before = _stamps(agent, shop), _read_before(agent, shop)
    if gone := before.keys() - present.keys():
        with agent.changing(shop_id) as (db, _):
            db.execute(
                delete(dropped_files).filter_by(shop=shop_id).where(among(db, dropped_files.c.path, gone))
            )
    for name in (name for name, stamp in present.items() if before.get(name) != stamp):
        agent.checkpoint()
        path = agent.config.inbox / name
        if _has_settled(shop, path, present[name]):
            row = {"shop": shop_id, "path": name, "stamp": present[name], "refusal": _take(agent, shop, path)}
            with agent.changing(shop_id) as (db, shop):
                upsert(db, dropped_files, [row])
                if row["refusal"]:
                    audit.record(db, shop, audit.AGENT, "file refused", row["refusal"])


def _take(agent: Agent, shop: Shop, path: Path) -> str | None:
    try:
        summary = imports.import_file(agent, shop.id, path, audit.AGENT, again=False)
    except SQLAlchemyError:
        raise
    except Exception as error:
        message = describe(agent, shop.id, "import", error)
        if "--map" in message:
            message += (
                f" For the drop folder, name columns under [shops.{shop.id}.columns] in the config file."
            )
        return message if path.name in message else f"{path.name}: {message}"
    log.info("file read", shop=shop.id, file=path.name, rows=summary.rows, left_out=summary.left_out)
    return None


def _has_settled(shop: Shop, path: Path, stamp: str) -> bool:
    """A CSV cut off at the end of a line looks whole, so wait until the copy has gone quiet."""
    try:
        time.sleep(min(max(SETTLE_SECONDS - (time.time() - path.stat().st_ctime), 0), SETTLE_SECONDS))
        return _stamp(shop, path) == stamp
    except FileNotFoundError:
        return False


def _stamps(agent: Agent, shop: Shop) -> dict[str, str]:
    inbox = agent.config.inbox
    paths = list((inbox / shop.id).rglob("*"))
    loose = [path for path in inbox.glob("*") if path.is_file()]
    if loose and _owner_of_loose_files(agent) == shop.id:
        paths += loose
    files = sorted((path for path in paths if path.is_file() and _is_wanted(path)), key=_age)
    return {path.relative_to(inbox).as_posix(): _stamp(shop, path) for path in files}


def _age(path: Path) -> tuple[float, Path]:
    return path.stat().st_mtime, path


def _stamp(shop: Shop, path: Path) -> str:
    """With the reading options in it, a refused file is tried again once they change."""
    stat, given = path.stat(), shop.settings
    return f"{stat.st_size} {stat.st_mtime_ns} {given.date_order} {given.decimal} {given.columns}"


def _read_before(agent: Agent, shop: Shop) -> dict[str, str]:
    with agent.store.read() as db:
        return {row.path: row.stamp for row in db.execute(select(dropped_files).filter_by(shop=shop.id))}


def _owner_of_loose_files(agent: Agent) -> str:
    """The shop that took them before; else the only one that the config file names; else the default."""
    with agent.store.read() as db:
        earlier = db.scalar(select(dropped_files.c.shop).where(~dropped_files.c.path.contains("/")).limit(1))
    return earlier or (next(iter(agent.config.shops)) if len(agent.config.shops) == 1 else DEFAULT_SHOP)


def _is_wanted(path: Path) -> bool:
    hidden = path.name.startswith((".", "~$")) or path.name in ("Thumbs.db", "desktop.ini")
    return not hidden and path.suffix.lower() not in UNFINISHED


@functools.cache  # so that the warning is given once
def _names_a_shop(folder: Path) -> bool:
    try:
        return bool(check_shop_id(folder.name))
    except InputError as error:
        log.warning("folder ignored", error=str(error))
        return False
