"""Shops' app secrets and tokens: encrypted in the store, refreshed under a lease that outlives a crash."""

import base64
import os
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

from cryptography.fernet import Fernet, InvalidToken
from pydantic import TypeAdapter, ValidationError
from sqlalchemy import Connection, select, update

from agent.context import Agent
from agent.shop import Shop
from agent.store.database import Record, upsert
from agent.store.tables import credentials
from connectors.errors import InputError, PauseShop, TryLater
from connectors.marketplaces.account import Account
from connectors.marketplaces.connector import ApiConnector
from connectors.marketplaces.registry import MARKETPLACES
from connectors.marketplaces.session import ShopFacts
from connectors.marketplaces.transport import Sleep

KEY_FILE = "credentials.key"
KEY_VARIABLE = "PRICEPILOT_CREDENTIALS_KEY"

# A lease, not a transaction: on SQLite one shop's slow refresh would hold up every other shop's writes.
LEASE = timedelta(minutes=3)  # longer than a call with all its retries
_GIVEN_UP = datetime(2000, 1, 1, tzinfo=UTC)
_POLLS, _POLL_SECONDS = 100, 0.2


@dataclass(frozen=True)
class Link:
    """A shop's tie to its marketplace."""

    shop: str  # sealed in, so that a row copied to another shop is of no use
    marketplace: str
    currency: str
    account: Account
    version: Literal[1] = 1


_LINKS = TypeAdapter(Link)


def connector_for(agent: Agent, shop: Shop, sleep: Sleep = time.sleep) -> ApiConnector | None:
    """None for a shop that was never connected. Makes no call to the marketplace."""
    vault = Vault(agent, shop.id, sleep)
    if (link := vault.link()) is None:
        return None
    if (link.marketplace, link.currency) != (shop.marketplace, shop.currency):
        raise PauseShop(
            f"{shop.id} was connected as a {link.marketplace} shop in {link.currency}, but its settings "
            f"now say {shop.marketplace} and {shop.currency}."
        )
    facts = ShopFacts(shop.id, link.currency, shop.zone, agent.buyer_secret)
    return ApiConnector(MARKETPLACES[link.marketplace], vault, facts, agent.clock, sleep)


class Vault:
    """One shop's row of `credentials`, as a `connectors.marketplaces.account.AccountStore`."""

    def __init__(self, agent: Agent, shop_id: str, sleep: Sleep = time.sleep) -> None:
        self._agent = agent
        self._shop_id = shop_id
        self._sleep = sleep
        self._row = select(credentials).filter_by(shop=shop_id)
        self._update = update(credentials).filter_by(shop=shop_id)
        self._held: tuple[bytes, datetime] | None = None  # what was stored at locking, and the lease's end

    def link(self) -> Link | None:
        with self._agent.store.read() as db:
            row = db.execute(self._row).first()
        return self._open(row.ciphertext) if row else None

    def replace(self, db: Connection, link: Link) -> None:
        """A new consent, which overrides any refresh under way."""
        upsert(db, credentials, [{"shop": self._shop_id, **self._columns(link)}])

    def load(self) -> tuple[Account, bool]:
        with self._agent.store.read() as db:
            row = self._existing(db.execute(self._row).first())
        return self._open(row.ciphertext).account, row.refreshing_until is not None and not self._leased(row)

    def lock(self) -> Account:
        for _ in range(_POLLS):
            with self._agent.store.write() as db:
                row = self._existing(db.execute(self._row.with_for_update()).first())
                if not self._leased(row):
                    self._held = row.ciphertext, self._agent.clock() + LEASE
                    db.execute(self._update.values(refreshing_until=self._held[1]))
                    return self._open(row.ciphertext).account
            self._sleep(_POLL_SECONDS)
        raise TryLater("Another process is refreshing this shop's tokens.")

    def unlock(self, account: Account | None) -> None:
        if self._held is None:
            return
        ciphertext, lease = self._held
        unchanged = self._update.filter_by(ciphertext=ciphertext)
        with self._agent.store.write() as db:
            if account is None:
                db.execute(unchanged.filter_by(refreshing_until=lease).values(refreshing_until=_GIVEN_UP))
            else:  # also after the lease has run out: these may be the only tokens that work
                old = self._open(ciphertext)
                db.execute(
                    unchanged.values(self._columns(Link(old.shop, old.marketplace, old.currency, account)))
                )
        self._held = None

    def _leased(self, row: Record) -> bool:
        """A lease that ends implausibly far ahead was taken under a wrong clock."""
        now = self._agent.clock()
        return row.refreshing_until is not None and now < row.refreshing_until < now + 2 * LEASE

    def _existing(self, row: Record | None) -> Record:
        if row is None:
            raise PauseShop(f"The shop is not connected. Run `pricepilot connect {self._shop_id}`.")
        return row

    def _columns(self, link: Link) -> dict[str, object]:
        return {
            "ciphertext": _cipher(self._agent).encrypt(_LINKS.dump_json(link)),
            "consent_expires_at": link.account.tokens.consent_expires_at,
            "refreshing_until": None,
            "updated_at": self._agent.clock(),
        }

    def _open(self, ciphertext: bytes) -> Link:
        try:
            link = _LINKS.validate_json(_cipher(self._agent).decrypt(ciphertext))
        except (InvalidToken, ValidationError):
            link = None
        if link is None or link.shop != self._shop_id:
            raise PauseShop(
                f"The stored tokens can't be opened with this key. Put back {KEY_FILE}, "
                f"set {KEY_VARIABLE}, or run `pricepilot connect {self._shop_id}`."
            )
        return link


def _cipher(agent: Agent) -> Fernet:
    try:
        return Fernet(os.environ.get(KEY_VARIABLE) or base64.urlsafe_b64encode(agent.key(KEY_FILE)))
    except ValueError:
        raise InputError(f"{KEY_VARIABLE} must be 32 bytes in base64, and {KEY_FILE} 32 bytes.") from None
