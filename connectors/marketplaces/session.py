"""Calls for one shop, with its tokens kept fresh."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import structlog

from connectors.errors import ConnectorError, NotPermitted, PauseShop
from connectors.marketplaces.account import Account, AccountStore
from connectors.marketplaces.api import Api, Call
from connectors.marketplaces.errors import Refused, TokenRejected
from connectors.marketplaces.transport import Json, Lane

_REFRESH_AHEAD = timedelta(minutes=10)
_TOKENS_TRIED = 6


@dataclass(frozen=True)
class ShopFacts:
    name: str
    currency: str
    zone: ZoneInfo
    buyer_secret: bytes | None = field(default=None, repr=False)


class Session:
    def __init__(self, api: Api, store: AccountStore, shop: ShopFacts) -> None:
        self.api = api
        self.shop = shop
        self.features_off: dict[str, str] = {}  # feature -> why
        self.permitted: dict[str, bool] = {}  # for the features that have worked or been denied
        self._store = store
        self._unsaved: Account | None = None

    def now(self) -> datetime:
        return self.api.clock()

    def get(self, path: str, **query: object) -> Json:
        return self.call(Call("GET", path, query))

    def report(self, path: str, **query: object) -> Json:
        return self.call(Call("GET", path, query, lane=Lane.REPORT))

    def post(self, path: str, body: Json, **query: object) -> Json:
        """A read that the API wants posted."""
        return self.call(Call("POST", path, query, body))

    def write(self, path: str, body: Json, method: str = "POST") -> Json:
        return self.call(Call(method, path, body=body, lane=Lane.WRITE))

    def call(self, call: Call) -> Json:
        account = self.account()
        for _ in range(_TOKENS_TRIED):
            try:
                return self.api.send(call, account)
            except TokenRejected as error:
                reason = str(error)
            account = self._refresh(account)
        raise self._needs_consent(f"Even new tokens are rejected: {reason}")

    def account(self) -> Account:
        """Read anew for each call, so that another process's refresh or a new consent counts at once."""
        self._save()
        account, unfinished = self._store.load()
        return self._refresh(account) if unfinished or self._lapsing(account) else account

    @contextmanager
    def feature(
        self, name: str, off_on: tuple[type[ConnectorError], ...] = (NotPermitted,)
    ) -> Iterator[None]:
        """Without the permission for this block, note that and go on after it."""
        try:
            yield
        except off_on as error:
            if name not in self.features_off:
                structlog.get_logger().warning(
                    "feature_off", shop=self.shop.name, feature=name, why=str(error)
                )
            self.features_off[name] = str(error)
            if isinstance(error, NotPermitted):
                self.permitted[name] = False
        else:
            self.permitted[name] = True
            self.features_off.pop(name, None)

    def _lapsing(self, account: Account) -> bool:
        return account.tokens.access_expires_at - self.now() < _REFRESH_AHEAD

    def _refresh(self, stale: Account) -> Account:
        # Taking the lock is a committed write, so a token is never spent while the store is known to be down.
        account = self._store.lock()
        if account.tokens == stale.tokens or self._lapsing(account):
            try:
                account = replace(account, tokens=self.api.refresh(account))
            except (PauseShop, Refused, TokenRejected, NotPermitted) as error:
                self._store.unlock(account)
                raise self._needs_consent(str(error)) from None
            except Exception:
                self._store.unlock(None)
                raise
        self._unsaved = account
        self._save()
        return account

    def _save(self) -> None:
        """The old refresh token may be spent, so the new one is held here until the store has taken it."""
        if self._unsaved is not None:
            self._store.unlock(self._unsaved)
            self._unsaved = None

    def _needs_consent(self, reason: str) -> PauseShop:
        return PauseShop(
            f"{reason.rstrip('.')}. Run `pricepilot connect {self.shop.name}` to give consent again."
        )
