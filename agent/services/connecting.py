"""Giving a shop access to its marketplace's API."""

import secrets
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from urllib.parse import parse_qsl

from babel.numbers import get_territory_currencies
from sqlalchemy import select

from agent.config import check_shop_id
from agent.context import Agent
from agent.credentials import Link, Vault
from agent.services import audit, pauses, shops
from agent.store import tables
from connectors.errors import InputError, PauseShop
from connectors.marketplaces.account import Account, App
from connectors.marketplaces.api import Consent
from connectors.marketplaces.errors import expected_replies
from connectors.marketplaces.registry import MARKETPLACES
from connectors.marketplaces.transport import Sleep

_CONNECTED = "connected"


def stored_link(agent: Agent, shop_id: str) -> Link | None:
    """None also where the key is lost, since a new consent is the cure for that."""
    with suppress(PauseShop):
        return Vault(agent, shop_id).link()
    return None


@dataclass(frozen=True)
class Invitation:
    """One attempt at consent: send the seller to `url`, then give `accept` the address they land on."""

    agent: Agent
    shop_id: str
    marketplace: str
    app: App
    currency: str | None = None
    sleep: Sleep = time.sleep
    state: str = field(default_factory=lambda: secrets.token_urlsafe(16))

    def __post_init__(self) -> None:
        check_shop_id(self.shop_id)

    def url(self, callback: str) -> str:
        api = MARKETPLACES[self.marketplace].api(self.agent.clock, self.sleep)
        return api.consent_url(self.app, Consent(self.state, self.currency or "", callback))

    def accept(self, landed_on: str) -> list[Account]:
        """The seller's shops that this one could be."""
        query = dict(parse_qsl(landed_on.strip().partition("?")[2].partition("#")[0]))
        if query.get("code") in (None, "null"):
            raise InputError("That address holds no code. Give consent, then paste the whole address.")
        if query.get("state") != self.state:
            raise InputError("That address comes from another attempt. Use the link of this one.")
        api = MARKETPLACES[self.marketplace].api(self.agent.clock, self.sleep)
        with closing(api.transport), expected_replies():
            offered = api.accounts(self.app, query)
        # Another seller's shop under this name would be sent this shop's prices.
        known = _last_seller(self.agent, self.shop_id)
        fitting = [
            account
            for account in offered
            if self.currency in (None, currency_of(account)) and known in (None, account.shop_id)
        ]
        if not fitting:
            wanted = f"shop {known}" if known else f"a shop in {self.currency or 'any currency'}"
            raise InputError(f"{self.shop_id} is {wanted}, but the consent is for {_listed(offered)}.")
        return fitting

    def complete(self, account: Account, actor: str, timezone: str | None = None) -> None:
        agent, currency = self.agent, currency_of(account)
        for other in agent.shops():
            link = stored_link(agent, other.id) if other.id != self.shop_id else None
            if link and (link.marketplace, link.account.shop_id) == (self.marketplace, account.shop_id):
                # The new consent may have ended the old tokens, so that shop gets the new ones.
                self._store(Link(other.id, link.marketplace, link.currency, account), actor)
                raise InputError(
                    f"This shop is connected already, as {other.id}, whose consent is now renewed."
                )
        shops.ensure_shops(agent, self.shop_id)
        settings = {"marketplace": self.marketplace, "currency": currency}
        shops.update_shop(
            agent, self.shop_id, actor, **settings, **({"timezone": timezone} if timezone else {})
        )
        self._store(Link(self.shop_id, self.marketplace, currency, account), actor)

    def _store(self, link: Link, actor: str) -> None:
        with self.agent.changing(link.shop) as (db, shop):
            Vault(self.agent, shop.id).replace(db, link)
            audit.record(db, shop, actor, _CONNECTED, f"{link.marketplace} {describe(link.account)}")
            pauses.lift(db, shop, tables.PauseCause.MARKETPLACE, actor)
            shop.touch(db)


def _last_seller(agent: Agent, shop_id: str) -> str | None:
    """The marketplace's ID of the shop. The audit log has it even once the tokens or their key are gone."""
    log = tables.audit
    query = select(log.c.detail).filter_by(shop=shop_id, action=_CONNECTED).order_by(log.c.id.desc())
    with agent.store.read() as db:
        detail: str | None = db.scalar(query.limit(1))
    return detail and detail.rpartition(" shop ")[2].removesuffix(")")


def currency_of(account: Account) -> str:
    if currencies := get_territory_currencies({"UK": "GB"}.get(account.region, account.region)):
        return str(currencies[-1])
    raise InputError(f"The marketplace puts this shop in {account.region!r}, whose currency is unknown.")


def describe(account: Account) -> str:
    return f"{account.shop_name} ({account.region}, shop {account.shop_id})".strip()


def _listed(accounts: Sequence[Account]) -> str:
    return ", ".join(map(describe, accounts)) or "no shop"
