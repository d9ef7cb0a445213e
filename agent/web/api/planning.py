"""Experiments, promotion planners and what-if."""

from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import Field

from agent.services import experiments, planners, products, slow_models
from agent.web.api.records import Body, Plan, Progress, Rows, Skus
from agent.web.fields import Id, Price, Share
from agent.web.visit import Approver, Viewer
from policies.promotions.bundles import BundleOffer
from policies.promotions.sales import SalePlan
from policies.promotions.vouchers import VoucherOffer
from policies.promotions.what_if import WhatIf

router = APIRouter(prefix="/shops/{shop}", tags=["Planning"])


class Draft(Skus):
    days: int = 56
    smallest: Share = 0.03
    largest: Share = 0.05


class Prices(Body):
    prices: Annotated[dict[str, Price], Field(min_length=1)]  # by SKU


@router.get("/experiments", response_model=list[Progress])
def list_experiments(visit: Viewer, shop: str) -> Any:
    """Plans and their progress, newest first."""
    return experiments.progress(visit.agent, shop)


@router.post("/experiments", response_model=Plan, status_code=201)
def draft_experiment(visit: Approver, shop: str, draft: Draft) -> Any:
    """Draft a plan, with what it should cost and teach. Nothing changes until it is approved."""
    return experiments.draft(
        visit.agent, shop, visit.actor, draft.days, draft.skus, draft.smallest, draft.largest
    )


@router.post("/experiments/{id}/approve", status_code=204)
def approve_experiment(visit: Approver, shop: str, id: Id) -> None:
    """Let the agent nudge prices under a drafted plan."""
    experiments.approve(visit.agent, shop, id, visit.actor)


@router.post("/experiments/{id}/stop", status_code=204)
def stop_experiment(visit: Approver, shop: str, id: Id) -> None:
    """Stop a plan, and end its nudges."""
    experiments.stop(visit.agent, shop, id, visit.actor)


@router.get("/promotions/bundles")
def plan_bundles(visit: Viewer, shop: str, risk_aversion: Share = 0.5) -> list[BundleOffer]:
    """The best "buy n, get a share off" for each SKU where one pays."""
    return planners.plan_bundles(visit.agent, shop, risk_aversion)


@router.get("/promotions/vouchers")
def plan_vouchers(visit: Viewer, shop: str, risk_aversion: Share = 0.5) -> list[VoucherOffer]:
    """The best voucher depth for new, returning and lapsed customers, ranked."""
    return planners.plan_vouchers(visit.agent, shop, risk_aversion)


@router.get("/promotions/sale")
def plan_sale(visit: Viewer, shop: str, average_discount: Share = 0, campaign: bool = True) -> SalePlan:
    """A sale whose discounts are tiered by elasticity."""
    return planners.plan_sale(visit.agent, shop, average_discount, campaign)


@router.post("/what-if")
def what_if(visit: Viewer, shop: str, tried: Prices) -> WhatIf:
    """Units and profit a day if these prices all change together. It changes nothing."""
    return planners.what_if(visit.agent, shop, tried.prices)


@router.post("/what-if/switching")
def what_if_switching(visit: Viewer, shop: str, tried: Prices) -> Rows:
    """Every SKU's units a day at these prices, against usual prices, from the neural demand model."""
    return products.switching(visit.agent, shop, tried.prices)


@router.get("/rivals")
def list_rivals(visit: Viewer, shop: str, sku: str) -> Rows:
    """The SKUs that lose sales when this one is 10% cheaper, in units a day."""
    return products.rivals(visit.agent, shop, sku)


@router.get("/ads")
def get_ads(visit: Viewer, shop: str) -> dict[str, Rows]:
    """Return on ad spend with its verdict, lag curves, contributions, the trend and its change points."""
    result = slow_models.attribution(visit.agent, shop)
    parts = result.effects, result.lag_curves, result.contributions, result.trend, result.change_points
    return {part.__name__: part().to_dicts() for part in parts}
