"""The console's pages. A form that changes something ends by going on to a page that says what happened."""

from fastapi import APIRouter

from agent.web.pages import (
    accounts,
    control,
    costs,
    evidence,
    files,
    overview,
    planning,
    products,
    queue,
    settings,
    signin,
)

router = APIRouter()
for _part in (
    signin,
    overview,
    queue,
    control,
    products,
    planning,
    evidence,
    files,
    costs,
    settings,
    accounts,
):
    router.include_router(_part.router)
