"""One marketplace's way of signing calls, reporting errors and issuing tokens."""

import hmac
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import httpx

from connectors.errors import ConnectorError
from connectors.marketplaces.account import Account, App, Tokens
from connectors.marketplaces.transport import Clock, Json, Lane, Sleep, Transport


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    query: Json = field(default_factory=dict)  # values of None or "" are left out
    body: Json | None = None
    lane: Lane = Lane.READ


@dataclass(frozen=True)
class Consent:
    """What the link to a marketplace's consent page is made of."""

    state: str
    currency: str  # the shop's; some markets have a consent page of their own
    callback: str  # the app's redirect address, or its service ID where the redirect is fixed


def hmac_sha256(secret: str, message: str) -> str:
    return hmac.digest(secret.encode(), message.encode(), "sha256").hex()


def classes(codes: Mapping[type[ConnectorError], str]) -> dict[str, type[ConnectorError]]:
    """The class of each error code, from the space-separated codes of each class."""
    return {code: kind for kind, listed in codes.items() for code in listed.split()}


def given(values: Json) -> Json:
    return {name: value for name, value in values.items() if value not in (None, "")}


class Api(ABC):
    per_second: ClassVar[Mapping[Lane, float]]
    key_name: ClassVar[str] = "App key"
    secret_name: ClassVar[str] = "App secret"
    callback_name: ClassVar[str] = "Redirect URL, as set in the app"

    def __init__(self, clock: Clock, sleep: Sleep) -> None:
        self.clock = clock
        self.transport = Transport(self.per_second, clock, sleep)

    def send(self, call: Call, account: Account) -> Json:
        return self.transport.send(lambda: self.sign(call, account), self.unwrap, call.lane, account.secrets)

    def ask_for_tokens(self, sign: Callable[[], httpx.Request], app: App, proof: str) -> Json:
        """Repeated like a read: if a lost answer spent the proof, asking again is the only way to see it."""
        return self.transport.send(sign, self.unwrap, Lane.READ, (app.secret, proof))

    @abstractmethod
    def sign(self, call: Call, account: Account) -> httpx.Request: ...

    @abstractmethod
    def unwrap(self, reply: Json) -> Json:
        """The useful part of a reply, or its error raised in the class that says what to do."""

    @abstractmethod
    def consent_url(self, app: App, consent: Consent) -> str: ...

    @abstractmethod
    def accounts(self, app: App, callback: Mapping[str, str]) -> list[Account]:
        """The shops that a consent covers, from the query of the address that it redirected to."""

    @abstractmethod
    def refresh(self, account: Account) -> Tokens: ...
