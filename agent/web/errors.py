"""Every failure as one plain sentence: JSON for scripts, a page for people."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import structlog
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from sqlalchemy.exc import DataError
from starlette.exceptions import HTTPException

from agent.store.database import StoreUnavailable
from agent.web.formats import sentence
from agent.web.rendering import render
from connectors.errors import InputError
from models.errors import NotEnoughData

TITLES = {403: "You don't have access to that", 404: "There is nothing here", 409: "Not yet"}

log = structlog.get_logger()


class Attempt(NamedTuple):
    result: Any
    why: str | None  # there is none


def attempt(work: Callable[[], object]) -> Attempt:
    """For a part of a page, where the rest should show either way."""
    try:
        return Attempt(work(), None)
    except (NotEnoughData, InputError) as error:
        return Attempt(None, sentence(str(error)))


def in_place(request: Request) -> bool:
    """Whether the console's script is asking, and will put the answer into the page it is on."""
    return "x-in-place" in request.headers


def wants_json(request: Request) -> bool:
    return in_place(request) or request.url.path.split("/")[1] in ("api", "metrics")


def failure(request: Request, status: int, why: str, headers: Mapping[str, str] | None = None) -> Response:
    if wants_json(request):
        return JSONResponse({"detail": sentence(why)}, status, headers)
    title = TITLES.get(status, "That didn't work")
    return HTMLResponse(render("error.html", title=title, why=sentence(why)), status, headers)


def store_down(request: Request, error: StoreUnavailable) -> Response:
    log.error("store unavailable", error=str(error))
    return failure(request, 503, "The database is not answering. Try again in a minute.")


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(HTTPException)
    def refused(request: Request, error: HTTPException) -> Response:
        return failure(request, error.status_code, error.detail, error.headers)

    @app.exception_handler(InputError)
    def mistaken(request: Request, error: InputError) -> Response:
        return failure(request, 400, str(error))

    @app.exception_handler(NotEnoughData)
    def too_early(request: Request, error: NotEnoughData) -> Response:
        return failure(request, 409, str(error))

    @app.exception_handler(RequestValidationError)
    def malformed(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        if first["type"] == "json_invalid":
            return failure(request, 422, f"The body is not valid JSON: {first['ctx']['error']}")
        place = ".".join(str(part) for part in first["loc"][1:]) or first["loc"][0]
        return failure(request, 422, f"{place}: {first['msg'].removeprefix('Value error, ')}")

    @app.exception_handler(DataError)
    @app.exception_handler(UnicodeEncodeError)
    def unstorable(request: Request, _: Exception) -> Response:
        return failure(request, 400, "A value is too large, or holds a character that can't be stored.")

    app.exception_handler(StoreUnavailable)(store_down)

    @app.exception_handler(Exception)
    def broken(request: Request, _: Exception) -> Response:
        return failure(request, 500, "Something went wrong in pricepilot. The daemon's log has the details.")
