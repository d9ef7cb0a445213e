"""Experiments, promotion planners and what-if."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from itertools import zip_longest
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Response

from agent.config import validated
from agent.services import catalogue, estimates, experiments, planners, products
from agent.web.api.planning import Prices
from agent.web.errors import attempt, in_place
from agent.web.fields import Id, Percent, Share, lines
from agent.web.visit import Approver, Viewer
from connectors.errors import InputError
from models.errors import NotEnoughData
from models.posterior.result import Z_90
from policies.gate import PASS_MARK

router = APIRouter(prefix="/shops/{shop}")

SHOWN, SHOWN_LESSONS = 200, 8


@router.get("/experiments")
def experiments_page(visit: Viewer, shop: str) -> Response:
    lessons = None
    with suppress(NotEnoughData):
        table = estimates.fit_of(visit.agent, shop).posterior.elasticities()
        taught = table.filter(table["experiment_share"] > 0).sort("experiment_share", descending=True)
        lessons = taught.head(SHOWN_LESSONS).to_dicts()
    plans = experiments.progress(visit.agent, shop)
    return visit.page(
        "experiments.html",
        plans=plans,
        skipped={
            each.plan.id: Counter(each.plan.preview["skipped"].values()).most_common(3) for each in plans
        },
        lessons=lessons,
        pass_mark=PASS_MARK,
        z_90=Z_90,
        names=catalogue.names(visit.agent, shop, [row["sku"] for row in lessons or ()]),
    )


@router.post("/experiments")
def draft_experiment(
    visit: Approver,
    shop: str,
    days: Annotated[int, Form()],
    smallest: Annotated[Percent, Form()],
    largest: Annotated[Percent, Form()],
    skus: Annotated[str, Form()] = "",
) -> Response:
    sizes = float(smallest / 100), float(largest / 100)
    experiments.draft(visit.agent, shop, visit.actor, days, lines(skus), *sizes)
    return visit.go_in_shop("experiments", "Here is the draft. No price moves until you start it.")


@router.post("/experiments/{id}/approve")
def approve_experiment(visit: Approver, shop: str, id: Id) -> Response:
    experiments.approve(visit.agent, shop, id, visit.actor)
    return visit.go_in_shop("experiments", "The experiment has started.")


@router.post("/experiments/{id}/stop")
def stop_experiment(visit: Approver, shop: str, id: Id) -> Response:
    experiments.stop(visit.agent, shop, id, visit.actor)
    return visit.go_in_shop("experiments", "Stopped. Any nudged prices go back to normal.")


@router.get("/promotions")
def promotions_page(
    visit: Viewer,
    shop: str,
    plan: Literal["bundles", "vouchers", "sale"] = "bundles",
    caution: Share = 0.5,
    discount: Percent | None = None,
    day: Literal["campaign", "ordinary"] = "campaign",
) -> Response:
    agent = visit.agent
    planner: Callable[[], object] = {
        "bundles": lambda: planners.plan_bundles(agent, shop, caution),
        "vouchers": lambda: planners.plan_vouchers(agent, shop, caution),
        "sale": lambda: planners.plan_sale(agent, shop, float(discount or 0) / 100, day == "campaign"),
    }[plan]
    asked = {"plan": plan, "caution": caution, "discount": discount, "day": day}
    items = catalogue.labels(agent, shop)
    return visit.page("promotions.html", items=items, shown=SHOWN, planned=attempt(planner), **asked)


@router.get("/what-if")
def what_if_page(
    visit: Viewer,
    shop: str,
    sku: Annotated[list[str] | None, Query()] = None,
    price: Annotated[list[str] | None, Query()] = None,
) -> Response:
    """Prices are checked here and not on the way in, so that the page keeps what was typed."""
    agent, typed = visit.agent, [row for row in zip_longest(sku or (), price or (), fillvalue="") if any(row)]

    def prices() -> dict[str, Decimal]:
        if len({code for code, amount in typed if code and amount}) < len(typed):
            raise InputError("each row needs a SKU and a price, and a SKU may come only once")
        return validated(Prices, {"prices": dict(typed)}, "").prices

    tried = attempt(lambda: planners.what_if(agent, shop, prices()) if typed else None)
    if in_place(visit.request):
        return visit.fragment("tried.html", tried=tried, items=catalogue.labels(agent, shop, dict(typed)))
    switching = attempt(lambda: products.switching(agent, shop, prices())) if tried.result else None
    items = catalogue.labels(agent, shop)
    return visit.page("what_if.html", typed=typed, items=items, tried=tried, switching=switching)
