"""TikTok Shop's signatures, errors and tokens."""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import ClassVar

import httpx

from connectors.errors import ConnectorError, NotPermitted, PauseShop, TryLater
from connectors.marketplaces import paging
from connectors.marketplaces.account import Account, App, Tokens
from connectors.marketplaces.api import Api, Call, Consent, classes, given, hmac_sha256
from connectors.marketplaces.errors import Locked, NotApplied, Refused, TokenRejected, Unanswered
from connectors.marketplaces.transport import Json, Lane
from connectors.marketplaces.values import from_seconds, seconds

PAGE = 100
_HOST = "https://open-api.tiktokglobalshop.com"
_AUTH_HOST = "https://auth.tiktok-shops.com"
_CLASS_OF = classes(
    {
        TokenRejected: "105002",
        PauseShop: "106001 101000 106013 36009033 36004004 36004001 36004005",
        NotPermitted: "105005",
        NotApplied: "36009002",
        Unanswered: "36009003 36009007",
        Locked: "12052038 12019045 17029022",
    }
)
# One code has many causes, told apart only by its message.
_SHARED_CODE = "36009004"
_CAUSES: dict[str, type[ConnectorError]] = {
    "timestamp": TryLater,
    "x-tts-access-token": TokenRejected,
    "app_key": PauseShop,
    "signature": PauseShop,
    "shop_cipher": PauseShop,
}


def page_of(data: Json, field: str) -> paging.Page:
    return paging.Page(
        data.get(field) or [], data.get("next_page_token") or None, data.get("total_count") or 0
    )


def listed(call: Callable[..., Json], field: str) -> Iterator[Json]:
    """The rows of every page. `call` takes the page's size and token."""
    return paging.rows(lambda token: page_of(call(page_size=PAGE, page_token=token), field))


def signature(secret: str, path: str, query: Json, body: str) -> str:
    return hmac_sha256(
        secret, "".join([secret, path, *(f"{name}{query[name]}" for name in sorted(query)), body, secret])
    )


class TikTokApi(Api):
    per_second: ClassVar = {Lane.READ: 5.0, Lane.REPORT: 1.0, Lane.WRITE: 2.0}
    callback_name = "Service ID"

    def sign(self, call: Call, account: Account) -> httpx.Request:
        app = account.app
        query = given(
            {
                **call.query,
                "shop_cipher": account.cipher,
                "app_key": app.key,
                "timestamp": seconds(self.clock()),
            }
        )
        body = "" if call.body is None else json.dumps(given(call.body), separators=(",", ":"))
        return httpx.Request(
            call.method,
            app.address(_HOST, call.path),
            params={**query, "sign": signature(app.secret, call.path, query, body)},
            headers={"x-tts-access-token": account.tokens.access, "content-type": "application/json"},
            content=body,
        )

    def unwrap(self, reply: Json) -> Json:
        code, message = str(reply["code"]), reply.get("message") or ""
        if code == "0":
            return reply.get("data") or {}
        causes = (
            kind for words, kind in _CAUSES.items() if code == _SHARED_CODE and words in message.lower()
        )
        raise next(causes, _CLASS_OF.get(code, Refused))(f"{code}: {message}")

    def consent_url(self, app: App, consent: Consent) -> str:
        host = (
            "https://services.us.tiktokshop.com"
            if consent.currency == "USD"
            else "https://services.tiktokshop.com"
        )
        query = {"service_id": consent.callback, "state": consent.state}
        return str(httpx.URL(app.address(host, "/open/authorize"), params=query))

    def accounts(self, app: App, callback: Mapping[str, str]) -> list[Account]:
        tokens = self._tokens("get", app, "authorized_code", "auth_code", callback["code"])
        shops = self.send(Call("GET", "/authorization/202309/shops"), Account(app, tokens, shop_id=""))
        return [
            Account(
                app,
                tokens,
                shop["id"],
                region=shop["region"],
                shop_name=shop["name"],
                cipher=shop["cipher"],
                cross_border=shop["seller_type"] == "CROSS_BORDER",
            )
            for shop in shops.get("shops") or []
        ]

    def refresh(self, account: Account) -> Tokens:
        return self._tokens("refresh", account.app, "refresh_token", "refresh_token", account.tokens.refresh)

    def _tokens(self, action: str, app: App, grant_type: str, proof_name: str, proof: str) -> Tokens:
        url = app.address(_AUTH_HOST, f"/api/v2/token/{action}")
        query = {"app_key": app.key, "app_secret": app.secret, "grant_type": grant_type, proof_name: proof}
        reply = self.ask_for_tokens(lambda: httpx.Request("GET", url, params=query), app, proof)
        ends = (
            from_seconds(reply[f"{token}_token_expire_in"]) for token in ("access", "refresh")
        )  # not durations
        return Tokens(reply["access_token"], reply["refresh_token"], *ends)
