"""Creating shops and changing their settings at run time."""

import secrets
from collections.abc import Mapping
from typing import Any

from pydantic_core import to_jsonable_python
from sqlalchemy import Connection, select

from agent.config import check_shop_id, overlay
from agent.context import Agent
from agent.services import audit, review
from agent.shop import Shop
from agent.store import tables
from agent.store.database import insert_new
from connectors.errors import InputError
from policies.limits import Limits


def create_shop(agent: Agent, shop_id: str, actor: str, seed: int | None = None, **settings: Any) -> Shop:
    """`settings` are fields of `ShopSettings`. A shop's first files supply the ones left out."""
    if not _register(agent, shop_id, actor, seed, settings):
        raise InputError(f"the shop {shop_id!r} exists already")
    return agent.shop(shop_id)


def ensure_shops(agent: Agent, *shop_ids: str) -> None:
    """Register the shops of the config file, and these, where they are new."""
    with agent.store.read() as db:
        known = set(db.scalars(select(tables.shops.c.id)))
    for shop_id in sorted({*agent.config.shops, *shop_ids} - known):
        _register(agent, shop_id, audit.AGENT, None, {})


def check_limits(agent: Agent) -> list[Limits]:
    """Raises where a change to the config file contradicts what was set for a shop at run time."""
    return [shop.limits for shop in agent.shops()]


def update_shop(agent: Agent, shop_id: str, actor: str, **changes: Any) -> Shop:
    """Change settings; None returns one to its default, and `limits` takes only the keys that change."""
    changes = to_jsonable_python(changes)
    with agent.changing(shop_id) as (db, shop):
        stored = _without_nulls(overlay(shop.state.settings, changes))
        settings = agent.config.shop_settings(shop_id, stored)
        for key, fixed in _flat(agent.config.shops.get(shop_id, {})).items():
            if _flat(changes).get(key) not in (None, to_jsonable_python(fixed), fixed):
                raise InputError(f"{key} is set for {shop_id} in the config file: change it there")
        if shop.currency not in (None, settings.currency) and shop.state.data_through:
            raise InputError(f"{shop_id} has sales in {shop.currency}: undo them, or make a new shop")
        shop.save(db, settings=stored)
        shop.touch(db)
        said = ", ".join(f"{key} = {value}" for key, value in _flat(changes).items())
        audit.record(db, shop, actor, "settings changed", said)
        review.recheck(db, agent.load(db, shop_id))
    return agent.shop(shop_id)


def learn_settings(db: Connection, shop: Shop, **revealed: str | None) -> dict[str, str]:
    """Fill in settings that nobody gave from what the shop's data shows, and give those filled in."""
    if new := {key: value for key, value in revealed.items() if value and not getattr(shop.settings, key)}:
        shop.save(db, settings=overlay(shop.state.settings, new))
    return new


def _register(agent: Agent, shop_id: str, actor: str, seed: int | None, settings: Mapping[str, Any]) -> bool:
    stored = _without_nulls(to_jsonable_python(settings))
    agent.config.shop_settings(check_shop_id(shop_id), stored)
    seed = secrets.randbits(31) if seed is None else seed
    with agent.store.write() as db:
        row = {"id": shop_id, "settings": stored, "seed": seed, "created_at": agent.clock()}
        if created := insert_new(db, tables.shops, row):
            audit.record(db, agent.load(db, shop_id), actor, "shop created")
    return created


def _without_nulls(values: Mapping[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in values.items() if value is not None}
    return {key: _without_nulls(value) if isinstance(value, dict) else value for key, value in kept.items()}


def _flat(values: Mapping[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        nested = isinstance(value, dict)
        flat |= {f"{key}.{inner}": each for inner, each in value.items()} if nested else {key: value}
    return flat
