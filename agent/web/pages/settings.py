"""Adding a shop, and its settings and limits."""

import re
import secrets
from decimal import Decimal
from typing import Annotated, Any

from fastapi import APIRouter, Form, Response
from pydantic import BaseModel

from agent.currencies import MARKETS
from agent.services import shops
from agent.services.suggestions import searchable
from agent.shop import ASSUMED_FEE_RATE
from agent.web.fields import Amount, Percent, share
from agent.web.visit import Admin, Owner, Viewer

router = APIRouter()

COLUMNS = ("order_id", "date", "sku", "quantity", "unit_price", "status")


class ShopForm(BaseModel):
    name: str
    marketplace: str | None = None
    currency: str | None = None
    timezone: str | None = None
    fee_rate: Percent | None = None

    def settings(self) -> dict[str, Any]:
        return self.model_dump(include=set(ShopForm.model_fields)) | {"fee_rate": share(self.fee_rate)}


class SettingsForm(ShopForm):
    order_fee: Amount | None = None
    policy: str | None = None
    holdout: Percent | None = None
    stale_days: int | None = None
    min_margin: Percent | None = None
    max_step: Percent | None = None
    max_drift: Percent | None = None
    max_nudge: Percent | None = None
    max_changes_per_day: int | None = None
    price_step: Decimal | None = None
    endings: str = ""

    def settings(self) -> dict[str, Any]:
        limits = {
            name: share(getattr(self, name)) for name in ("min_margin", "max_step", "max_drift", "max_nudge")
        }
        limits |= self.model_dump(include={"max_changes_per_day", "price_step"})
        return (
            super().settings()
            | self.model_dump(include={"order_fee", "policy", "stale_days"})
            | {"holdout": None if self.holdout is None else float(self.holdout / 100)}
            | {"limits": {**limits, "endings": self.endings.split()}}
        )


class ReadingForm(BaseModel):
    date_order: str | None = None
    decimal: str | None = None
    order_id: str | None = None
    date: str | None = None
    sku: str | None = None
    quantity: str | None = None
    unit_price: str | None = None
    status: str | None = None

    def settings(self) -> dict[str, Any]:
        return self.model_dump(exclude=set(COLUMNS)) | {"columns": self.model_dump(include=set(COLUMNS))}


@router.get("/add-shop")
def add_shop_page(visit: Owner) -> Response:
    return visit.page("add_shop.html", markets=MARKETS, assumed_fee=ASSUMED_FEE_RATE)


@router.post("/add-shop")
def add_shop(visit: Owner, form: Annotated[ShopForm, Form()]) -> Response:
    shop_id = "-".join(re.findall("[a-z0-9]+", searchable(form.name)))[:48] or f"shop-{secrets.token_hex(2)}"
    if shop_id in visit.shops and visit.shops[shop_id].name != form.name:
        shop_id += f"-{secrets.token_hex(2)}"
    shops.create_shop(visit.agent, shop_id, visit.actor, **form.settings())
    return visit.go(f"/shops/{shop_id}/files")


@router.get("/shops/{shop}/settings")
def settings_page(visit: Viewer, shop: str) -> Response:
    return visit.page("settings.html", markets=MARKETS, assumed_fee=ASSUMED_FEE_RATE, columns=COLUMNS)


@router.post("/shops/{shop}/settings")
def save_settings(visit: Admin, shop: str, form: Annotated[SettingsForm, Form()]) -> Response:
    if changes := _changed(form.settings(), visit.shop.settings):
        shops.update_shop(visit.agent, shop, visit.actor, **changes)
    return visit.go_in_shop("settings", "Saved." if changes else "Nothing was changed.")


@router.post("/shops/{shop}/settings/reading")
def save_reading(visit: Admin, shop: str, form: Annotated[ReadingForm, Form()]) -> Response:
    if changes := _changed(form.settings(), visit.shop.settings):
        shops.update_shop(visit.agent, shop, visit.actor, **changes)
    return visit.go_in_shop("files", "Saved. Choose your file again.")


def _changed(given: dict[str, Any], now: Any) -> dict[str, Any]:
    """Only what differs, so that untouched fields keep following the defaults."""
    current, changes = dict(now), {}
    for key, value in given.items():
        if isinstance(value, dict):
            if inner := _changed(value, current[key]):
                changes[key] = inner
        elif value != ([str(each) for each in current[key]] if isinstance(value, list) else current.get(key)):
            changes[key] = value
    return changes
