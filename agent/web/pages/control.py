"""Pause, rollback, and what became of each price."""

from typing import Annotated

from fastapi import APIRouter, Form, Response, UploadFile

from agent.services import catalogue, exports, pauses, rollback, status, stops
from agent.web.api import control as api
from agent.web.fields import LARGEST_UPLOAD, Day, SheetFormat, describe_refusals, price_download, uploads
from agent.web.formats import count
from agent.web.visit import Approver, Viewer, Visit

router = APIRouter()

SHOWN = 200

Text = Annotated[str, Form()]


@router.get("/pauses")
def pauses_page(visit: Viewer) -> Response:
    standing = status.with_pauses(visit.agent, visit.shops.values())
    sku_pauses = stops.standing_pauses(visit.agent, visit.operator.shops, of_skus=True)
    return visit.page("pauses.html", standing=standing, sku_pauses=sku_pauses)


@router.post("/pause")
def pause_everything(visit: Approver, back: Text = "/pauses") -> Response:
    api.pause_everything(visit)
    return visit.go(back)


@router.post("/resume")
def resume_everything(visit: Approver, back: Text = "/pauses") -> Response:
    return _resumed(visit, back, api.resume_everything(visit))


@router.post("/shops/{shop}/pause")
def pause_shop(visit: Approver, shop: str, sku: Text = "", back: Text = "/pauses") -> Response:
    pauses.pause(visit.agent, visit.actor, shop, _only(sku))
    return visit.go(back, f"{sku} is paused." if sku else "")


@router.post("/shops/{shop}/resume")
def resume_shop(visit: Approver, shop: str, sku: Text = "", back: Text = "/pauses") -> Response:
    return _resumed(visit, back, pauses.resume(visit.agent, visit.actor, shop, _only(sku)))


@router.get("/shops/{shop}/rollback")
def rollback_page(visit: Viewer, shop: str, sku: str = "", since: Day | None = None) -> Response:
    restores = rollback.preview(visit.agent, shop, _only(sku), visit.shop.midnight(since) if since else None)
    names = catalogue.names(visit.agent, shop, [each.sku for each in restores[:SHOWN]])
    return visit.page("rollback.html", restores=restores, names=names, shown=SHOWN, sku=sku, since=since)


@router.post("/shops/{shop}/rollback")
def roll_back(
    visit: Approver, shop: str, sku: Text = "", since: Annotated[Day | None, Form()] = None
) -> Response:
    moment = visit.shop.midnight(since) if since else None
    prices = count(len(rollback.roll_back(visit.agent, shop, visit.actor, _only(sku), moment)), "price")
    if visit.shop.by_api:
        return visit.go_in_shop("changes", f"Restoring {prices}.")
    return visit.go_in_shop("changes", f"To restore {prices}, export them below and upload the file.", "warn")


@router.get("/shops/{shop}/changes")
def changes_page(visit: Viewer, shop: str) -> Response:
    counts = status.of_shop(visit.agent, shop).counts
    writes = catalogue.recent_writes(visit.agent, shop, limit=SHOWN)
    names = catalogue.names(visit.agent, shop, [write.sku for write in writes])
    stale = pauses.staleness(visit.shop)
    return visit.page("changes.html", stale=stale, counts=counts, writes=writes, names=names, shown=SHOWN)


@router.post("/shops/{shop}/changes/export", max_body_size=LARGEST_UPLOAD)
def export_prices(
    visit: Approver,
    shop: str,
    template: UploadFile | None = None,
    format: Annotated[SheetFormat, Form()] = "xlsx",
) -> Response:
    source = next(uploads([template])) if template and template.filename else None
    export = exports.export_prices(visit.agent, shop, visit.actor, source)
    file = price_download(shop, export, format)
    message = f"Exported {count(export.prices.height, 'price')}."
    if export.held_back:
        message += f" Held back {describe_refusals(export.held_back)}"
    visit.tell(
        " ".join([message, *export.warnings]), "warn" if export.held_back or export.warnings else "good"
    )
    return file


@router.post("/shops/{shop}/changes/confirm")
def confirm_prices(visit: Approver, shop: str) -> Response:
    live = exports.confirm_live(visit.agent, shop, visit.actor)
    return visit.go_in_shop("changes", f"Now counted as live: {count(live, 'price')}.")


def _only(sku: str) -> list[str]:
    return [sku] if sku else []


def _resumed(visit: Visit, back: str, still: list[str]) -> Response:
    if still:
        return visit.go(back, f"Still paused for another reason. {' '.join(still)}", "warn")
    return visit.go(back, "Resumed.")
