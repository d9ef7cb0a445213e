"""The JSON API. Each route checks its input and calls one service."""

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.dependencies.utils import get_flat_params
from fastapi.security import HTTPBearer

from agent.web.api import control, data, planning, shops, suggestions
from agent.web.api.records import Failure

DESCRIPTION = (
    "Send an API token as `Authorization: Bearer TOKEN`. Prices and costs are decimal strings in the shop's "
    "currency. Gains are estimates per day, with 90% intervals. Shares are fractions: 0.05 is 5%."
)


async def _refuse_unknown_parameters(request: Request) -> None:
    """An ignored filter, SKU or price would make the request do more than was meant."""
    known = {field.alias for field in get_flat_params(request.scope["route"].dependant)}
    if unknown := request.query_params.keys() - (known - request.path_params.keys()):
        raise HTTPException(422, f"{min(unknown)!r} is not a query parameter of this route.")


router = APIRouter(
    prefix="/api",
    # The bearer is for the schema: the gate does the checking.
    dependencies=[Depends(HTTPBearer(auto_error=False)), Depends(_refuse_unknown_parameters)],
    responses={"4XX": {"model": Failure}},
)
for _part in (suggestions, shops, control, planning, data):
    router.include_router(_part.router)
