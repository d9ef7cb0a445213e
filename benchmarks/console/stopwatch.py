"""Requests that are timed, and counted towards the routes that they cover."""

import re
import time
from statistics import median
from typing import Any, NamedTuple

import httpx
from fastapi.routing import iter_route_contexts

from agent.context import Agent
from agent.services import tokens
from agent.store.access import Role
from agent.web.app import create_app
from benchmarks.console.made_up import ACTOR
from benchmarks.console.stores import SHOP

REPEATS, REPEAT_SECONDS = 5, 1.5


class Timing(NamedTuple):
    """In milliseconds. The CPU is of client and server together, and suffers least from other load."""

    first: float
    usual: float
    cpu: float


class Stopwatch:
    """A request is written as "METHOD /route?query", with `{names}` from `values`. `~` is a shop's path."""

    def __init__(self, agent: Agent, browser: httpx.Client) -> None:
        self.agent, self._browser = agent, browser
        self.values: dict[str, object] = {"shop": SHOP}
        self.timings: dict[str, Timing] = {}
        self._covered: set[str] = set()
        self._bearer = {"authorization": f"Bearer {tokens.create(agent, ACTOR, ACTOR, 'script', Role.ADMIN)}"}
        self.renew_csrf("/account")

    def renew_csrf(self, page: str) -> None:
        """Signing in or out starts a new session."""
        token = re.findall(r'name="csrf_token" value="([^"]+)"', self._browser.get(page).text)[0]
        self._browser.headers["x-csrf-token"] = token

    def read(self, request: str, note: str = "", **options: Any) -> httpx.Response:
        """Sent again and again, for as long as `REPEATS` and `REPEAT_SECONDS` allow."""
        return self._time(request, note, REPEATS, options)

    def act(self, request: str, note: str = "", id: object = None, **options: Any) -> httpx.Response:
        """Sent once, since it changes something."""
        self.values["id"] = id
        return self._time(request, note, 1, options)

    def untimed(self) -> list[str]:
        routes = iter_route_contexts(create_app(self.agent).routes)
        served = {f"{method} {route.path}" for route in routes for method in route.methods or ()}
        plain = {route.replace(":path}", "}") for route in served if not route.startswith("HEAD")}
        return sorted(plain - self._covered)

    def _time(self, request: str, note: str, repeats: int, options: dict[str, Any]) -> httpx.Response:
        template = request.replace("~", "/shops/{shop}")
        method, address = template.format(**self.values).split()
        headers = self._bearer if address.startswith("/api") else None
        walls: list[float] = []
        cpus: list[float] = []
        while len(walls) < repeats and sum(walls) < 1000 * REPEAT_SECONDS:
            started, used = time.perf_counter(), time.process_time()
            answer = self._browser.request(method, address, headers=headers, **options)
            walls.append(1000 * (time.perf_counter() - started))
            cpus.append(1000 * (time.process_time() - used))
            turned_away = answer.headers.get("location", "").startswith("/signin") and address != "/signout"
            if answer.is_error or turned_away:
                raise RuntimeError(f"{method} {address} gave {answer.status_code}: {answer.text[-400:]}")
        self._covered.add(template.partition("?")[0])
        name = f"{request} ({note})" if note else request
        self.timings[name] = Timing(walls[0], median(walls[1:] or walls), median(cpus[1:] or cpus))
        return answer
