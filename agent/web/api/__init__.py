"""The JSON API. Each route checks its input and calls one service."""

from fastapi import APIRouter, Depends
from fastapi.security import HTTPBearer

from agent.web.api import control, data, planning, shops, suggestions
from agent.web.api.records import Failure

DESCRIPTION = (
    "Send an API token as `Authorization: Bearer TOKEN`. Prices and costs are decimal strings in the shop's "
    "currency. Gains are estimates per day, with 90% intervals. Shares are fractions: 0.05 is 5%."
)

router = APIRouter(
    prefix="/api",
    dependencies=[Depends(HTTPBearer(auto_error=False))],  # for the schema: the gate does the checking
    responses={"4XX": {"model": Failure}},
)
for _part in (suggestions, shops, control, planning, data):
    router.include_router(_part.router)
