"""A shop's SKUs, and the page that explains one."""

from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Response

from agent.services import catalogue, estimates, history, products, stops, suggestions
from agent.web import figures
from agent.web.errors import attempt
from agent.web.fields import PageNumber, Problem
from agent.web.visit import Viewer, Visit
from connectors.errors import InputError
from models.errors import NotEnoughData

router = APIRouter(prefix="/shops/{shop}")

PAGE, RECENT_WRITES, SHOWN_RIVALS = 50, 10, 5


def listed(visit: Visit, search: str, problem: Problem | None, page: int) -> dict[str, Any]:
    """The context of any page that lists SKUs."""
    offset = (page - 1) * PAGE
    rows = catalogue.sku_rows(
        visit.agent, visit.shop.id, problem, search=search, offset=offset, limit=PAGE + 1
    )
    return {"rows": rows[:PAGE], "more": len(rows) > PAGE, "page": page, "search": search, "problem": problem}


@router.get("")
def shop_page(visit: Viewer, shop: str) -> Response:
    return visit.go_in_shop("products" if visit.shop.state.data_through else "files", "")


@router.get("/products")
def products_page(
    visit: Viewer, shop: str, search: str = "", problem: Problem | None = None, page: PageNumber = 1
) -> Response:
    context, learned = listed(visit, search, problem, page), {}
    with suppress(NotEnoughData):
        table = estimates.fit_of(visit.agent, shop).posterior.elasticities()
        shown = table.filter(table["sku"].is_in([row.sku for row in context["rows"]]))
        learned = shown.rows_by_key("sku", named=True, unique=True)
    return visit.page("products.html", learned=learned, **context)


@router.get("/product")
def product_page(visit: Viewer, shop: str, sku: Annotated[str, Query(max_length=1000)]) -> Response:
    agent = visit.agent
    try:
        row = catalogue.one(agent, shop, sku)
    except InputError as error:
        raise HTTPException(404, str(error)) from None
    waiting = suggestions.queue(agent, suggestions.Filter([shop], sku=sku), size=1).rows
    demand, curves = None, []
    with suppress(NotEnoughData):
        demand = products.demand(agent, shop, sku)
        curves = figures.curves(demand, visit.shop, row.base_price, [each.price for each in waiting])
    rivals = attempt(lambda: products.rivals(agent, shop, sku)[:SHOWN_RIVALS])
    return visit.page(
        "product.html",
        item=row,
        waiting=waiting,
        demand=demand,
        curves=curves,
        rivals=rivals,
        rival_cut=products.RIVAL_CUT,
        names=catalogue.names(agent, shop, [rival["sku"] for rival in rivals.result or ()]),
        writes=catalogue.recent_writes(agent, shop, sku, limit=RECENT_WRITES),
        is_paused=any(each.sku == sku for each in stops.standing_pauses(agent, [shop], of_skus=True)),
    )


@router.get("/product/history")
def history_charts(visit: Viewer, shop: str, sku: str) -> Response:
    """Fetched after the page shows, so that a long history does not hold it up."""
    charts = figures.history(history.sku_history(visit.agent, shop, sku), visit.shop)
    return visit.fragment("history.html", charts=charts)
