"""Costs, fees, each SKU's own limits, and vouchers."""

from decimal import Decimal
from typing import Annotated, Any

import polars as pl
from fastapi import APIRouter, Form, Response
from pydantic import BaseModel

from agent.services import catalogue, costs, status
from agent.web.api import data as api
from agent.web.fields import Amount, Day, PageNumber, Percent, Price, Problem, download, lines, share
from agent.web.formats import count
from agent.web.pages.products import listed
from agent.web.visit import Approver, Viewer
from connectors.files.writing import table_bytes

router = APIRouter(prefix="/shops/{shop}")


class CostForm(BaseModel):
    sku: str
    cost: Amount | None = None
    fee: Percent | None = None
    min_price: Price | None = None
    max_price: Price | None = None


class VoucherForm(BaseModel):
    last_day: Day
    first_day: Day | None = None
    percent: Percent | None = None
    amount: Amount | None = None
    cap: Amount | None = None
    min_spend: Amount = Decimal(0)
    skus: str = ""


@router.get("/costs")
def costs_page(
    visit: Viewer, shop: str, search: str = "", problem: Problem | None = None, page: PageNumber = 1
) -> Response:
    doubtful = status.of_shop(visit.agent, shop).counts.doubtful_costs
    return visit.page("costs.html", doubtful=doubtful, **listed(visit, search, problem, page))


@router.get("/costs/sheet")
def costs_sheet(visit: Viewer, shop: str) -> Response:
    """Every SKU, ready to be filled in and uploaded."""
    rows = catalogue.sku_rows(visit.agent, shop)
    columns = {"sku": "sku", "name": "name", "cost": "cost", "fee_rate": "own_fee_rate"}
    columns |= {"min_price": "min_price", "max_price": "max_price"}
    table = pl.DataFrame({header: [getattr(row, name) for row in rows] for header, name in columns.items()})
    return download(f"{shop}-costs.xlsx", table_bytes(table, ".xlsx"))


@router.post("/costs")
def save_cost(visit: Approver, shop: str, form: Annotated[CostForm, Form()]) -> Response:
    prices = form.model_dump(include={"cost", "min_price", "max_price"})
    costs.set_cost(visit.agent, shop, form.sku, visit.actor, fee_rate=share(form.fee), **prices)
    return visit.fragment("cost_row.html", row=catalogue.one(visit.agent, shop, form.sku))


@router.post("/costs/confirm")
def confirm_costs(visit: Approver, shop: str, skus: Annotated[list[str], Form()]) -> Response:
    confirmed = costs.confirm(visit.agent, shop, visit.actor, skus)
    return visit.go_in_shop("costs", f"Confirmed {count(len(confirmed), 'cost')}.")


@router.get("/vouchers")
def vouchers_page(visit: Viewer, shop: str) -> Response:
    return visit.page("vouchers.html", offers=costs.current_offers(visit.agent, shop))


@router.post("/vouchers")
def add_voucher(visit: Approver, shop: str, form: Annotated[VoucherForm, Form()]) -> Response:
    terms: dict[str, Any] = form.model_dump() | {"rate": share(form.percent), "skus": lines(form.skus)}
    api.add_voucher(visit, shop, api.Voucher.model_construct(**terms))
    return visit.go_in_shop("vouchers", "Added. The margin floor now allows for it.")


@router.post("/vouchers/end")
def end_offer(visit: Approver, shop: str, id: Annotated[str, Form()]) -> Response:
    costs.end_offer(visit.agent, shop, visit.actor, id)
    return visit.go_in_shop("vouchers", "Marked as ended.")
