"""A fake of Lazada's Open Platform."""

import json
from datetime import date, datetime
from decimal import Decimal
from math import ceil
from urllib.parse import parse_qsl
from xml.etree import ElementTree

from connectors.records import PromotionKind, Status
from tests.connectors.marketplaces.fakes.server import (
    APP_KEY,
    ApiError,
    FakeMarketplace,
    Redirect,
    need,
    route,
    sign,
)
from tests.connectors.marketplaces.fakes.shop import BUYER_DETAILS, DAY, ZONE, Discount, split

STATUSES = {Status.PLACED: "ready_to_ship", Status.COMPLETED: "delivered", Status.CANCELLED: "canceled"}


def api(method, path, permission=None):
    return route(method, f"/rest{path}", permission)


def local(seconds, pattern="%Y-%m-%d %H:%M:%S %z"):
    return datetime.fromtimestamp(seconds, ZONE).strftime(pattern)


def instant(text):
    try:
        return int(datetime.strptime(text, "%Y-%m-%dT%H:%M:%S%z").timestamp())
    except ValueError:
        raise ApiError("17", "E017: Invalid Date Format") from None


def wall_time(text):
    return text and int(datetime.fromisoformat(text).replace(tzinfo=ZONE).timestamp())


def at_offset(request, rows, most, deepest):
    offset, limit = int(request.query.get("offset", 0)), int(request.query["limit"])
    need(offset <= deepest, "14", "E014: Invalid Offset")
    need(limit <= most, "19", "E019: Invalid Limit")
    return rows[offset : offset + limit]


def numbered(request, rows, number="cur_page", size="page_size"):
    number, size = int(request.query[number]), int(request.query[size])
    need(number >= 1 and 10 <= size <= 100, "MissingParameter", "Bad page.")
    return rows[(number - 1) * size : number * size]


def milliseconds(offer, prefix=""):
    return {
        f"{prefix}start_time": int(offer.starts_at.timestamp()) * 1000,
        f"{prefix}end_time": int(offer.ends_at.timestamp()) * 1000,
    }


def units(order):
    """(ID, sale, the unit's place in it) for each unit."""
    places = [(sale, place) for sale in order.sales for place in range(sale.quantity)]
    return [(order.id * 1000 + index, *place) for index, place in enumerate(places)]


class FakeLazada(FakeMarketplace):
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

    @api("GET", "/orders/get", "orders")
    def list_orders(self, request):
        query = request.query
        prefix, moment = ("update", "updated") if "update_after" in query else ("created", "created")
        need(query["sort_by"] == f"{moment}_at" and query["sort_direction"] == "ASC", "6", "Not faked.")
        orders = self.shop.between(
            moment, instant(query[f"{prefix}_after"]), instant(query[f"{prefix}_before"]) + 1
        )
        self.last_listed = at_offset(request, orders, 100, 5000)
        rows = [
            {"order_id": o.id, "created_at": local(o.created), "address_shipping": BUYER_DETAILS}
            for o in self.last_listed
        ]
        return {"count": len(rows), "countTotal": len(orders), "orders": rows}

    @api("GET", "/orders/items/get", "orders")
    def order_items(self, request):
        orders = [self.shop.orders.get(id_) for id_ in json.loads(request.query["order_ids"])]
        need(orders, "39", "E039: No orders were found")
        need(len(orders) <= 50, "38", "E038: Too many orders were requested")
        need(all(orders), "37", "E037: One or more order id in the list are incorrect")
        return [
            {"order_id": o.id, "order_items": [self._unit(o, *unit) for unit in units(o)]} for o in orders
        ]

    def _unit(self, order, unit_id, sale, place):
        voucher = split(sale.voucher + sale.bundle_discount, sale.quantity)[place]
        cancelled = place >= sale.quantity - sale.cancelled
        spell = str if order.id % 2 else Decimal  # amounts come as text or as numbers
        return {
            "order_item_id": unit_id,
            "product_id": str(sale.variant.product),
            "sku_id": str(sale.variant.id),
            "sku": sale.seller_sku,
            "name": sale.variant.name,
            "variation": sale.variant.variation,
            "status": "canceled" if cancelled else STATUSES.get(order.status, order.status),
            "currency": "THB",
            "item_price": spell(sale.price),
            "paid_price": spell(sale.price - voucher - 3),
            "voucher_seller": spell(voucher),
            "voucher_platform": spell(3),
            "buyer_id": order.buyer,
            "created_at": local(order.created),
            **order.extra,
        }

    def _transactions(self, order):
        rows = []
        for unit_id, sale, place in units(order):
            fee = split(sale.fees, sale.quantity)[place]
            amounts = {
                (13, "Item Price Credit"): sale.price,
                (16, "Commission"): round(fee / 5, 2) - fee,
                (3, "Payment Fee"): -round(fee / 5, 2),
            }
            if sale.voucher:
                amounts[118, "Promotional Charges Vouchers"] = -sale.voucher
            rows += [(order.id, unit_id, *kind, amount) for kind, amount in amounts.items()]
        return rows

    @api("GET", "/finance/transaction/details/get", "fees")
    def fees(self, request):
        start, end = (wall_time(request.query[f"{side}_time"]) for side in ("start", "end"))
        need(0 <= end - start < 180 * DAY, "1000012", "endTime - startTime must should be less than 180 days")
        # A day's charges are posted once it is over.
        today = wall_time(local(self.shop.now, "%Y-%m-%d"))
        orders = self.shop.between("settled", start, min(end + DAY, today))
        if self._ledger[0] != (key := (start, end, len(orders))):
            self._ledger = key, [row for order in orders for row in self._transactions(order)]
        return [
            {
                "order_no": str(order),
                "orderItem_no": str(unit),
                "fee_type": str(kind),
                "fee_name": name,
                "amount": f"{amount:,.2f}",
                "transaction_number": f"TH{unit}",
            }
            for order, unit, kind, name, amount in at_offset(request, self._ledger[1], 500, 10**9)
        ]

    @api("GET", "/reverse/getreverseordersforseller", "returns")
    def returns(self, request):
        start, end = (
            int(request.query[f"ReverseOrderLineModifiedTimeRange{side}"]) // 1000
            for side in ("Start", "End")
        )
        orders = self.shop.between("refunded", start, end + 1)
        rows = [
            {
                "reverse_order_id": order.id + 1,
                "trade_order_id": order.id,
                "request_type": "RETURN",
                "reverse_order_lines": [
                    {
                        "trade_order_line_id": unit_id,
                        "reverse_status": "REFUND_SUCCESS" if place < sale.returned else "REQUEST_REJECT",
                    }
                    for unit_id, sale, place in units(order)
                ],
            }
            for order in numbered(request, orders, "page_no")
        ]
        return {"success": True, "total": len(orders), "items": rows}

    def _product(self, variants):
        first = variants[0]
        return {
            "item_id": first.product,
            "status": "Active" if first.on_sale else "InActive",
            "primary_category": self.shop.category_ids[first.category],
            "attributes": {"name": first.name},
            "skus": [self._sku(variant) for variant in variants],
        }

    def _sku(self, variant):
        now, special = self.shop.now, variant.discount
        campaigns = [
            milliseconds(o).values()
            for _, o in self.shop.offers(PromotionKind.CAMPAIGN)
            if variant.code in (o.skus or ())
        ]
        if variant.flash_price:
            special = Discount(variant.flash_price, None, None)
            midnight = wall_time(local(now, "%Y-%m-%d"))
            campaigns.append((midnight * 1000, (midnight + DAY) * 1000))
        dates = {"special_from_time": special.start, "special_to_time": special.end} if special else {}
        return {
            "SkuId": variant.id,
            "SellerSku": variant.code,
            "Status": "active" if variant.on_sale else "inactive",
            "saleProp": {"color_family": variant.variation} if variant.variation else {},
            "price": variant.list_price,
            "special_price": special.price if special else 0.0,
            **{name: local(moment, "%Y-%m-%d %H:%M") for name, moment in dates.items() if moment},
            "quantity": variant.stock,
            "multiWarehouseInventories": [
                {"warehouseCode": "dropshipping", "sellableQuantity": variant.stock}
            ],
            "channelInventories": [
                {"startTime": start, "endTime": end, "sellableQuantity": 0} for start, end in campaigns
            ],
        }

    @api("GET", "/products/get", "listings")
    def products(self, request):
        after, before = (
            instant(request.query.get(f"update_{side}", f"{year}-01-01T00:00:00+07:00"))
            for side, year in (("after", 1971), ("before", 2099))
        )
        found = [
            variants
            for variants in self.shop.live_products().values()
            if after <= self.shop.edited(variants) <= before
        ]
        rows = [self._product(variants) for variants in at_offset(request, found, 50, self.product_cap)]
        return {"total_products": len(found), "products": rows} if found else {}

    @api("GET", "/product/item/get", "listings")
    def product(self, request):
        variants = self.shop.live_products().get(int(request.query["item_id"]))
        need(variants, "208", "E208: Item not exist")
        return self._product(variants)

    @api("GET", "/category/tree/get", "categories")
    def categories(self, request):
        leaves = [
            {"category_id": id_, "name": name, "leaf": True} for name, id_ in self.shop.category_ids.items()
        ]
        return [{"category_id": 1, "name": "Everything", "children": leaves}]

    @api("POST", "/product/price_quantity/update", "prices")
    def update_prices(self, request):
        """Takes the SKUs in turn and stops at the first bad one. Whatever is left out is cleared."""
        rows = [
            {field.tag: field.text for field in sku}
            for sku in ElementTree.fromstring(request.query["payload"]).iter("Sku")
        ]
        need(len(rows) <= 50, "204", "E204: Too many SKU in one request")
        for row in rows:
            variant = self.shop.variants.get(int(row["SkuId"]))
            need(
                variant and not variant.deleted and variant.product == int(row["ItemId"]),
                "207",
                "E207: SKU not exist",
            )
            price, special = Decimal(row["Price"]), Decimal(row.get("SalePrice", 0))
            lock = [
                {
                    "field": "price",
                    "message": "THD_IC_ERR_F_IC_ABILITY_PG_004:in campaign",
                    "seller_sku": variant.code,
                }
            ]
            need(
                not variant.flash_price and not variant.hidden_lock,
                "501",
                "E501: Update product failed",
                detail=lock,
            )
            need(
                price > 0 and price == round(price, 2) and special == round(special, 2),
                "4104",
                "Bad precision",
            )
            need(special < price, "4157", "The special price must be below the price")
            variant.stock = int(row.get("Quantity", variant.stock))
            dates = (wall_time(row.get(f"Sale{side}Date")) for side in ("Start", "End"))
            variant.list_price, variant.discount = price, Discount(special, *dates) if special else None
            self.shop.price_changed(variant)
        return {}

    def _promotions(self, request, rows, field="data_list"):
        return {"total": len(rows), "current": int(request.query["cur_page"]), field: numbered(request, rows)}

    @api("GET", "/promotion/vouchers/get", "vouchers")
    def vouchers(self, request):
        rows = [
            {
                "id": id_,
                "apply": "SPECIFIC_PRODUCTS" if offer.skus else "ENTIRE_SHOP",
                "criteria_over_money": str(tier.min_spend),
                "offering_money_value_off": tier.amount and str(tier.amount),
                "offering_percentage_discount_off": tier.rate and int(tier.rate * 100),
                "max_discount_offering_money_value": tier.cap and str(tier.cap),
                **milliseconds(offer, "period_"),
            }
            for id_, offer in self.shop.offers(PromotionKind.VOUCHER)
            for tier in offer.tiers
            if request.query["voucher_type"] == ("COLLECTIBLE_VOUCHER", "CODE_VOUCHER")[id_ % 2]
        ]
        return self._promotions(request, rows)

    @api("GET", "/promotion/voucher/products/get", "vouchers")
    def voucher_products(self, request):
        members = self.shop.members(self.shop.offer(request.query["id"]))
        return self._promotions(request, [{"product_id": v.product, "sku_ids": [v.id]} for v in members])

    @api("GET", "/promotion/flexicombo/list", "bundles")
    def flexi_combos(self, request):
        rows = [
            {
                "id": id_,
                "apply": "SPECIFIC_PRODUCTS" if offer.skus else "ENTIRE_STORE",
                "criteria_type": "QUANTITY",
                "criteria_value": [str(tier.min_quantity) for tier in offer.tiers],
                "discount_type": "discount" if offer.tiers[0].rate else "money",
                "discount_value": [str(tier.amount or tier.rate * 100) for tier in offer.tiers],
                **milliseconds(offer),
            }
            for id_, offer in self.shop.offers(PromotionKind.BUNDLE)
        ]
        return self._promotions(request, rows, "dataList")

    @api("GET", "/promotion/flexicombo/products/list", "bundles")
    def flexi_combo_products(self, request):
        return self._promotions(
            request, [v.id for v in self.shop.members(self.shop.offer(request.query["id"]))]
        )

    @api("GET", "/sponsor/solutions/report/getDiscoveryReportAdgroup", "traffic")
    def ads(self, request):
        need(request.query["startDate"] == request.query["endDate"], "6", "Only single days are faked.")
        traffic = self.shop.traffic(date.fromisoformat(request.query["startDate"]))
        rows = [
            {"itemId": id_, "impressions": 7, "spend": str(spend)}
            for id_, (_, spend) in traffic.items()
            if spend
        ]
        return {"result": numbered(request, rows, "pageNo", "pageSize")}
