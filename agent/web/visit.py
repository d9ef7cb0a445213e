"""One request, with the operator behind it. A route asks for a `Viewer`, `Approver`, `Admin` or `Owner`."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData
from wtforms import Form
from wtforms.csrf.session import SessionCSRF

from agent.context import Agent
from agent.services.stops import standing_pauses
from agent.services.tokens import Operator
from agent.shop import Shop
from agent.store.access import Role
from agent.web.errors import in_place
from agent.web.rendering import render
from connectors.errors import InputError

LONGEST_MESSAGE = 300  # it travels in the session's cookie


class _Csrf(Form):  # type: ignore[misc]
    class Meta:
        csrf, csrf_class, csrf_time_limit = True, SessionCSRF, None


@dataclass
class Guest:
    request: Request

    @property
    def agent(self) -> Agent:
        agent: Agent = self.request.app.state.agent
        return agent

    def csrf(self, given: str = "") -> Any:
        meta = {"csrf_secret": self.request.app.state.key, "csrf_context": self.request.session}
        return _Csrf(FormData(csrf_token=given), meta=meta)

    def fragment(self, template: str, /, **context: Any) -> HTMLResponse:
        return HTMLResponse(render(template, csrf=self.csrf().csrf_token.current_token, **context))

    def tell(self, message: str, tone: str = "good") -> None:
        """The next page shows it, once."""
        short = message if len(message) <= LONGEST_MESSAGE else f"{message[:LONGEST_MESSAGE]}…"
        self.request.session["message"] = [tone, short]

    def go(self, path: str, message: str = "", tone: str = "good") -> Response:
        """After a change: on to a page of the console, and never to another site."""
        path = path if re.fullmatch(r"/(?![/\\])[!-~]*", path) else "/"
        if message:
            self.tell(message, tone)
        if in_place(self.request):
            return Response(status_code=204, headers={"location": path})
        return RedirectResponse(path, 303)


@dataclass
class Visit(Guest):
    operator: Operator

    @property
    def actor(self) -> str:
        return self.operator.actor

    @cached_property
    def shop(self) -> Shop:
        """The one named in the path."""
        return self.own(self.request.path_params["shop"])

    @cached_property
    def shops(self) -> dict[str, Shop]:
        own = (shop for shop in self.agent.shops() if self.operator.has(shop.id))
        return {shop.id: shop for shop in sorted(own, key=lambda shop: shop.name.casefold())}

    def own(self, shop_id: str) -> Shop:
        if not self.operator.has(shop_id):
            raise HTTPException(403, "That shop is not one of yours. An admin can give you access to it.")
        try:
            return self.agent.shop(shop_id)
        except InputError:
            raise HTTPException(404, f"There is no shop {shop_id!r}.") from None

    def scope(self, shop_id: str | None) -> Sequence[str] | None:
        """The shop asked for, or else all of the operator's."""
        return [self.own(shop_id).id] if shop_id else self.operator.shops

    def fragment(self, template: str, /, **context: Any) -> HTMLResponse:
        shop = self.shop if "shop" in self.request.path_params else None
        shared = {"me": self.operator, "shop": shop, "url": self.request.url}
        return super().fragment(template, **shared | context)

    def page(self, template: str, /, **context: Any) -> HTMLResponse:
        message = None if in_place(self.request) else self.request.session.pop("message", None)
        paused = standing_pauses(self.agent, self.operator.shops)
        return self.fragment(template, message=message, paused=paused, shops=self.shops, **context)

    def go_in_shop(self, page: str, message: str, tone: str = "good") -> Response:
        return self.go(f"/shops/{self.shop.id}/{page}", message, tone)


async def _guest(request: Request) -> Guest:
    await _check_csrf(guest := Guest(request))
    return guest


def _at_least(role: Role, every_shop: bool = False) -> Callable[[Request], Awaitable[Visit]]:
    async def admit(request: Request) -> Visit:
        visit = Visit(request, request.state.operator)
        if not visit.operator.token:
            await _check_csrf(visit)
        if not visit.operator.can(role):
            raise HTTPException(403, f"This needs the {role} role, and yours is {visit.operator.role}.")
        if every_shop and visit.operator.shops is not None:
            raise HTTPException(403, "This needs an admin of every shop.")
        if "shop" in request.path_params:
            await run_in_threadpool(lambda: visit.shop)
        return visit

    return admit


async def _check_csrf(guest: Guest) -> None:
    request = guest.request
    if request.method not in ("GET", "HEAD"):
        given = request.headers.get("x-csrf-token") or (await request.form()).get("csrf_token", "")
        if not guest.csrf(str(given)).validate():
            raise HTTPException(403, "This page has been open too long. Reload it, and try again.")


Anyone = Annotated[Guest, Depends(_guest)]
Viewer = Annotated[Visit, Depends(_at_least(Role.VIEWER))]
Approver = Annotated[Visit, Depends(_at_least(Role.APPROVER))]
Admin = Annotated[Visit, Depends(_at_least(Role.ADMIN))]
Owner = Annotated[Visit, Depends(_at_least(Role.ADMIN, every_shop=True))]
