"""HTTP to one marketplace for one shop: pacing, bounded retries, and errors that hold no secret."""

import json
import logging
import time
from collections.abc import Callable, Collection, Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from enum import Enum, auto
from functools import cache
from typing import Any

import httpx
import tenacity

from connectors.errors import ConnectorError, TryLater
from connectors.marketplaces.account import is_loopback
from connectors.marketplaces.errors import NotApplied, Refused, Unanswered

Json = dict[str, Any]
Clock = Callable[[], datetime]
Sleep = Callable[[float], object]

ATTEMPTS = 8
LONGEST_WAIT = 30.0  # seconds; a shop told to wait longer gives up its turn instead of holding a worker
LONGEST_CALL = 90.0  # seconds, retries included
_LONGEST_BAR = 3600.0  # seconds, whatever the marketplace asks: a rollback may be waiting
_TIMEOUT = httpx.Timeout(30.0, connect=10.0)
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)
_backoff = tenacity.wait_exponential_jitter(initial=1, max=8)
_ssl_context = cache(httpx.create_ssl_context)


class Lane(Enum):
    """Kinds of call, each with a rate of its own."""

    READ = auto()
    REPORT = auto()
    WRITE = auto()


def _drop_queries(record: logging.LogRecord) -> bool:
    """httpx logs every URL, and these carry tokens and app secrets in their queries."""
    if isinstance(record.args, tuple):
        record.args = tuple(a.copy_with(query=None) if isinstance(a, httpx.URL) else a for a in record.args)
    return True


logging.getLogger("httpx").addFilter(_drop_queries)


class Transport:
    def __init__(self, per_second: Mapping[Lane, float], clock: Clock, sleep: Sleep) -> None:
        self._per_second = per_second
        self._clock = clock
        self._sleep = sleep
        self._next_turn = dict.fromkeys(Lane, 0.0)
        self._barred_until: dict[Lane, datetime] = {}
        self._clients: dict[bool, httpx.Client] = {}

    def send(
        self,
        sign: Callable[[], httpx.Request],
        unwrap: Callable[[Json], Json],
        lane: Lane,
        secrets: Collection[str],
    ) -> Json:
        """Signs each attempt afresh. A write is repeated only when it surely did nothing."""
        if lane in self._barred_until and self._clock() < self._barred_until[lane]:
            raise TryLater(f"The marketplace asked for no calls until {self._barred_until[lane]:%H:%M %Z}.")
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(
                NotApplied if lane is Lane.WRITE else (NotApplied, Unanswered)
            ),
            stop=tenacity.stop_after_attempt(ATTEMPTS) | tenacity.stop_before_delay(LONGEST_CALL),
            wait=_wait,
            sleep=self._pause,
            reraise=True,
        )

        def attempt() -> Json:
            self._await_turn(lane)
            request = sign()
            try:
                return self._exchange(request, unwrap)
            except ConnectorError as error:
                message = f"{request.url.path}: {error}"
                for secret in filter(None, secrets):  # some error messages quote the request
                    message = message.replace(secret, "***")
                error.args = (message,)
                if isinstance(error, NotApplied) and error.wait > LONGEST_WAIT:
                    self._barred_until[lane] = self._clock() + timedelta(
                        seconds=min(error.wait, _LONGEST_BAR)
                    )
                    raise TryLater(message) from None
                raise

        return retrying(attempt)

    def close(self) -> None:
        while self._clients:
            self._clients.popitem()[1].close()

    def _exchange(self, request: httpx.Request, unwrap: Callable[[Json], Json]) -> Json:
        request.extensions["timeout"] = _TIMEOUT.as_dict()
        try:
            response = self._client(request.url).send(request)
        except _NEVER_SENT as error:
            raise NotApplied(f"no connection ({type(error).__name__})") from None
        except httpx.HTTPError as error:
            raise Unanswered(f"no answer ({type(error).__name__})") from None

        status = f"HTTP {response.status_code}"
        asked_wait = response.headers.get("retry-after", "")
        wait = float(asked_wait) if asked_wait.isdecimal() else 0.0
        if response.status_code == httpx.codes.TOO_MANY_REQUESTS:
            raise NotApplied(f"throttled ({status})", wait)
        if response.is_server_error:
            raise Unanswered(status)
        try:
            body = json.loads(response.content, parse_float=Decimal)
            data = unwrap(body)  # the body tells the error, whatever the status
        except NotApplied as error:
            error.wait = max(error.wait, wait)
            raise
        except (ValueError, LookupError, TypeError, AttributeError):
            raise Unanswered(f"{status} with a body that is not the API's") from None
        if not response.is_success:
            raise Refused(status)
        return data

    def _client(self, url: httpx.URL) -> httpx.Client:
        local = is_loopback(url.host)  # a proxy can't reach this machine's loopback
        if local not in self._clients:
            self._clients[local] = httpx.Client(verify=_ssl_context(), trust_env=not local)
        return self._clients[local]

    def _await_turn(self, lane: Lane) -> None:
        self._pause(self._next_turn[lane] - time.monotonic())
        self._next_turn[lane] = time.monotonic() + 1 / self._per_second[lane]

    def _pause(self, seconds: float) -> None:
        if seconds > 0:
            self._sleep(seconds)


def _wait(state: tenacity.RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    return max(_backoff(state), error.wait if isinstance(error, NotApplied) else 0.0)
