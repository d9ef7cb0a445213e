"""Backing the store up while it runs, and going back to a backup."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from sqlalchemy import select

from agent.context import Agent
from agent.lease import Lease
from agent.services import audit, intents, later_nudges, pauses
from agent.store import copies
from agent.store.tables import WriteState, shops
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
            nudged = later_nudges.on_record(db)
            copies.load(db, file, about)
            pauses.pause_everything(db, agent.clock(), actor, reason)
            audit.record_global(db, agent.clock(), actor, "restored", f"{reason} ({path.name})")
            shop_ids, voided = db.scalars(select(shops.c.id)).all(), 0
            for shop in (agent.load(db, shop_id) for shop_id in shop_ids):
                unsettled = [(write, "The store was restored.") for write in intents.open_writes(db, shop)]
                intents.close(db, shop, WriteState.VOID, unsettled)
                voided += len(unsettled)
                later_nudges.end_recorded(db, shop, nudged[shop.id])
    return Restored(about.made_at, len(shop_ids), voided, replaced)
