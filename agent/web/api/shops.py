"""Shops, their SKUs, and the record of what happened."""

from typing import Annotated, Any

from fastapi import APIRouter, Query

from agent.config import ShopSettings
from agent.services import audit, catalogue, estimates, history, products, shops, status
from agent.web.api.records import AuditEntry, Body, Rows, ShopSummary, Sku, Write
from agent.web.fields import Id, Problem
from agent.web.visit import Admin, Owner, Viewer
from connectors.errors import InputError

router = APIRouter(tags=["Shops"])

Limit = Annotated[int, Query(ge=1, le=10_000)]


class NewShop(Body):
    id: str
    settings: ShopSettings = ShopSettings()


@router.get("/shops", response_model=list[ShopSummary])
def list_shops(visit: Viewer) -> Any:
    """Each shop's mode, health and data, and what needs a person."""
    return [each.summary() for each in status.overview(visit.agent, visit.operator.shops)]


@router.post("/shops", response_model=ShopSummary, status_code=201)
def create_shop(visit: Owner, new: NewShop) -> Any:
    """Add a shop. Its first files supply the settings left out."""
    shops.create_shop(visit.agent, new.id, visit.actor, **new.settings.model_dump(exclude_unset=True))
    return get_shop(visit, new.id)


@router.get("/shops/{shop}", response_model=ShopSummary)
def get_shop(visit: Viewer, shop: str) -> Any:
    """One shop's state."""
    return status.of_shop(visit.agent, shop).summary()


@router.get("/shops/{shop}/settings")
def get_settings(visit: Viewer, shop: str) -> ShopSettings:
    """The settings and limits in force."""
    return visit.shop.settings


@router.patch("/shops/{shop}/settings")
def change_settings(visit: Admin, shop: str, changes: dict[str, Any]) -> ShopSettings:
    """Change the settings given. Null returns one to its default."""
    if unknown := changes.keys() - ShopSettings.model_fields.keys():
        raise InputError(f"{min(unknown)!r} is not a setting")
    return shops.update_shop(visit.agent, shop, visit.actor, **changes).settings


@router.get("/shops/{shop}/skus", response_model=list[Sku])
def list_skus(
    visit: Viewer,
    shop: str,
    search: str = "",
    problem: Problem | None = None,
    offset: Annotated[int, Query(ge=0, le=10_000_000)] = 0,
    limit: Limit = 1000,
) -> Any:
    """Listed SKUs with price and cost, and why any has no suggestion."""
    return catalogue.sku_rows(visit.agent, shop, problem, search=search, offset=offset, limit=limit)


@router.get("/shops/{shop}/elasticities")
def list_elasticities(visit: Viewer, shop: str) -> Rows:
    """Each SKU's elasticity with its 90% interval, and where the evidence comes from."""
    return estimates.fit_of(visit.agent, shop).posterior.elasticities().drop("shop").to_dicts()


@router.get("/shops/{shop}/demand")
def get_demand(visit: Viewer, shop: str, sku: str) -> products.Demand:
    """One SKU's demand and profit curves, and the limits on its next price."""
    return products.demand(visit.agent, shop, sku)


@router.get("/shops/{shop}/history")
def get_history(visit: Viewer, shop: str, sku: str) -> Rows:
    """One SKU's prices, sales, promotions and nudges, by day."""
    return history.sku_history(visit.agent, shop, sku).to_dicts()


@router.get("/shops/{shop}/writes", response_model=list[Write])
def list_writes(visit: Viewer, shop: str, sku: str | None = None, limit: Limit = 100) -> Any:
    """Price changes and what became of them, newest first."""
    return catalogue.recent_writes(visit.agent, shop, sku, limit=limit)


@router.get("/audit", response_model=list[AuditEntry])
def list_audit(
    visit: Viewer, shop: str = "", sku: str | None = None, before: Id | None = None, limit: Limit = 100
) -> Any:
    """Who did what, newest first. Pass the last id as `before` for the next page."""
    return audit.entries(visit.agent, visit.scope(shop), sku, before, limit)
