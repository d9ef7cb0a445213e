"""The stored results of the models that are retrained every few weeks: ICDN, and ads and trend."""

from collections.abc import Callable
from typing import Any, TypeVar

from sqlalchemy import Connection, Select, exists, select

from agent.context import Agent
from agent.shop import Shop
from agent.store.database import Record
from agent.store.tables import ImportState, imports, slow_fits
from models.attribution.result import Attribution
from models.curves import DemandCurves
from models.errors import NotEnoughData
from models.icdn.contest import with_cross_effects
from models.icdn.result import DemandMap

ICDN, ATTRIBUTION = "icdn", "attribution"
NOT_YET = "Not worked out yet. pricepilot does it in a quiet moment once the shop has estimates."

Result = TypeVar("Result")


def current(query: Select[Any]) -> Select[Any]:
    """Leaves out of a query on `slow_fits` whatever may have learned from a file since taken out."""
    undone = (imports.c.state == ImportState.UNDONE) & (imports.c.revision > slow_fits.c.revision)
    return query.where(~exists().where(imports.c.shop == slow_fits.c.shop, undone))


def stored(db: Connection, shop: Shop, model: str) -> Record | None:
    return db.execute(current(select(slow_fits).filter_by(shop=shop.id, model=model))).first()


def readable(row: Record | None, read: Callable[[bytes], Result]) -> Result | None:
    """A damaged result counts as none, and the next retraining replaces it."""
    try:
        return read(row.result) if row and row.result else None
    except ValueError:
        return None


def _require(agent: Agent, shop_id: str, model: str, read: Callable[[bytes], Result]) -> Result:
    with agent.reading(shop_id) as (db, shop):
        row = stored(db, shop, model)
    if (result := readable(row, read)) is None:
        raise NotEnoughData(row.failure if row and row.failure else NOT_YET)
    return result


def demand_map(agent: Agent, shop_id: str) -> DemandMap:
    return _require(agent, shop_id, ICDN, DemandMap.from_bytes)


def attribution(agent: Agent, shop_id: str) -> Attribution:
    return _require(agent, shop_id, ATTRIBUTION, Attribution.from_bytes)


def cross_effects_verdict(agent: Agent, shop_id: str) -> str | None:
    """In words, whether ICDN's cross effects beat MA-HCEM's when last compared."""
    with agent.reading(shop_id) as (db, shop):
        return row.verdict if (row := stored(db, shop, ICDN)) else None


def ad_lag_weights(db: Connection, shop: Shop) -> tuple[float, ...] | None:
    result = readable(stored(db, shop, ATTRIBUTION), Attribution.from_bytes)
    return result.ad_lag_weights() if result else None


def with_best_cross_effects(agent: Agent, shop: Shop, curves: DemandCurves, seed: int) -> DemandCurves:
    """`curves` as they are, unless ICDN's cross effects won on held-out days."""
    with agent.store.read() as db:
        won = select(slow_fits).filter_by(shop=shop.id, model=ICDN, in_use=True)
        demand = readable(db.execute(current(won)).first(), DemandMap.from_bytes)
    return with_cross_effects(curves, demand, seed) if demand else curves
