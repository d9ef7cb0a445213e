"""The drop folder. Files are read where they lie, once for each version, and never moved or changed."""

import functools
import os
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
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

Files = dict[str, os.stat_result]

log = structlog.get_logger()


def discover_shops(agent: Agent) -> None:
    """Register the config file's shops, and one for each folder."""
    agent.config.inbox.mkdir(exist_ok=True)
    entries = [path for path in agent.config.inbox.iterdir() if _is_wanted(path.name)]
    shops.ensure_shops(agent, *(path.name for path in entries if path.is_dir() and _names_a_shop(path)))
    if any(path.is_file() for path in entries):
        shops.ensure_shops(agent, _owner_of_loose_files(agent))


def with_news(agent: Agent, among_shops: Sequence[Shop]) -> set[str]:
    """The shops whose files have changed. The daemon asks at every tick, so all share one look and query."""
    loose, before, changed = _loose_files(agent), _read_before(agent), set()
    for shop in among_shops:
        with suppress(InputError, OSError):  # its next timed cycle reports the cause
            if _stamps(agent, shop, loose) != before[shop.id]:
                changed.add(shop.id)
    return changed


def take_files(agent: Agent, shop_id: str) -> None:
    shop = agent.shop(shop_id)
    present, before = _stamps(agent, shop, _loose_files(agent)), _read_before(agent, shop_id)[shop_id]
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
        return _stamp(shop, path.stat()) == stamp
    except FileNotFoundError:
        return False


def _stamps(agent: Agent, shop: Shop, loose: Mapping[str, Files]) -> dict[str, str]:
    """By path in the drop folder, oldest first."""
    files = _files(agent.config.inbox / shop.id, f"{shop.id}/", deep=True) | loose.get(shop.id, {})
    oldest_first = sorted(files, key=lambda name: (files[name].st_mtime, name))
    return {name: _stamp(shop, files[name]) for name in oldest_first}


def _loose_files(agent: Agent) -> dict[str, Files]:
    """Those outside any shop's folder, under their owner's id."""
    files = _files(agent.config.inbox, "", deep=False)
    return {_owner_of_loose_files(agent): files} if files else {}


def _files(folder: Path, prefix: str, deep: bool) -> Files:
    found: Files = {}
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError), os.scandir(folder) as entries:
        for entry in entries:
            if deep and entry.is_dir(follow_symlinks=False):
                found |= _files(Path(entry), f"{prefix}{entry.name}/", deep)
            elif entry.is_file() and _is_wanted(entry.name):
                with suppress(FileNotFoundError):
                    found[prefix + entry.name] = entry.stat()
    return found


def _stamp(shop: Shop, stat: os.stat_result) -> str:
    """With the reading options in it, a refused file is tried again once they change."""
    given = shop.settings
    return f"{stat.st_size} {stat.st_mtime_ns} {given.date_order} {given.decimal} {given.columns}"


def _read_before(agent: Agent, only: str | None = None) -> dict[str, dict[str, str]]:
    stamps: dict[str, dict[str, str]] = defaultdict(dict)
    query = select(*dropped_files.c["shop", "path", "stamp"])
    with agent.store.read() as db:
        for shop_id, path, stamp in db.execute(query if only is None else query.filter_by(shop=only)):
            stamps[shop_id][path] = stamp
    return stamps


def _owner_of_loose_files(agent: Agent) -> str:
    """The shop that took them before; else the only one that the config file names; else the default."""
    with agent.store.read() as db:
        earlier = db.scalar(select(dropped_files.c.shop).where(~dropped_files.c.path.contains("/")).limit(1))
    return earlier or (next(iter(agent.config.shops)) if len(agent.config.shops) == 1 else DEFAULT_SHOP)


def _is_wanted(name: str) -> bool:
    hidden = name.startswith((".", "~$")) or name in ("Thumbs.db", "desktop.ini")
    return not hidden and not name.lower().endswith(UNFINISHED)


@functools.cache  # so that the warning is given once
def _names_a_shop(folder: Path) -> bool:
    try:
        return bool(check_shop_id(folder.name))
    except InputError as error:
        log.warning("folder ignored", error=str(error))
        return False
