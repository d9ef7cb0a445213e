"""Backing the store up while it runs, and going back to a backup."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from sqlalchemy import Connection, select

from agent.context import Agent
from agent.lease import Lease
from agent.services import audit, intents, pauses
from agent.shop import Shop
from agent.store import copies
from agent.store.database import Record, mapping, update_each
from agent.store.tables import Purpose, WriteState, shops, skus
from connectors.errors import InputError


@dataclass(frozen=True)
class Restored:
    made_at: datetime
    shops: int
    voided: int  # writes
    replaced: Path  # a backup of what the store held before


def back_up(agent: Agent, path: Path | None = None) -> Path:
    """To this file, or to a dated one in this folder or the default one. Keys are left out."""
    if path is None or path.is_dir():
        path = copies.dated(path or agent.config.backups, "pricepilot")
    if path.exists():
        raise InputError(f"{path} exists already: name a new file, or a folder")
    with agent.store.read() as db:
        copies.save(db, path)
    return path


def restore(agent: Agent, path: Path, actor: str) -> Restored:
    """The shops may have moved on since, so everything comes back paused, with no new price on its way."""
    with copies.opened(path) as (file, about), Lease(agent, "restore") as lease:
        if not lease.wait(lambda: lease.rival_is_alive):
            raise InputError(f"{lease.rival} is using the store: stop it first")
        replaced = back_up(agent, copies.dated(agent.config.backups, "before-restore"))
        reason = f"Restored from a backup of {about.made_at:%Y-%m-%d %H:%M} UTC."
        with agent.store.write() as db:
            lease.check(db)
            nudged = _nudged(db)
            copies.load(db, file, about)
            pauses.pause_everything(db, agent.clock(), actor, reason)
            audit.record_global(db, agent.clock(), actor, "restored", f"{reason} ({path.name})")
            shop_ids, voided = db.scalars(select(shops.c.id)).all(), 0
            for shop in (agent.load(db, shop_id) for shop_id in shop_ids):
                unsettled = [(write, "The store was restored.") for write in intents.open_writes(db, shop)]
                intents.close(db, shop, WriteState.VOID, unsettled)
                voided += len(unsettled)
                _end_later_nudges(db, shop, nudged[shop.id])
    return Restored(about.made_at, len(shop_ids), voided, replaced)


def _nudged(db: Connection) -> dict[str, list[Record]]:
    found: dict[str, list[Record]] = defaultdict(list)
    for row in db.execute(select(skus).where(skus.c.price != skus.c.base_price)):
        found[row.shop].append(row)
    return found


def _end_later_nudges(db: Connection, shop: Shop, nudged: list[Record]) -> None:
    """The backup knows nothing of them, so they would pass for a person's prices and stay for good."""
    known = mapping(db, select(*skus.c["sku", "price"]).filter_by(shop=shop.id))
    later = [row for row in nudged if known.get(row.sku, row.price) != row.price]
    kept = ("shop", "sku", "price", "base_price", "anchor", "priced_at")
    update_each(db, skus, [{name: getattr(row, name) for name in kept} for row in later])
    intents.add(db, shop, Purpose.NUDGE_END, {row.sku: row.base_price for row in later}, audit.AGENT)
