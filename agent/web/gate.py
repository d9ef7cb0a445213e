"""What every request passes before a route reads its body: who is asking, and the headers of the answer."""

from urllib.parse import urlencode

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agent.context import Agent
from agent.services import tokens
from agent.store.access import TokenKind
from agent.store.database import StoreUnavailable
from agent.web.errors import failure, store_down, wants_json

SESSION = "secret"
# First parts of paths. The anonymous ones never ask who is there, so they answer while the store is down.
ANONYMOUS = {"static", "healthz", "openapi.json"}
OPEN = {"signin", "welcome", "metrics"}

HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
}


class SignInGate:
    """Closed unless listed above, so a new route can't be left open by mistake."""

    def __init__(self, app: ASGIApp, agent: Agent) -> None:
        self._app, self._agent = app, agent

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http" and (section := scope["path"].lstrip("/").split("/")[0]) not in ANONYMOUS:
            request = Request(scope)
            try:
                request.state.operator = await self._operator(request, by_token=section in ("api", "metrics"))
                if request.state.operator is None and section not in OPEN:
                    app = _refusal(request)
            except StoreUnavailable as error:
                app = store_down(request, error)
        await app(scope, receive, send)

    async def _operator(self, request: Request, by_token: bool) -> tokens.Operator | None:
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if by_token and scheme.lower() == "bearer":
            return await run_in_threadpool(tokens.holder, self._agent, TokenKind.API, secret.strip())
        if secret := request.session.get(SESSION, ""):
            return await run_in_threadpool(tokens.holder, self._agent, TokenKind.SESSION, secret)
        return None


class SafeHeaders:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                headers["cache-control"] = "no-cache" if "etag" in headers else "no-store"
                # The scheme is known only by request: one server may be reached both directly and by proxy.
                if scope["scheme"] == "https" and "set-cookie" in headers:
                    headers["set-cookie"] += "; secure"
            await send(message)

        await self._app(scope, receive, send_with_headers)


def _refusal(request: Request) -> Response:
    if wants_json(request):
        advice = "Sign in again, or send an API token as a Bearer token."
        return failure(request, 401, advice, {"www-authenticate": "Bearer"})
    wanted = f"{request.url.path}?{request.url.query}".rstrip("?") if request.method == "GET" else "/"
    return RedirectResponse("/signin" if wanted == "/" else f"/signin?{urlencode({'next': wanted})}", 303)
