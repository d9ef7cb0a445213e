"""What is needed to call a marketplace for one shop, and where it is kept."""

from dataclasses import dataclass, field
from datetime import datetime
from ipaddress import ip_address
from typing import Protocol

import httpx

from connectors.errors import InputError


def parse_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    if not url.is_absolute_url:
        raise InputError(f"{text!r} is not an address such as https://example.com/path.")
    return url


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class App:
    """The seller's developer app."""

    key: str
    secret: str = field(repr=False)
    url: str | None = None  # replaces the marketplace's usual hosts: a sandbox or a regional host

    def __post_init__(self) -> None:
        if not self.key or not self.secret:
            raise InputError("The app's key and secret can't be empty.")
        if self.url is None:
            return
        url = parse_url(self.url)
        is_private = url.scheme == "https" or (url.scheme == "http" and is_loopback(url.host))
        if not is_private or url.query:
            raise InputError(f"The API address must look like https://HOST, as tokens go to it: {self.url}")

    def address(self, usual_host: str, path: str) -> str:
        return (self.url or usual_host).rstrip("/") + path


@dataclass(frozen=True)
class Tokens:
    access: str = field(repr=False)
    refresh: str = field(repr=False)
    access_expires_at: datetime
    consent_expires_at: datetime | None = None


@dataclass(frozen=True)
class Account:
    app: App
    tokens: Tokens
    shop_id: str
    region: str = ""  # two-letter country code
    shop_name: str = ""
    cipher: str = field(default="", repr=False)  # names the shop where one token covers several
    cross_border: bool = False

    @property
    def secrets(self) -> tuple[str, ...]:
        return self.app.secret, self.tokens.access, self.tokens.refresh


class AccountStore(Protocol):
    """One shop's account, shared by every process that serves the shop."""

    def load(self) -> tuple[Account, bool]:
        """The account, and whether a refresh was begun and never finished."""

    def lock(self) -> Account:
        """Wait for the sole right to refresh, and durably note that a refresh has begun."""

    def unlock(self, account: Account | None) -> None:
        """Store the outcome. None gives up the lock and leaves the refresh noted as unfinished."""
