"""Shopee's signatures, errors and tokens."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import timedelta
from typing import ClassVar

import httpx

from connectors.errors import ConnectorError, InputError, NotPermitted, PauseShop, TryLater
from connectors.marketplaces import paging
from connectors.marketplaces.account import Account, App, Tokens, parse_url
from connectors.marketplaces.api import Api, Call, Consent, classes, given, hmac_sha256
from connectors.marketplaces.errors import Locked, NotApplied, Refused, TokenRejected, Unanswered
from connectors.marketplaces.session import Session
from connectors.marketplaces.transport import Json, Lane
from connectors.marketplaces.values import from_seconds, seconds

PAGE = 100
_HOST = "https://partner.shopeemobile.com"
_PREFIX = "/api/v2/"

# The misspellings are Shopee's.
_CLASS_OF = classes(
    {
        TokenRejected: "invalid_acceess_token invalid_access_token",
        PauseShop: "error_sign error_auth invalid_code invalid_partner_id refresh_token_expired shop_banned "
        "error_shop_refresh_token shop_access_expired shop_no_linked partner_shop_no_link "
        "error_partner_key_expired error_api_call_restricted error_kyc_auth source_ip_undeclared",
        NotPermitted: "error_api_permission error_ashop_api_permission error_permission",
        TryLater: "error_limit",  # the app's quota for the day
        Unanswered: "error_server error_network error_system_busy error_inner",
        Locked: "error_cannt_edit_price_in_promotion error_in_item_promotion_item_price_lock "
        "error_cannot_update_price_in_promotion error_update_admin_discount error_update_streaming_discount",
    }
)
# Two codes have many causes, told apart only by their message.
_CAUSES: dict[tuple[str, str], type[ConnectorError]] = {
    ("error_auth", "access_token"): TokenRejected,
    ("error_auth", "no permission"): NotPermitted,
    ("error_auth", "try again"): Unanswered,
    ("error_param", "timestamp"): TryLater,
}


def error_for(code: str, message: str) -> ConnectorError:
    bare = code.rpartition(".")[2]
    by_message = (
        kind for (name, words), kind in _CAUSES.items() if name == bare and words in message.lower()
    )
    kind = NotApplied if "rate_limit" in code else next(by_message, _CLASS_OF.get(bare, Refused))
    return kind(f"{code}: {message}")


def numbered(session: Session, path: str, field: str, **query: object) -> Iterator[Json]:
    """The rows of a list whose pages count from 1."""

    def fetch(token: str | None) -> paging.Page:
        number = int(token or 1)
        data = session.get(path, page_no=number, page_size=PAGE, **query)
        return paging.Page.numbered(data.get(field), number, data.get("more", False))

    return paging.rows(fetch)


class ShopeeApi(Api):
    per_second: ClassVar = {Lane.READ: 10.0, Lane.REPORT: 1.0, Lane.WRITE: 5.0}
    key_name = "Partner ID"
    secret_name = "Partner key"

    def sign(self, call: Call, account: Account) -> httpx.Request:
        shop = {"access_token": account.tokens.access, "shop_id": account.shop_id}
        return self._signed(call, account.app, shop)

    def unwrap(self, reply: Json) -> Json:
        if reply["error"]:
            raise error_for(reply["error"], reply.get("message") or "")
        data = reply.get("response") or reply  # tokens and shop details come at the top level
        return {"rows": data} if isinstance(data, list) else data

    def consent_url(self, app: App, consent: Consent) -> str:
        if not app.key.isdecimal():
            raise InputError("Shopee's partner ID is a number.")
        if app.url:  # every API host has this older page, which knows no state of its own
            redirect = parse_url(consent.callback).copy_add_param("state", consent.state)
            return str(
                self._signed(Call("GET", "shop/auth_partner", {"redirect": str(redirect)}), app, {}).url
            )
        query = {
            "partner_id": app.key,
            "auth_type": "seller",
            "response_type": "code",
            "state": consent.state,
        }
        return str(
            httpx.URL("https://open.shopee.com/auth", params={**query, "redirect_uri": consent.callback})
        )

    def accounts(self, app: App, callback: Mapping[str, str]) -> list[Account]:
        shop_id = callback.get("shop_id", "")
        if not shop_id.isdecimal():
            raise InputError(
                "The address names no shop_id. Sign in as the shop itself, not as a main account."
            )
        account = Account(
            app, self._tokens("auth/token/get", app, shop_id, "code", callback["code"]), shop_id
        )
        shop = self.send(Call("GET", "shop/get_shop_info"), account)
        return [
            replace(
                account,
                tokens=replace(account.tokens, consent_expires_at=from_seconds(shop["expire_time"])),
                region=shop["region"],
                shop_name=shop.get("shop_name", ""),
                cross_border=shop.get("is_cb", False),
            )
        ]

    def refresh(self, account: Account) -> Tokens:
        old = account.tokens
        new = self._tokens(
            "auth/access_token/get", account.app, account.shop_id, "refresh_token", old.refresh
        )
        return replace(new, consent_expires_at=old.consent_expires_at)

    def _tokens(self, path: str, app: App, shop_id: str, proof_name: str, proof: str) -> Tokens:
        call = Call(
            "POST", path, body={proof_name: proof, "partner_id": int(app.key), "shop_id": int(shop_id)}
        )
        reply = self.ask_for_tokens(lambda: self._signed(call, app, {}), app, proof)
        expires_at = self.clock() + timedelta(seconds=reply["expire_in"])
        return Tokens(reply["access_token"], reply["refresh_token"], expires_at)

    def _signed(self, call: Call, app: App, shop: dict[str, str]) -> httpx.Request:
        path, timestamp = _PREFIX + call.path, seconds(self.clock())
        signature = hmac_sha256(app.secret, f"{app.key}{path}{timestamp}{''.join(shop.values())}")
        query = {
            **given(call.query),
            **shop,
            "partner_id": app.key,
            "timestamp": timestamp,
            "sign": signature,
        }
        return httpx.Request(call.method, app.address(_HOST, path), params=query, json=call.body)
