"""A fake of TikTok Shop's Partner API: signatures, tokens and envelopes."""

from math import ceil

from tests.connectors.marketplaces.fakes.server import (
    APP_KEY,
    APP_SECRET,
    CALLBACK,
    ApiError,
    FakeMarketplace,
    Redirect,
    need,
    route,
    sign,
)
from tests.connectors.marketplaces.fakes.shop import DAY
from tests.connectors.marketplaces.fakes.tiktok.marketing import Marketing
from tests.connectors.marketplaces.fakes.tiktok.orders import Orders
from tests.connectors.marketplaces.fakes.tiktok.products import Products
from tests.connectors.marketplaces.fakes.tiktok.wire import BAD_PARAMETER, CIPHER


class FakeTikTok(Orders, Products, Marketing, FakeMarketplace):
    name = "tiktok"
    access_life, refresh_life = 7 * DAY, 365 * DAY
    busy = ApiError(36009003, "Internal error. Please try again.")
    not_permitted = ApiError(105005, "Access denied: the required scope is missing", 401)
    order_list, price_write, refresh = (
        "orders/search",
        r"prices/update|activities/\d+/products",
        "token/refresh",
    )
    product_cap = 10_000

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.cross_border = False
        self.other_shops = []
        self.extra_activities = []  # as the API shows them

    def fewest_backfill_calls(self):
        shop, statements = self.shop, self._statements(0, self.shop.now)
        fee_calls = ceil(len(statements) / 100) + sum(
            ceil(len(self._settled_by(day)) / 100) for day in statements
        )
        returns = max(1, ceil(len(shop.between("refunded", 0, shop.now)) / 50))
        return (
            ceil(len(shop.orders) / 100)
            + fee_calls
            + max(1, ceil(len(self._unsettled(0, shop.now)) / 100))
            + returns
        )

    def success(self, data, request):
        return {"code": 0, "message": "Success", "data": data, "request_id": "r1"}

    def failure(self, error):
        return {"code": error.code, "message": error.message, "data": None, "request_id": "r1"}

    def authenticate(self, request):
        query, token = request.query, request.headers["x-tts-access-token"]
        need(query["app_key"] == APP_KEY, BAD_PARAMETER, "Invalid app_key")
        need(-300 <= int(query["timestamp"]) - self.shop.now <= 30, BAD_PARAMETER, "Invalid timestamp")
        need(request.headers["content-type"] == "application/json", 36009022, "Invalid request format")
        pairs = "".join(name + query[name] for name in sorted(query) if name not in ("sign", "access_token"))
        message = (APP_SECRET + request.path + pairs).encode() + request.body + APP_SECRET.encode()
        need(query["sign"] == sign(message), 106001, "Invalid signature", status=401)
        need(self.valid(self.access_tokens, token), 105002, f"Expired credentials: {token}", status=401)
        cipher = None if request.path.startswith("/authorization/") else CIPHER
        need(query.get("shop_cipher") == cipher, 106013, "Missing or unexpected shop_cipher", status=400)

    @route("GET", "/open/authorize")
    def consent(self, request):
        need(request.query["service_id"], BAD_PARAMETER)
        raise Redirect(CALLBACK, code=self.issue(self.codes, 1800), state=request.query["state"])

    @route("GET", "/api/v2/token/get")
    def first_tokens(self, request):
        self._check_app(request, "authorized_code")
        need(self.redeem(request.query["auth_code"]), 36004004, "invalid auth code")
        return self._tokens(request, self.refresh_life)

    @route("GET", "/api/v2/token/refresh")
    def next_tokens(self, request):
        self._check_app(request, "refresh_token")
        token = request.query["refresh_token"]
        need(
            self.valid(self.refresh_tokens, token), 36004005, f"can not find related auth record for {token}"
        )
        return self._tokens(request, self.refresh_tokens[token] - self.shop.now)

    def _check_app(self, request, grant_type):
        given = [request.query[name] for name in ("app_key", "app_secret", "grant_type")]
        need(given == [APP_KEY, APP_SECRET, grant_type], 36004003, f"invalid client: {given}")

    def _tokens(self, request, refresh_life):
        tokens = {
            "access_token": self.issue(self.access_tokens, self.access_life),
            "refresh_token": self.issue(self.refresh_tokens, refresh_life),
            "access_token_expire_in": self.shop.now + self.access_life,
            "refresh_token_expire_in": self.shop.now + refresh_life,
        }
        return self.success(tokens, request)

    @route("GET", "/authorization/202309/shops", "shop")
    def shops(self, request):
        seller_type = "CROSS_BORDER" if self.cross_border else "LOCAL"
        own = {
            "id": str(self.seller_id),
            "name": "Mugs",
            "region": "TH",
            "seller_type": seller_type,
            "cipher": CIPHER,
        }
        return {"shops": [*({**own, "cipher": "other", **other} for other in self.other_shops), own]}
