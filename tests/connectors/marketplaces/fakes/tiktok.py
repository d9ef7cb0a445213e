"""A fake of TikTok Shop's Partner API."""

from collections import defaultdict
from datetime import date, timedelta
from decimal import Decimal
from math import ceil

from connectors.records import PromotionKind, Status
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
from tests.connectors.marketplaces.fakes.shop import BUYER_DETAILS, DAY, ZONE, split

CIPHER = "ROW_c1+ph/er=="
STATUSES = {Status.PLACED: "AWAITING_SHIPMENT", Status.SHIPPED: "IN_TRANSIT"}
ACTIVITIES = "/promotion/202309/activities"
BAD_PARAMETER = 36009004


def paged(parameters, field, rows, show=lambda row: row, most=100):
    """Tokens are offsets in disguise, so rows can shift. An empty list is left out."""
    size, token = int(parameters["page_size"]), parameters.get("page_token", "ab+0/==")
    need(1 <= size <= most and token.startswith("ab+"), BAD_PARAMETER, "Bad page_size or page_token")
    offset = int(token[3:-3])
    shown = [show(row) for row in rows[offset : offset + size]]
    next_token = f"ab+{offset + size}/==" if offset + size < len(rows) else ""
    return {"total_count": len(rows), "next_page_token": next_token, **({field: shown} if shown else {})}


def amount(value):
    return {"amount": str(value), "currency": "THB"}


class FakeTikTok(FakeMarketplace):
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

    @route("POST", "/order/202309/orders/search", "orders")
    def list_orders(self, request):
        field = request.query["sort_field"]
        need(request.query["sort_order"] == "ASC", BAD_PARAMETER, "Not faked.")
        orders = self.shop.between(
            field.replace("_time", "d"), request.json[f"{field}_ge"], request.json[f"{field}_lt"]
        )
        reply = paged(request.query, "orders", orders, self._order)
        self.last_listed = [self.shop.orders[int(row["id"])] for row in reply.get("orders", [])]
        return reply

    @route("GET", "/order/202507/orders", "orders")
    def orders_by_id(self, request):
        orders = [self.shop.orders.get(int(id_)) for id_ in request.query["ids"].split(",")]
        need(len(orders) <= 50 and all(orders), 21008111, "Order does not belong to the seller")
        return {"orders": [self._order(order) for order in orders]}

    def _order(self, order):
        status = STATUSES.get(order.status, order.status.upper())
        lines = [
            {
                "id": f"{order.id}-{index}-{place}",
                "product_id": str(sale.variant.product),
                "sku_id": str(sale.variant.id),
                "seller_sku": sale.seller_sku,
                "product_name": sale.variant.name,
                "sku_name": sale.variant.variation,
                "currency": "THB",
                "original_price": str(max(sale.variant.list_price, sale.price)),
                "seller_discount": str(max(sale.variant.list_price - sale.price, 0) + offers),
                "platform_discount": "3",
                "sale_price": str(sale.price - offers - 3),
                "display_status": "CANCELLED" if place >= sale.quantity - sale.cancelled else status,
                "is_gift": not sale.price,
            }
            for index, sale in enumerate(order.sales)
            for place, offers in enumerate(split(sale.voucher + sale.bundle_discount, sale.quantity))
        ]
        return {
            "id": str(order.id),
            "status": status,
            "create_time": order.created,
            "update_time": order.updated,
            "user_id": order.buyer,
            "recipient_address": BUYER_DETAILS,
            "line_items": lines,
            **order.extra,
        }

    @route("POST", "/return_refund/202602/returns/search", "returns")
    def returns(self, request):
        def show(order):
            lines = [
                {"order_line_item_id": f"{order.id}-{index}-{place}", "sku_id": str(sale.variant.id)}
                for index, sale in enumerate(order.sales)
                for place in range(sale.returned)
            ]
            state = {"return_type": "RETURN_AND_REFUND", "return_status": "RETURN_OR_REFUND_REQUEST_COMPLETE"}
            return {
                "return_id": f"4{order.id}",
                "order_id": str(order.id),
                **state,
                "return_line_items": lines,
            }

        orders = self.shop.between("refunded", request.json["update_time_ge"], request.json["update_time_lt"])
        return paged(request.query, "return_orders", orders, show, most=50)

    # A statement is drawn up at midnight UTC, of the orders settled in the day before.
    def _settled_by(self, midnight):
        return self.shop.between("settled", midnight - DAY, midnight)

    def _statements(self, start, end):
        first = ceil(max(start, self.shop.opened.timestamp()) / DAY) * DAY
        return [
            midnight for midnight in range(first, min(end, self.shop.now), DAY) if self._settled_by(midnight)
        ]

    def _unsettled(self, start, end):
        today = (self.shop.now - 1) // DAY * DAY
        orders = self.shop.between("created", start, end)
        return [
            o
            for o in orders
            if o.status not in (Status.UNPAID, Status.CANCELLED) and (o.settled or today) >= today
        ]

    def _transactions(self, request, orders, field, share=1):
        need(request.query["sort_field"] == "order_create_time", BAD_PARAMETER, "Bad sort_field")

        def show(order):
            fees = round(share * sum(sale.fees for sale in order.sales), 2)
            return {"id": f"{field}{order.id}", "type": "ORDER", "order_id": str(order.id), field: str(-fees)}

        return paged(request.query, "transactions", orders, show)

    @route("GET", "/finance/202309/statements", "fees")
    def statements(self, request):
        midnights = self._statements(
            int(request.query["statement_time_ge"]), int(request.query["statement_time_lt"])
        )
        return paged(
            request.query, "statements", [{"id": str(day), "statement_time": day} for day in midnights]
        )

    @route("GET", r"/finance/202501/statements/(\d+)/statement_transactions", "fees")
    def statement_transactions(self, request, midnight):
        return self._transactions(request, self._settled_by(int(midnight)), "fee_tax_amount")

    @route("GET", "/finance/202507/orders/unsettled", "fees")
    def unsettled(self, request):
        orders = self._unsettled(int(request.query["search_time_ge"]), int(request.query["search_time_lt"]))
        return self._transactions(request, orders, "est_fee_tax_amount", Decimal("0.9"))

    def _product(self, variants):
        first = variants[0]
        prices = ("sale_price", "tax_exclusive_price")[:: 1 if self.cross_border else -1]
        skus = [
            {
                "id": str(variant.id),
                "seller_sku": variant.code,
                "price": {"currency": "THB", prices[0]: str(variant.list_price), prices[1]: "1"},
                "inventory": [{"warehouse_id": "1", "quantity": variant.stock}],
            }
            for variant in variants
        ]
        status = "DELETED" if first.deleted else "ACTIVATE" if first.on_sale else "SELLER_DEACTIVATED"
        return {"id": str(first.product), "title": first.name, "status": status, "skus": skus}

    @route("POST", "/product/202502/products/search", "listings")
    def products(self, request):
        start, end = request.json.get("update_time_ge", 0), request.json.get("update_time_le", 2**40)
        found = [
            variants for variants in self.shop.products.values() if start <= self.shop.edited(variants) <= end
        ]
        need(
            int(request.query.get("page_token", "ab+0/==")[3:-3]) < self.product_cap,
            12052180,
            "Over the limit",
        )
        return paged(request.query, "products", found, self._product)

    @route("GET", r"/product/202309/products/(\d+)", "listings")
    def product(self, request, product_id):
        variants = self.shop.live_products().get(int(product_id))
        need(variants, 12052032, "The product does not exist")
        product = self._product(variants)
        for sku, variant in zip(product["skus"], variants, strict=True):
            sku["sales_attributes"] = (
                [{"name": "Colour", "value_name": variant.variation}] if variant.variation else []
            )
        return {
            **product,
            "category_chains": [{"local_name": "Everything"}, {"local_name": variants[0].category}],
        }

    @route("POST", r"/product/202309/products/(\d+)/prices/update", "prices")
    def update_prices(self, request, product_id):
        variants = {
            str(variant.id): variant for variant in self.shop.live_products().get(int(product_id), [])
        }
        need(variants, 12052032, "The product does not exist")
        running = {row["id"] for a in self._activities() if a["status"] == "ONGOING" for row in a["products"]}
        need(product_id not in running, 12052038, "The product's price is locked by a promotion")
        field, prices = "sale_price" if self.cross_border else "amount", {}
        for row in request.json["skus"]:
            need(row["id"] in variants, 12052557, "The SKU belongs to another product")
            need(variants[row["id"]].on_sale, 12019113, "Wrong product status")
            need(not variants[row["id"]].hidden_lock, 12019045, "The price is locked")
            need(
                set(row) == {"id", "price"} and row["price"]["currency"] == "THB", 12052084, "Wrong currency"
            )
            prices[variants[row["id"]]] = self._price(row["price"].get(field))
        for variant, price in prices.items():
            variant.list_price = price
            self.shop.price_changed(variant)
        return {}

    def _price(self, text):
        need(isinstance(text, str) and Decimal(text).as_tuple().exponent >= -2, 12052012, "Bad price format")
        return Decimal(text)

    def _activity(self, id_, kind, start, end, terms, **more):
        """`terms` maps each variant to its price and limit."""
        products = defaultdict(list)
        for variant, (price, limit) in terms.items():
            own = {"activity_price": amount(price)} if price else {}
            products[variant.product].append(
                {"id": str(variant.id), "quantity_limit": -1, "quantity_per_user": limit, **own}
            )
        return {
            "id": str(id_),
            "activity_type": kind,
            "status": "NOT_START"
            if self.shop.now < start
            else "ONGOING"
            if self.shop.now < end
            else "EXPIRED",
            "product_level": "VARIATION" if terms else "SHOP",
            "begin_time": start,
            "end_time": end,
            "update_time": start * 1000,
            "products": [
                {"id": str(id_), "quantity_limit": -1, "quantity_per_user": -1, "skus": skus}
                for id_, skus in products.items()
            ],
            **more,
        }

    def _activities(self):
        shop, fixed = self.shop, defaultdict(dict)
        for variant in shop.variants.values():
            if discount := variant.discount:
                fixed[discount.start, discount.end][variant] = discount.price, discount.limit
        found = [
            self._activity(start, "FIXED_PRICE", start, end, terms) for (start, end), terms in fixed.items()
        ]
        in_flash_sale = {
            variant: (variant.flash_price, 1) for variant in shop.variants.values() if variant.flash_price
        }
        for id_, offer in shop.offers(PromotionKind.FLASH) + shop.offers(PromotionKind.BUNDLE):
            period = int(offer.starts_at.timestamp()), int(offer.ends_at.timestamp())
            if offer.kind is PromotionKind.FLASH:
                terms = {variant: (variant.flash_price or 1, 1) for variant in shop.members(offer)}
                found.append(self._activity(id_, "FLASHSALE", *period, terms))
                if found[-1]["status"] == "ONGOING":
                    in_flash_sale = {
                        variant: own for variant, own in in_flash_sale.items() if variant not in terms
                    }
                continue
            steps = [
                {
                    "threshold_type": "MINIMAL_ITEM_QUANTITY",
                    "threshold_value": str(tier.min_quantity),
                    "type": "PERCENTAGE_OFF" if tier.rate else "AMOUNT_OFF",
                    "value": str(tier.amount or tier.rate * 100),
                }
                for tier in offer.tiers
            ]
            terms = dict.fromkeys(shop.members(offer), (None, -1))
            found.append(
                self._activity(
                    id_, "BUY_MORE_SAVE_MORE", *period, terms, discount={"bmsm_discount": {"details": steps}}
                )
            )
        if in_flash_sale:
            found.append(self._activity(77, "FLASHSALE", shop.now - 3600, shop.now + 3600, in_flash_sale))
        return found + self.extra_activities

    def _one_activity(self, id_):
        activity = next((activity for activity in self._activities() if activity["id"] == id_), None)
        need(activity, 17029009, "The activity does not exist")
        return activity

    @route("POST", f"{ACTIVITIES}/search", "bundles")
    def activities(self, request):
        found = [
            activity
            for activity in self._activities()
            if request.json.get("status") in (None, activity["status"])
        ]
        return paged(
            request.json, "activities", [{k: v for k, v in row.items() if k != "products"} for row in found]
        )

    @route("GET", rf"{ACTIVITIES}/(\d+)", "bundles")
    def activity(self, request, id_):
        return {
            "activity_id" if name == "id" else name: value for name, value in self._one_activity(id_).items()
        }

    @route("PUT", rf"{ACTIVITIES}/(\d+)/products", "discounts")
    def update_activity(self, request, id_):
        activity = self._one_activity(id_)
        need(activity["status"] != "EXPIRED", 17029012, "The activity has expired")
        need(
            request.json["activity_id"] == id_ and activity["activity_type"] == "FIXED_PRICE",
            17029001,
            "Bad activity",
        )
        rows = [
            (product, sku) for product in request.json["products"] for sku in product["skus"] or [product]
        ]
        need(
            len(rows) <= 300 and all({"quantity_limit", "quantity_per_user"} <= {*a} & {*b} for a, b in rows),
            17029001,
        )
        if activity in self.extra_activities:
            need(
                all(product is sku for product, sku in rows),
                17029016,
                "A product-level activity takes no SKUs",
            )
            stored = {product["id"]: product for product in activity["products"]}
            for product, _ in rows:
                stored[product["id"]]["activity_price"] = amount(product["activity_price_amount"])
            return {"activity_id": id_}
        changes = {self.shop.variants[int(sku["id"])]: sku for _, sku in rows}
        for variant, sku in changes.items():
            need(not variant.hidden_lock, 17029022, "The product is in another activity")
            need(
                self._price(sku["activity_price_amount"]) < variant.list_price,
                17029021,
                "Discount out of range",
            )
        for variant, sku in changes.items():
            variant.discount.price, variant.discount.limit = (
                Decimal(sku["activity_price_amount"]),
                sku["quantity_per_user"],
            )
            self.shop.price_changed(variant)
        return {"activity_id": id_}

    @route("POST", "/promotion/202406/coupons/search", "vouchers")
    def coupons(self, request):
        def show(numbered):
            id_, offer = numbered
            tier, period = (
                offer.tiers[0],
                {"start_time": int(offer.starts_at.timestamp()), "end_time": int(offer.ends_at.timestamp())},
            )
            discount = {"type": "AMOUNT_OFF", "reduction_amount": amount(tier.amount)}
            if tier.rate:
                discount = {
                    "type": "PERCENT_OFF",
                    "percentage": str(tier.rate * 100),
                    "max_discount": tier.cap and amount(tier.cap),
                }
            return {
                "id": str(id_),
                "status": "ONGOING",
                "claim_duration": period,
                "redemption_duration": {"type": "ABSOLUTE", **period},
                "discount": discount,
                "threshold": {"type": "MIN_SPEND", "min_spend": amount(tier.min_spend)},
                "product_scope": "SPECIFIC_PRODUCTS" if offer.skus else "FULL_SHOP",
            }

        return paged(request.query, "coupons", self.shop.offers(PromotionKind.VOUCHER), show)

    @route("GET", r"/promotion/202406/coupons/(\d+)", "vouchers")
    def coupon(self, request, id_):
        return {
            "coupon": {
                "id": id_,
                "product_ids": [str(v.product) for v in self.shop.members(self.shop.offer(id_))],
            }
        }

    @route("GET", "/analytics/202605/shop_products/performance", "traffic")
    def performance(self, request):
        day, today = (
            date.fromisoformat(request.query["start_date_ge"]),
            self.shop.clock().astimezone(ZONE).date(),
        )
        need(
            request.query["end_date_lt"] == str(day + timedelta(1)),
            BAD_PARAMETER,
            "Only single days are faked.",
        )
        need((today - day).days <= 180, 28001022, "The date is out of range")
        latest = today - timedelta(2)  # later days show, with nothing counted yet
        rows = [
            {
                "id": str(id_),
                "total_performance": {"product_impressions": impressions if day <= latest else 0},
            }
            for id_, (impressions, _) in self.shop.traffic(day).items()
        ]
        return {**paged(request.query, "products", rows), "latest_available_date": str(latest)}
