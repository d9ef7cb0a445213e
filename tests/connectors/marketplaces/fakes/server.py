"""What the fake marketplaces share: a loopback HTTP server, tokens that expire, and injected faults.

The fakes are written from the marketplaces' documentation and share no code with the connectors. Where that
leaves a behaviour open, they take the one that would hurt a careless client most.
"""

import hashlib
import hmac
import json
import random
import re
import secrets
import threading
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum, auto
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlencode, urlsplit

APP_KEY = "100200"
APP_SECRET = "app-secret-7f3a9c"
CALLBACK = "https://seller.example/callback"


class Fault(Enum):
    THROTTLED = auto()  # HTTP 429
    BROKEN = auto()  # HTTP 502 with a web page
    BUSY = auto()  # a transient error under HTTP 200
    LOST_ANSWER = auto()  # the call takes effect, then the connection drops
    EXPIRED_TOKEN = auto()
    SHIFTED_ROWS = auto()  # an order just listed changes again, so the later ones move up a place
    STALLED = auto()  # the call takes effect, and no answer ever comes


FAILURES = [Fault.THROTTLED, Fault.BROKEN, Fault.BUSY, Fault.LOST_ANSWER, Fault.EXPIRED_TOKEN]


class ApiError(Exception):
    def __init__(self, code, message="", status=200, **more):
        self.code, self.message, self.status, self.more = code, message, status, more


class Redirect(Exception):
    def __init__(self, address, **query):
        self.address = f"{address}{'&' if '?' in address else '?'}{urlencode(query)}"


@dataclass
class Request:
    method: str
    path: str
    lists: dict  # the query, each name with all its values
    headers: dict
    body: bytes

    def __post_init__(self):
        self.query = {name: values[-1] for name, values in self.lists.items()}

    @property
    def json(self):
        return json.loads(self.body, parse_float=Decimal)


def sign(message):
    return hmac.new(APP_SECRET.encode(), message, hashlib.sha256).hexdigest()


def need(condition, code, message="", **more):
    if not condition:
        raise ApiError(code, message, **more)


def route(method, pattern, permission=None):
    """Marks a handler. One without a permission needs no access token."""

    def mark(handler):
        handler.route = method, re.compile(pattern), permission
        return handler

    return mark


class FakeMarketplace:
    access_life: int
    refresh_life: int

    def __init__(self, shop, seed=0):
        self.shop = shop
        self.seller_id = 7654321
        self.calls, self.faults_injected = Counter(), Counter()
        self.fault_rate = 0.0
        self.denied = set()  # permissions
        self.retry_after = None
        self.issued = []  # every code and token, for tests that look for leaks
        self.access_tokens, self.refresh_tokens, self.codes = {}, {}, {}
        self.last_listed = []
        self._planned = []
        self._random = random.Random(seed)
        self._lock, self._closing = threading.Lock(), threading.Event()
        handlers = (getattr(self, name) for name in dir(type(self)))
        self._routes = [(*handler.route, handler) for handler in handlers if hasattr(handler, "route")]

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"fake": self}))
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def fail(self, path, fault, times=1, after=0):
        """The next calls whose path matches meet this Fault or ApiError, once `after` of them have passed."""
        self._planned += [(path, None)] * after + [(path, fault)] * times

    def count(self, path=""):
        return sum(calls for called, calls in self.calls.items() if re.search(path, called))

    def issue(self, tokens, life):
        token = secrets.token_hex(12)
        tokens[token] = self.shop.now + life
        self.issued.append(token)
        return token

    def valid(self, tokens, token):
        return tokens.get(token, 0) > self.shop.now

    def redeem(self, code):
        return self.codes.pop(code, 0) > self.shop.now

    def answer(self, request):
        """The status, headers and body; None to drop the connection."""
        with self._lock:
            self.shop.catch_up()
            self.calls[request.path] += 1
            fault = self._next_fault(request)
            answer = self._serve(request, fault)
        if fault is Fault.STALLED:
            self._closing.wait(5)
        return None if fault in (Fault.LOST_ANSWER, Fault.STALLED) else answer

    def _next_fault(self, request):
        for planned in self._planned:
            if re.search(planned[0], request.path):
                self._planned.remove(planned)
                return planned[1]
        if self._random.random() < self.fault_rate:
            fault = self._random.choice(FAILURES)
            self.faults_injected[fault] += 1
            return fault
        # Shifting rows fail no call, so they come on top of the rate.
        if self.last_listed and self._random.random() < self.fault_rate:
            self.faults_injected[Fault.SHIFTED_ROWS] += 1
            return Fault.SHIFTED_ROWS
        return None

    def _serve(self, request, fault):
        if fault is Fault.THROTTLED:
            return 429, {"Retry-After": self.retry_after} if self.retry_after else {}, b"Too Many Requests"
        if fault is Fault.BROKEN:
            return 502, {}, b"<html>Bad Gateway</html>"
        if fault is Fault.EXPIRED_TOKEN:
            self.access_tokens.clear()
        if fault is Fault.SHIFTED_ROWS and self.last_listed:
            self.shop.change(self._random.choice(self.last_listed), at=self.shop.now + 1)
            self.last_listed = []
        try:
            if fault is Fault.BUSY or isinstance(fault, ApiError):
                raise self.busy if fault is Fault.BUSY else fault
            status, body = 200, self._dispatch(request)
        except Redirect as redirect:
            return 302, {"Location": redirect.address}, b""
        except ApiError as error:
            status, body = error.status, self.failure(error)
        return status, {"Content-Type": "application/json"}, json.dumps(body, default=float).encode()

    def _dispatch(self, request):
        for method, pattern, permission, handler in self._routes:
            if request.method == method and (match := pattern.fullmatch(request.path)):
                if permission is None:
                    return handler(request)
                self.authenticate(request)
                if permission in self.denied:
                    raise self.not_permitted
                return self.success(handler(request, *match.groups()), request)
        raise ApiError("not_found", f"No {request.method} {request.path}", 404)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        address = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("content-length") or 0))
        query = parse_qs(address.query, keep_blank_values=True)
        answer = self.fake.answer(Request(self.command, address.path, query, self.headers, body))
        if answer is None:
            self.close_connection = True
            return
        status, headers, content = answer
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = serve

    def log_message(self, *_):
        pass
