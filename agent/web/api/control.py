"""Pause, rollback, mode, and prices that go out by file."""

from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Response, UploadFile

from agent.services import exports, modes, pauses, rollback, stops
from agent.shop import Shop
from agent.store.access import Role
from agent.web.api.records import Body, Pause, ShopSummary, Skus
from agent.web.api.shops import get_shop
from agent.web.fields import LARGEST_UPLOAD, Moment, Note, SheetFormat, price_download, uploads
from agent.web.visit import Approver, Viewer, Visit
from policies.gate import Gate

router = APIRouter(tags=["Control"])


class Reason(Body):
    reason: Note = ""


class SkuPause(Skus, Reason):
    pass


class Rollback(Skus):
    since: Moment | None = None


class Mode(Body):
    mode: Literal["advisory", "closed loop"]
    category: str | None = None


@router.get("/pauses", response_model=list[Pause])
def list_pauses(visit: Viewer) -> Any:
    """Standing pauses. An empty `shop` or `sku` means every one."""
    agent, shops = visit.agent, visit.operator.shops
    return stops.standing_pauses(agent, shops) + stops.standing_pauses(agent, shops, of_skus=True)


@router.post("/pause", status_code=204)
def pause_everything(visit: Approver, why: Reason | None = None) -> None:
    """Stop price changes in all of your shops."""
    stops.pause_all(visit.agent, visit.actor, visit.operator.shops, why.reason if why else "")


@router.post("/resume")
def resume_everything(visit: Approver) -> list[str]:
    """Undo `/pause`. Gives the reasons for which writes are still stopped."""
    return stops.resume_all(visit.agent, visit.actor, visit.operator.shops)


@router.post("/shops/{shop}/pause", status_code=204)
def pause_shop(visit: Approver, shop: str, what: SkuPause | None = None) -> None:
    """Stop price changes in a shop, or for some SKUs."""
    what = what or SkuPause()
    pauses.pause(visit.agent, visit.actor, shop, what.skus, what.reason)


@router.post("/shops/{shop}/resume")
def resume_shop(visit: Approver, shop: str, what: Skus | None = None) -> list[str]:
    """Lift a pause. Gives the reasons for which writes are still stopped."""
    return pauses.resume(visit.agent, visit.actor, shop, what.skus if what else ())


@router.get("/shops/{shop}/rollback")
def preview_rollback(
    visit: Viewer, shop: str, sku: Annotated[list[str] | None, Query()] = None, since: Moment | None = None
) -> list[rollback.Restore]:
    """What a rollback would restore."""
    return rollback.preview(visit.agent, shop, sku or (), _in_zone(since, visit.shop))


@router.post("/shops/{shop}/rollback")
def roll_back(visit: Approver, shop: str, what: Rollback | None = None) -> list[rollback.Restore]:
    """Restore the prices that a person last set, or those of `since` (shop time), and pause."""
    what = what or Rollback()
    return rollback.roll_back(visit.agent, shop, visit.actor, what.skus, _in_zone(what.since, visit.shop))


@router.get("/shops/{shop}/gate")
def get_gate(visit: Viewer, shop: str) -> Gate:
    """The checks that closed loop needs."""
    return modes.gate(visit.agent, shop)


@router.put("/shops/{shop}/mode", response_model=ShopSummary)
def set_mode(visit: Approver, shop: str, to: Mode) -> Any:
    """Switch a shop or category. Only an admin may close the loop."""
    switch(visit, to)
    return get_shop(visit, shop)


@router.post("/shops/{shop}/prices/export", response_class=Response, max_body_size=LARGEST_UPLOAD)
def export_prices(
    visit: Approver, shop: str, template: UploadFile | None = None, format: SheetFormat = "xlsx"
) -> Response:
    """For a shop that works by file: its approved prices as a sheet, or filled into your `template`."""
    source = next(uploads([template])) if template and template.filename else None
    return price_download(shop, exports.export_prices(visit.agent, shop, visit.actor, source), format)


@router.post("/shops/{shop}/prices/confirm")
def confirm_prices(visit: Approver, shop: str, what: Skus | None = None) -> int:
    """Say that exported prices are live. Gives how many."""
    return exports.confirm_live(visit.agent, shop, visit.actor, what.skus if what else ())


def switch(visit: Visit, to: Mode) -> None:
    if to.mode == "advisory":
        modes.make_advisory(visit.agent, visit.shop.id, visit.actor, to.category)
    elif visit.operator.can(Role.ADMIN):
        modes.close_loop(visit.agent, visit.shop.id, visit.actor, to.category)
    else:
        raise HTTPException(403, "Only an admin may switch to closed loop.")


def _in_zone(moment: datetime | None, shop: Shop) -> datetime | None:
    return moment and moment.replace(tzinfo=moment.tzinfo or shop.zone)
