"""A fake of Shopee's Open Platform: signatures, tokens and envelopes."""

from math import ceil

from connectors.records import Status
from tests.connectors.marketplaces.fakes.server import (
    APP_KEY,
    ApiError,
    FakeMarketplace,
    Redirect,
    need,
    sign,
)
from tests.connectors.marketplaces.fakes.shop import DAY
from tests.connectors.marketplaces.fakes.shopee.marketing import Marketing
from tests.connectors.marketplaces.fakes.shopee.orders import Orders
from tests.connectors.marketplaces.fakes.shopee.products import Products
from tests.connectors.marketplaces.fakes.shopee.wire import WINDOW, api


class FakeShopee(Orders, Products, Marketing, FakeMarketplace):
    name = "shopee"
    access_life, refresh_life = 4 * 3600, 30 * DAY
    busy = ApiError("error_system_busy", "Try later.")
    not_permitted = ApiError("error_api_permission", "This app type has no permission to this API.", 403)
    order_list, price_write, refresh = (
        "get_order_list",
        "update_price|update_discount_item",
        "access_token/get",
    )

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self._successors = {}

    def fewest_backfill_calls(self):
        shop, edges = self.shop, range(int(self.shop.opened.timestamp()), self.shop.now, WINDOW)
        paid = sum(order.status not in (Status.UNPAID, Status.CANCELLED) for order in shop.orders.values())
        lists = (
            max(len(edges), ceil(len(shop.between(moment, 0, shop.now)) / 100))
            for moment in ("created", "refunded")
        )
        return sum(lists) + ceil(len(shop.orders) / 50) + ceil(paid / 50)

    def success(self, data, request):
        body = data if request.path.endswith("get_shop_info") else {"response": data}
        return {"error": "", "message": "", "request_id": "r1", **body}

    def failure(self, error):
        return {"error": error.code, "message": error.message, "request_id": "r1"}

    def check_signature(self, request, *shop_parts):
        query = request.query
        need(query.get("partner_id") == APP_KEY, "error_auth", "partner_id is invalid", status=403)
        need(abs(int(query["timestamp"]) - self.shop.now) <= 300, "error_param", "Timestamp is expired.")
        message = "".join([APP_KEY, request.path, query["timestamp"], *shop_parts])
        need(query["sign"] == sign(message.encode()), "error_sign", "Wrong sign.", status=403)

    def authenticate(self, request):
        token, shop_id = request.query["access_token"], request.query["shop_id"]
        self.check_signature(request, token, shop_id)
        need(shop_id == str(self.seller_id), "shop_no_linked", "Partner and shop has no linked.", status=403)
        need(
            self.valid(self.access_tokens, token),
            "invalid_acceess_token",
            f"Invalid access_token {token}",
            status=403,
        )

    @api("GET", "shop/auth_partner")
    def consent(self, request):
        self.check_signature(request)
        raise Redirect(request.query["redirect"], code=self.issue(self.codes, 600), shop_id=self.seller_id)

    @api("POST", "auth/token/get")
    def first_tokens(self, request):
        self.check_signature(request)
        need(request.json["shop_id"] == self.seller_id and self.redeem(request.json["code"]), "invalid_code")
        return self._tokens()

    @api("POST", "auth/access_token/get")
    def next_tokens(self, request):
        self.check_signature(request)
        spent = request.json["refresh_token"]
        if self.valid(self.refresh_tokens, spent):
            del self.refresh_tokens[spent]
            self.access_tokens = {
                token: min(end, self.shop.now + 300) for token, end in self.access_tokens.items()
            }
            self._successors[spent] = self._tokens(), self.shop.now + self.access_life
        reply, replayable_until = self._successors.get(spent, (None, 0))
        need(
            replayable_until > self.shop.now,
            "refresh_token_expired",
            "Your refresh_token expired.",
            status=403,
        )
        return reply

    def _tokens(self):
        return {
            "error": "",
            "access_token": self.issue(self.access_tokens, self.access_life),
            "refresh_token": self.issue(self.refresh_tokens, self.refresh_life),
            "expire_in": self.access_life,
        }

    @api("GET", "shop/get_shop_info", "shop")
    def shop_info(self, request):
        return {
            "shop_name": "Mugs",
            "region": "TH",
            "status": "NORMAL",
            "is_cb": False,
            "expire_time": self.shop.now + 365 * DAY,
        }
