"""Whether the model has earned trust, the switch that follows from it, and what ads and trend explain."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Response

from agent.context import Agent
from agent.reports.attribution import attribution_charts
from agent.services import catalogue, estimates, modes, slow_models, status
from agent.web import figures
from agent.web.api.control import Mode, switch
from agent.web.errors import attempt
from agent.web.visit import Approver, Viewer
from models.errors import NotEnoughData

router = APIRouter(prefix="/shops/{shop}")


@router.get("/trust")
def trust_page(visit: Viewer, shop: str) -> Response:
    agent, charts = visit.agent, []
    with suppress(NotEnoughData):
        charts = figures.calibration(estimates.fit_of(agent, shop).scorecard)
    return visit.page(
        "trust.html",
        standing=status.of_shop(agent, shop),
        gate=modes.gate(agent, shop),
        charts=charts,
        turns=change_points(agent, shop),
        categories=catalogue.categories(agent, shop),
    )


@router.get("/ads")
def ads_page(visit: Viewer, shop: str) -> Response:
    result, why = attempt(lambda: slow_models.attribution(visit.agent, shop))
    sections = result and attribution_charts(replace(result, outcome="Revenue", drivers=("Ad spend",)))
    return visit.page("ads.html", result=result, why=why, sections=sections)


def change_points(agent: Agent, shop_id: str) -> list[dict[str, Any]]:
    """Breaks in the shop's sales trend, which often explain a drift alert."""
    result = attempt(lambda: slow_models.attribution(agent, shop_id)).result
    return result.change_points().to_dicts() if result else []


@router.post("/mode")
def set_mode(
    visit: Approver,
    shop: str,
    mode: Annotated[Literal["advisory", "closed loop"], Form()],
    category: Annotated[str, Form()] = "",
) -> Response:
    switch(visit, Mode(mode=mode, category=category or None))
    now = "advisory" if mode == "advisory" else "in closed loop"
    return visit.go_in_shop("trust", f"{category or visit.shop.name} is now {now}.")
