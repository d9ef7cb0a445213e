"""One port serves the console, the JSON API, /metrics and /healthz."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from ipaddress import ip_address

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from sqlalchemy.exc import SQLAlchemyError
from starlette.middleware import Middleware
from starlette.middleware.sessions import SessionMiddleware

from agent.context import Agent
from agent.metrics import StoreCollector
from agent.web import api, pages
from agent.web.errors import handle_errors
from agent.web.gate import SafeHeaders, SignInGate
from agent.web.throttle import Throttle

LARGEST_BODY = 4_000_000  # bytes, on every route but uploads
MOST_FIELDS = 2_000


def create_app(agent: Agent, is_alive: Callable[[], bool] = lambda: True) -> FastAPI:
    key = agent.key("session.key")
    # Cookies ignore ports, so a demo and a real daemon on one machine need different names.
    cookie = f"pricepilot_{hashlib.sha256(key).hexdigest()[:8]}"
    app = FastAPI(
        title="pricepilot",
        version=version("pricepilot"),
        description=api.DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        max_body_size=LARGEST_BODY,
        form_limits={"max_fields": MOST_FIELDS, "max_part_size": LARGEST_BODY},
        generate_unique_id_function=lambda route: route.name,
        middleware=[
            Middleware(SafeHeaders),
            Middleware(SessionMiddleware, key.hex(), cookie),
            Middleware(SignInGate, agent),
        ],
    )
    app.state.agent, app.state.key, app.state.throttle = agent, key, Throttle()
    handle_errors(app)
    app.include_router(api.router)
    app.include_router(pages.router, include_in_schema=False)
    app.mount("/static", StaticFiles(packages=[("agent.web", "static"), ("agent.reports", "static")]))

    registry = CollectorRegistry()
    registry.register(StoreCollector(agent))
    ProcessCollector(registry=registry)

    @app.get("/metrics", include_in_schema=False)
    def metrics(request: Request) -> Response:
        if not _is_local(request):
            if request.state.operator is None:
                raise HTTPException(401, "Send an API token.", {"www-authenticate": "Bearer"})
            if request.state.operator.shops is not None:
                raise HTTPException(403, "Metrics cover every shop, so the token must too.")
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/healthz", include_in_schema=False)
    def health() -> Response:
        checks = {"scheduler": is_alive(), "store": False}
        with suppress(SQLAlchemyError):
            checks["store"] = agent.store.revision() is not None
        return JSONResponse(checks, 200 if all(checks.values()) else 503)

    return app


def _is_local(request: Request) -> bool:
    """A proxy on this machine also connects from loopback, but names another host or says so."""
    if request.client is None or {"forwarded", "x-forwarded-for", "x-real-ip"} & set(request.headers):
        return False
    try:
        hosts = request.client.host, request.url.hostname or ""
        return all(host == "localhost" or ip_address(host).is_loopback for host in hosts)
    except ValueError:
        return False
