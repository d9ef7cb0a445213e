"""Files, costs, vouchers and SKU identity."""

from datetime import timedelta
from decimal import Decimal
from typing import Any

from fastapi import APIRouter, UploadFile

from agent.services import costs, identity, import_log, imports
from agent.web.api.records import Body, Import, Skus, StoredAlias
from agent.web.fields import LARGEST_UPLOAD, Amount, Day, Id, Price, uploads
from agent.web.visit import Admin, Approver, Viewer
from connectors.panel.aliases import Conflict
from connectors.records import Promotion, Tier

router = APIRouter(prefix="/shops/{shop}", tags=["Data"])


class CostChange(Body):
    sku: str
    cost: Amount | None = None
    fee_rate: Amount | None = None
    order_fee: Amount | None = None
    min_price: Price | None = None
    max_price: Price | None = None


class SavedCost(Body):
    doubt: str | None  # why it waits for confirmation


class Voucher(Skus):
    last_day: Day
    first_day: Day | None = None
    rate: Amount | None = None
    amount: Amount | None = None
    cap: Amount | None = None
    min_spend: Amount = Decimal(0)


class Merge(Body):
    old: str
    into: str
    since: Day | None = None


class Split(Body):
    code: str
    new_sku: str
    product_name: str | None = None
    variation_name: str | None = None
    since: Day | None = None
    until: Day | None = None


@router.get("/imports", response_model=list[Import])
def list_imports(visit: Viewer, shop: str) -> Any:
    """Imported files, newest first."""
    return import_log.listing(visit.agent, shop)


@router.post("/imports", max_body_size=LARGEST_UPLOAD)
def add_import(visit: Approver, shop: str, file: UploadFile, preview: bool = False) -> import_log.Summary:
    """Import an order export, panel or costs sheet. With `preview`, only say what would be read."""
    upload = next(uploads([file]))
    if preview:
        return imports.preview(visit.agent, shop, upload)
    return imports.import_file(visit.agent, shop, upload, visit.actor)


@router.post("/imports/{id}/release", status_code=204)
def release_import(visit: Approver, shop: str, id: Id) -> None:
    """Accept a file that was held because it looks like another shop's."""
    imports.release(visit.agent, shop, id, visit.actor)


@router.post("/imports/{id}/undo", status_code=204)
def undo_import(visit: Admin, shop: str, id: Id) -> None:
    """Take a file out again, with all that was learned from it."""
    imports.undo(visit.agent, shop, id, visit.actor)


@router.patch("/costs")
def change_cost(visit: Approver, shop: str, change: CostChange) -> SavedCost:
    """Change the fields given of one SKU. Null clears one."""
    given = change.model_dump(exclude_unset=True, exclude={"sku"})
    return SavedCost(doubt=costs.set_cost(visit.agent, shop, change.sku, visit.actor, **given))


@router.get("/costs/doubtful")
def list_doubtful_costs(visit: Viewer, shop: str) -> dict[str, str]:
    """Why each implausible or sharply changed cost waits, by SKU."""
    return costs.doubtful(visit.agent, shop)


@router.post("/costs/confirm")
def confirm_costs(visit: Approver, shop: str, what: Skus) -> list[str]:
    """Accept the waiting costs of these SKUs, or of all. Gives the SKUs confirmed."""
    return costs.confirm(visit.agent, shop, visit.actor, what.skus)


@router.get("/offers")
def list_offers(visit: Viewer, shop: str) -> list[Promotion]:
    """Live and scheduled vouchers, bundles, flash sales and campaigns."""
    return costs.current_offers(visit.agent, shop)


@router.post("/offers", status_code=201)
def add_voucher(visit: Approver, shop: str, new: Voucher) -> Promotion:
    """Tell the margin floor of a voucher that you pay for. This creates nothing on the marketplace."""
    tier, midnight = Tier(1, new.min_spend, new.rate, new.amount, cap=new.cap), visit.shop.midnight
    ends_at, starts_at = (
        midnight(new.last_day + timedelta(1)),
        midnight(new.first_day) if new.first_day else None,
    )
    return costs.add_voucher(visit.agent, shop, visit.actor, tier, ends_at, starts_at, new.skus)


@router.delete("/offers/{id:path}", status_code=204)
def end_offer(visit: Approver, shop: str, id: str) -> None:
    """Say that an offer has ended."""
    costs.end_offer(visit.agent, shop, visit.actor, id)


@router.get("/conflicts")
def list_conflicts(visit: Viewer, shop: str) -> list[Conflict]:
    """Codes that seem to cover several things, and things that seem to have changed code."""
    return identity.conflicts(visit.agent, shop)


@router.get("/aliases", response_model=list[StoredAlias])
def list_aliases(visit: Viewer, shop: str) -> Any:
    """Merges and splits, oldest first."""
    return identity.list_aliases(visit.agent, shop)


@router.post("/aliases/merge", status_code=204)
def merge_skus(visit: Approver, shop: str, merge: Merge) -> None:
    """Count the sales of the code `old` as `into`. Merging a code into itself says that it is fine."""
    identity.merge(visit.agent, shop, visit.actor, **dict(merge))


@router.post("/aliases/split", status_code=204)
def split_sku(visit: Approver, shop: str, split: Split) -> None:
    """Count some of the sales of `code` as `new_sku`."""
    identity.split(visit.agent, shop, visit.actor, **dict(split))


@router.delete("/aliases/{id}", status_code=204)
def remove_alias(visit: Approver, shop: str, id: Id) -> None:
    """Take back a merge or split."""
    identity.remove_alias(visit.agent, shop, visit.actor, id)
