"""A fake of Lazada's Open Platform: signatures, tokens and envelopes."""

from math import ceil
from urllib.parse import parse_qsl

from tests.connectors.marketplaces.fakes.lazada.marketing import Marketing
from tests.connectors.marketplaces.fakes.lazada.orders import Orders
from tests.connectors.marketplaces.fakes.lazada.products import Products
from tests.connectors.marketplaces.fakes.lazada.wire import api
from tests.connectors.marketplaces.fakes.server import (
    APP_KEY,
    ApiError,
    FakeMarketplace,
    Redirect,
    need,
    route,
    sign,
)
from tests.connectors.marketplaces.fakes.shop import DAY


class FakeLazada(Orders, Products, Marketing, FakeMarketplace):
    name = "lazada"
    access_life, refresh_life = 30 * DAY, 180 * DAY
    busy = ApiError("ServiceTimeout", "The request has failed due to service timeout")
    not_permitted = ApiError("InsufficientPermission", "App does not have permission to access this api")
    order_list, price_write, refresh = "/orders/get", "price_quantity/update", "token/refresh"
    product_cap = 10_000

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self._ledger = None, []

    def fewest_backfill_calls(self):
        shop = self.shop
        fee_rows = sum(len(self._transactions(order)) for order in shop.between("settled", 0, shop.now))
        fee_calls = max(ceil(fee_rows / 500), ceil((shop.clock() - shop.opened).days / 180))
        returns = max(1, ceil(len(shop.between("refunded", 0, shop.now)) / 100))
        return ceil(len(shop.orders) / 100) + ceil(len(shop.orders) / 50) + fee_calls + returns

    def success(self, data, request):
        field = "result" if "/reverse/" in request.path or "/sponsor/" in request.path else "data"
        flag = {"success": True} if "/promotion/" in request.path else {}
        return {"code": "0", field: data, "request_id": "r1", **flag}

    def failure(self, error):
        return {"code": error.code, "type": "ISV", "message": error.message, "request_id": "r1", **error.more}

    def check_signature(self, request):
        request.query |= parse_qsl(request.body.decode(), keep_blank_values=True)
        given = dict(request.query)
        signature = given.pop("sign", None)
        need(all(given.values()) and given.get("sign_method") == "sha256", "MissingParameter")
        need(given["app_key"] == APP_KEY, "InvalidAppKey")
        need(abs(int(given["timestamp"]) / 1000 - self.shop.now) < 7200, "IllegalTimestamp")
        message = request.path.removeprefix("/rest") + "".join(map("".join, sorted(given.items())))
        need(
            signature == sign(message.encode()).upper(),
            "IncompleteSignature",
            "The signature does not conform",
        )

    def authenticate(self, request):
        self.check_signature(request)
        token = request.query["access_token"]
        need(
            self.valid(self.access_tokens, token),
            "IllegalAccessToken",
            f"The access token {token} is invalid",
        )

    @route("GET", "/oauth/authorize")
    def consent(self, request):
        need(
            request.query["client_id"] == APP_KEY and request.query["response_type"] == "code",
            "InvalidAppKey",
        )
        raise Redirect(
            request.query["redirect_uri"], code=self.issue(self.codes, 1800), state=request.query["state"]
        )

    @api("POST", "/auth/token/create")
    def first_tokens(self, request):
        self.check_signature(request)
        need(self.redeem(request.query["code"]), "InvalidCode", "Invalid authorization code")
        return self._tokens(self.refresh_life, "country_user_info")

    @api("POST", "/auth/token/refresh")
    def next_tokens(self, request):
        self.check_signature(request)
        token = request.query["refresh_token"]
        need(
            self.valid(self.refresh_tokens, token),
            "IllegalRefreshToken",
            "The refresh token is invalid or expired",
        )
        return self._tokens(self.refresh_tokens[token] - self.shop.now, "country_user_info_list")

    def _tokens(self, refresh_life, sellers):
        return {
            "code": "0",
            "access_token": self.issue(self.access_tokens, self.access_life),
            "refresh_token": self.issue(self.refresh_tokens, refresh_life),
            "expires_in": self.access_life,
            "refresh_expires_in": refresh_life,
            "country": "th",
            sellers: [
                {"country": "th", "seller_id": str(self.seller_id), "user_id": "1", "short_code": "TH1MUGS"}
            ],
        }
