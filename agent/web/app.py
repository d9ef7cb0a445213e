"""The web application."""

from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from sqlalchemy.exc import SQLAlchemyError

from agent.context import Agent
from agent.metrics import StoreCollector


def create_app(agent: Agent, is_alive: Callable[[], bool] = lambda: True) -> FastAPI:
    app = FastAPI(title="pricepilot", docs_url=None, redoc_url=None)
    registry = CollectorRegistry()
    registry.register(StoreCollector(agent))
    ProcessCollector(registry=registry)

    @app.get("/metrics", include_in_schema=False)
    def metrics(request: Request) -> Response:
        if not _is_loopback(request):
            raise HTTPException(401)
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/healthz", include_in_schema=False)
    def health() -> Response:
        checks = {"scheduler": is_alive(), "store": False}
        with suppress(SQLAlchemyError):
            checks["store"] = agent.store.revision() is not None
        return JSONResponse(checks, 200 if all(checks.values()) else 503)

    return app


def _is_loopback(request: Request) -> bool:
    try:
        return request.client is not None and ip_address(request.client.host).is_loopback
    except ValueError:
        return False
