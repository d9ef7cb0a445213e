"""Lazada's signatures, errors and tokens."""

from collections.abc import Mapping
from datetime import datetime, timedelta, timezone
from typing import ClassVar

import httpx

from connectors.errors import ConnectorError, NotPermitted, PauseShop, TryLater
from connectors.marketplaces.account import Account, App, Tokens
from connectors.marketplaces.api import Api, Call, Consent, classes, given, hmac_sha256
from connectors.marketplaces.errors import Locked, NotApplied, Refused, TokenRejected, Unanswered
from connectors.marketplaces.transport import Json, Lane
from connectors.marketplaces.values import seconds

_AUTH_HOST = "https://auth.lazada.com"
_SITES = {  # the host, and the hours ahead of UTC of times that name no zone
    "SG": ("https://api.lazada.sg", 8),
    "MY": ("https://api.lazada.com.my", 8),
    "PH": ("https://api.lazada.com.ph", 8),
    "TH": ("https://api.lazada.co.th", 7),
    "VN": ("https://api.lazada.vn", 7),
    "ID": ("https://api.lazada.co.id", 7),
}
_CAMPAIGN_LOCKS = ("THD_IC_ERR_F_IC_ABILITY_PG_003", "THD_IC_ERR_F_IC_ABILITY_PG_004")
_CLASS_OF = classes(
    {
        TokenRejected: "IllegalAccessToken",
        PauseShop: "IncompleteSignature InvalidAppKey IllegalRefreshToken InvalidCode AUTH_TYPE_UNSUPPORTED "
        "SellerNotVerified AppWhiteIpLimit 4128",
        NotPermitted: "InsufficientPermission Mp3SellerApiLimit",
        NotApplied: "ApiCallLimit SellerCallLimit 901 4154",
        TryLater: "AppApiCallLimit 998",  # the day's quota; the API switched off as a big campaign opens
        Unanswered: "ServiceTimeout 6 513 1000 4147",
    }
)


def site_zone(account: Account) -> timezone:
    return timezone(timedelta(hours=_SITES[account.region][1]))


def time_bounds(prefix: str, start: int, end: int, zone: timezone) -> Json:
    """Lazada's bounds are both inclusive."""
    bounds = {"after": start, "before": end - 1}
    return {f"{prefix}_{side}": datetime.fromtimestamp(at, zone).isoformat() for side, at in bounds.items()}


def signature(secret: str, path: str, parameters: Json) -> str:
    return hmac_sha256(
        secret, path + "".join(f"{name}{parameters[name]}" for name in sorted(parameters))
    ).upper()


class LazadaApi(Api):
    per_second: ClassVar = {Lane.READ: 5.0, Lane.REPORT: 2.0, Lane.WRITE: 2.0}

    def sign(self, call: Call, account: Account) -> httpx.Request:
        parameters = {**call.query, **(call.body or {}), "access_token": account.tokens.access}
        return self._signed(call.method, _SITES[account.region][0], call.path, account.app, parameters)

    def unwrap(self, reply: Json) -> Json:
        if str(reply["code"]) != "0":
            causes = (str(detail.get("message")) for detail in reply.get("detail") or [])
            raise _error(reply["code"], "; ".join([str(reply.get("message")), *causes]), reply.get("type"))
        data = reply.get("data", reply.get("result", reply))  # tokens come at the top level
        for layer in (reply, data):
            if isinstance(layer, dict) and layer.get("success") in (False, "false"):
                raise _error(layer.get("error_code"), str(layer.get("error_msg") or layer.get("errorMsg")))
        return {"rows": data} if isinstance(data, list) else data or {}

    def consent_url(self, app: App, consent: Consent) -> str:
        query = {"response_type": "code", "force_auth": "true", "client_id": app.key, "state": consent.state}
        page = app.address(_AUTH_HOST, "/oauth/authorize")
        return str(httpx.URL(page, params={**query, "redirect_uri": consent.callback}))

    def accounts(self, app: App, callback: Mapping[str, str]) -> list[Account]:
        reply, tokens = self._tokens("/auth/token/create", app, "code", callback["code"])
        return [
            Account(
                app,
                tokens,
                str(seller["seller_id"]),
                region=seller["country"].upper(),
                shop_name=seller.get("short_code", ""),
                cross_border=reply["country"] == "cb",
            )
            for seller in reply["country_user_info"]
            if seller["country"].upper() in _SITES
        ]

    def refresh(self, account: Account) -> Tokens:
        return self._tokens("/auth/token/refresh", account.app, "refresh_token", account.tokens.refresh)[1]

    def _tokens(self, path: str, app: App, proof_name: str, proof: str) -> tuple[Json, Tokens]:
        reply = self.ask_for_tokens(
            lambda: self._signed("POST", _AUTH_HOST, path, app, {proof_name: proof}), app, proof
        )
        now = self.clock()
        access_ends = now + timedelta(seconds=int(reply["expires_in"]))
        # An app that may not refresh has only its access token's life.
        consent_ends = max(access_ends, now + timedelta(seconds=int(reply.get("refresh_expires_in") or 0)))
        return reply, Tokens(reply["access_token"], reply.get("refresh_token", ""), access_ends, consent_ends)

    def _signed(self, method: str, host: str, path: str, app: App, own: Json) -> httpx.Request:
        common = {"app_key": app.key, "sign_method": "sha256", "timestamp": seconds(self.clock()) * 1000}
        parameters = {**given(own), **common}
        parameters["sign"] = signature(app.secret, path, parameters)
        url = app.address(host, "/rest" + path)
        return (
            httpx.Request(method, url, params=parameters)
            if method == "GET"
            else httpx.Request(method, url, data=parameters)
        )


def _error(code: object, message: str, source: str | None = None) -> ConnectorError:
    if any(lock in message for lock in _CAMPAIGN_LOCKS):
        return Locked(f"{code}: {message}")
    if "timestamp" in f"{code} {message}".lower():  # this machine's clock; the code is not documented
        return TryLater(f"{code}: {message}")
    unlisted = Unanswered if source == "SYSTEM" else Refused
    return _CLASS_OF.get(str(code), unlisted)(f"{code}: {message}")
