"""A fake of Shopee's Open Platform."""

from datetime import datetime, timedelta
from decimal import Decimal
from math import ceil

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
from tests.connectors.marketplaces.fakes.shop import BUYER_DETAILS, DAY

WINDOW = 15 * DAY
DISCOUNT_ID, FLASH_ID = 66_001, 77_001
STATUSES = {Status.PLACED: "READY_TO_SHIP"}


def api(method, path, permission=None):
    return route(method, f"/api/v2/{path}", permission)


def ids(text, most=50):
    values = [int(value) for value in text.split(",")]
    need(len(values) <= most, "error_param", "Too many IDs.")
    return values


def page(request, rows, offset, size="page_size"):
    """The page's rows, and whether more follow."""
    limit = int(request.query[size])
    need(1 <= limit <= 100, "error_param", f"{size} must be from 1 to 100.")
    return rows[offset : offset + limit], offset + limit < len(rows)


def numbered(request, field, rows, first=1):
    number = int(request.query["page_no"]) - first
    need(number >= 0, "error_param", "Bad page_no.")
    rows, more = page(request, rows, number * int(request.query["page_size"]))
    return {field: rows, "more": more}


def times(offer):
    return {"start_time": int(offer.starts_at.timestamp()), "end_time": int(offer.ends_at.timestamp())}


class FakeShopee(FakeMarketplace):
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

    @api("GET", "order/get_order_list", "orders")
    def list_orders(self, request):
        start, end = int(request.query["time_from"]), int(request.query["time_to"])
        need(0 < end - start <= WINDOW, "order.order_list_invalid_time")
        moment = {"create_time": "created", "update_time": "updated"}[request.query["time_range_field"]]
        offset = int(request.query.get("cursor") or 0)
        self.last_listed, more = page(request, self.shop.between(moment, start, end + 1)[::-1], offset)
        return {
            "order_list": [{"order_sn": str(order.id)} for order in self.last_listed],
            "more": more,
            "next_cursor": str(offset + len(self.last_listed)) if more else "",
        }

    @api("GET", "order/get_order_detail", "orders")
    def order_details(self, request):
        wanted = request.query.get("response_optional_fields", "").split(",")
        orders = [self.shop.orders.get(id_) for id_ in ids(request.query["order_sn_list"])]
        need(all(orders), "order.error_not_found", "The order is not found.")
        return {"order_list": [self._order(order, wanted) for order in orders]}

    def _order(self, order, wanted):
        optional = {
            "item_list": [self._order_item(sale) for sale in order.sales],
            "buyer_username": order.buyer,
            "recipient_address": BUYER_DETAILS,
        }
        return {
            "order_sn": str(order.id),
            "currency": "THB",
            "order_status": STATUSES.get(order.status, order.status.upper()),
            "create_time": order.created,
            "update_time": order.updated,
            **{name: value for name, value in optional.items() if name in wanted},
            **order.extra,
        }

    def _model_id(self, variant):
        return variant.id if len(self.shop.products[variant.product]) > 1 or variant.variation else 0

    def _ids(self, variant):
        return {"item_id": variant.product, "model_id": self._model_id(variant)}

    def _order_item(self, sale):
        variant, is_model = sale.variant, self._model_id(sale.variant)
        return {
            **self._ids(variant),
            "item_name": variant.name,
            "item_sku": "PARENT" if is_model else sale.seller_sku,
            "model_name": variant.variation,
            "model_sku": sale.seller_sku if is_model else "",
            "model_quantity_purchased": sale.quantity,
            "model_original_price": variant.list_price,
            "model_discounted_price": 0 if sale.bundle_discount else sale.price,
            "promotion_type": "bundle_deal" if sale.bundle_discount else "",
            "cancelled_qty": sale.cancelled,
            "returned_qty": 0,
        }

    @api("POST", "payment/get_escrow_detail_batch", "fees")
    def escrow(self, request):
        orders = [self.shop.orders[id_] for id_ in ids(",".join(request.json["order_sn_list"]))]
        return [
            {"escrow_detail": {"order_sn": str(order.id), "order_income": self._income(order)}}
            for order in orders
        ]

    def _income(self, order):
        fees = sum(sale.fees for sale in order.sales)
        payment_fee = round(fees / 5, 2)
        items = [
            {
                **self._ids(sale.variant),
                "quantity_purchased": sale.quantity,
                "selling_price": sale.price * sale.quantity,
                "discounted_price": sale.price * sale.quantity - sale.bundle_discount,
                "shopee_discount": sale.subsidy * sale.quantity,
                "discount_from_voucher_seller": 0 if sale.bundle_discount else sale.voucher,
                "activity_type": "bundle_deal" if sale.bundle_discount else "",
            }
            for sale in order.sales
        ]
        return {
            "voucher_from_seller": sum(sale.voucher for sale in order.sales),
            "voucher_from_shopee": 15,
            "commission_fee": fees - payment_fee,
            "seller_transaction_fee": payment_fee,
            "items": items,
        }

    @api("GET", "returns/get_return_list", "returns")
    def returns(self, request):
        start, end = int(request.query["update_time_from"]), int(request.query["update_time_to"])
        need(0 < end - start <= WINDOW, "error_param", "The period must not more than 15 days.")
        rows = [
            {
                "return_sn": f"R{order.id}{status}",
                "order_sn": str(order.id),
                "status": status,
                "user": BUYER_DETAILS,
                "item": [
                    {**self._ids(sale.variant), "amount": sale.returned}
                    for sale in order.sales
                    if sale.returned
                ],
            }
            for order in self.shop.between("refunded", start, end + 1)
            for status in (["ACCEPTED", "CANCELLED"] if order.id % 10 == 0 else ["ACCEPTED"])
        ]
        return numbered(request, "return", rows, first=0)

    def _status(self, variants):
        return "SELLER_DELETE" if variants[0].deleted else "NORMAL" if variants[0].on_sale else "UNLIST"

    @api("GET", "product/get_item_list", "listings")
    def items(self, request):
        rows = [
            {"item_id": id_, "item_status": self._status(variants)}
            for id_, variants in self.shop.products.items()
        ]
        rows = [row for row in rows if row["item_status"] in request.lists["item_status"]]
        offset = int(request.query["offset"])
        found, more = page(request, rows, offset)
        return {
            "item": found,
            "total_count": len(rows),
            "has_next_page": more,
            "next_offset": offset + len(found),
        }

    def _offer(self, variant):
        prices = {
            "currency": "THB",
            "original_price": variant.list_price,
            "current_price": variant.price(self.shop.now),
        }
        return {
            "price_info": [prices],
            "stock_info_v2": {"summary_info": {"total_available_stock": variant.stock}},
        }

    @api("GET", "product/get_item_base_info", "listings")
    def item_details(self, request):
        rows = []
        for item_id in ids(request.query["item_id_list"]):
            variants = self.shop.products[item_id]
            first, has_model = variants[0], bool(self._model_id(variants[0]))
            item = {
                "item_id": item_id,
                "item_name": first.name,
                "item_status": self._status(variants),
                "has_model": has_model,
            }
            own = {"item_sku": "PARENT"} if has_model else {"item_sku": first.code, **self._offer(first)}
            rows.append({**item, **own, "category_id": self.shop.category_ids[first.category]})
        return {"item_list": rows}

    @api("GET", "product/get_model_list", "listings")
    def models(self, request):
        variants = self.shop.products[int(request.query["item_id"])]
        return {
            "model": [
                {"model_id": v.id, "model_sku": v.code, "model_name": v.variation, **self._offer(v)}
                for v in variants
            ]
        }

    @api("GET", "product/get_category", "categories")
    def categories(self, request):
        return {
            "category_list": [
                {"category_id": id_, "original_category_name": name}
                for name, id_ in self.shop.category_ids.items()
            ]
        }

    def _promotions(self, variant):
        now, discount = self.shop.now, variant.discount
        found = []
        if discount:
            found.append(("Discount Promotions", DISCOUNT_ID, discount.start, discount.end, discount.price))
        if variant.flash_price:
            found.append(("In ShopFlash Sale", FLASH_ID, now - 3600, now + 3600, variant.flash_price))
        for kind, name in ((PromotionKind.BUNDLE, "Bundle Deal"), (PromotionKind.CAMPAIGN, "Campaign")):
            for id_, offer in self.shop.offers(kind):
                if variant.code in (offer.skus or ()):
                    found.append((name, id_, *times(offer).values(), None))
        return [
            {
                "promotion_type": name,
                "promotion_id": id_,
                "model_id": self._model_id(variant),
                "start_time": start,
                "end_time": end,
                "promotion_price_info": [{"promotion_price": price}] if price else [],
                "promotion_staging": "ongoing" if start <= now else "upcoming",
            }
            for name, id_, start, end, price in found
            if end > now
        ]

    @api("GET", "product/get_item_promotion", "listings")
    def item_promotions(self, request):
        rows = [
            {
                "item_id": id_,
                "promotion": [row for v in self.shop.products[id_] for row in self._promotions(v)],
            }
            for id_ in ids(request.query["item_id_list"])
        ]
        return {"failure_list": [], "success_list": rows}

    def _variant(self, item_id, model_id):
        return next(
            (v for v in self.shop.products[item_id] if self._model_id(v) == model_id and not v.deleted), None
        )

    @api("POST", "product/update_price", "prices")
    def update_price(self, request):
        item_id, rows = request.json["item_id"], request.json["price_list"]
        need(
            1 <= len(rows) <= 50 and all(set(row) == {"model_id", "original_price"} for row in rows),
            "error_param",
        )
        prices = {self._variant(item_id, row["model_id"]): row["original_price"] for row in rows}
        need(None not in prices, "product.error_item_not_found")
        need(not any(map(self._promotions, prices)), "product.error_cannt_edit_price_in_promotion")
        need(
            all(isinstance(price, int) and price > 0 for price in prices.values()),
            "product.error_invalid_price",
        )
        after = [prices.get(variant, variant.list_price) for variant in self.shop.products[item_id]]
        need(
            max(after) <= 5 * min(after),
            "product.error_update_price_fail",
            "Update price failed, please try later.",
        )
        failures = []
        for variant, price in prices.items():
            if variant.hidden_lock:
                failures.append(
                    {"model_id": self._model_id(variant), "failed_reason": "Model is in promotion"}
                )
            else:
                variant.list_price = Decimal(price)
                self.shop.price_changed(variant)
        return {"success_list": [], "failure_list": failures}

    @api("GET", "discount/get_discount", "discounts")
    def discount(self, request):
        need(int(request.query["discount_id"]) == DISCOUNT_ID, "discount.error_not_found")
        limits = {v.product: v.discount.limit for v in self.shop.variants.values() if v.discount}
        return numbered(
            request, "item_list", [{"item_id": id_, "purchase_limit": limit} for id_, limit in limits.items()]
        )

    @api("POST", "discount/update_discount_item", "discounts")
    def update_discount(self, request):
        need(request.json["discount_id"] == DISCOUNT_ID, "discount.error_not_found")
        need(len(request.json["item_list"]) <= 50, "discount.exceed_discount_item_batch_size")
        errors = []
        for item in request.json["item_list"]:
            prices = {row["model_id"]: row["model_promotion_price"] for row in item.get("model_list", [])}
            for model_id, price in (prices or {0: item["item_promotion_price"]}).items():
                variant = self._variant(item["item_id"], model_id)
                if not variant or not variant.discount:
                    error = "item_not_in_promotion"
                elif variant.hidden_lock:
                    error = "error_update_admin_discount"
                elif not isinstance(price, int) or price >= variant.list_price:
                    error = "promotion_price_higher_input_price"
                else:
                    variant.discount.price, variant.discount.limit = (
                        Decimal(price),
                        item.get("purchase_limit", 0),
                    )
                    self.shop.price_changed(variant)
                    continue
                errors.append(
                    {"item_id": item["item_id"], "model_id": model_id, "fail_error": f"discount.{error}"}
                )
        return {"count": len(request.json["item_list"]) - len(errors), "error_list": errors}

    def _item_ids(self, offer_id):
        return sorted({variant.product for variant in self.shop.members(self.shop.offer(offer_id))})

    @api("GET", "voucher/get_voucher_list", "vouchers")
    def vouchers(self, request):
        need(request.query["status"] == "all", "error_param")
        rows = []
        for id_, offer in self.shop.offers(PromotionKind.VOUCHER):
            tier = offer.tiers[0]
            reward = {"reward_type": 1, "discount_amount": tier.amount}
            if tier.rate:
                reward = {"reward_type": 2, "percentage": int(tier.rate * 100), "max_price": tier.cap or 0}
            scope = {"voucher_type": 2 if offer.skus else 1, "min_basket_price": tier.min_spend}
            rows.append({"voucher_id": id_, **times(offer), **reward, **scope})
        return numbered(request, "voucher_list", rows)

    @api("GET", "voucher/get_voucher", "vouchers")
    def voucher(self, request):
        return {"item_id_list": self._item_ids(request.query["voucher_id"])}

    @api("GET", "bundle_deal/get_bundle_deal_list", "bundles")
    def bundles(self, request):
        need(request.query["time_status"] == "1", "error_param")
        rows = []
        for id_, offer in self.shop.offers(PromotionKind.BUNDLE):
            first, *more = (
                {
                    "min_amount": t.min_quantity,
                    "fix_price": t.fixed_price or 0,
                    "discount_percentage": int((t.rate or 0) * 100),
                    "discount_value": t.amount or 0,
                }
                for t in offer.tiers
            )
            rule_type = 1 if first["fix_price"] else 2 if first["discount_percentage"] else 3
            rule = {"rule_type": rule_type, **first, "additional_tiers": more}
            rows.append({"bundle_deal_id": id_, **times(offer), "bundle_deal_rule": rule})
        return numbered(request, "bundle_deal_list", rows)

    @api("GET", "bundle_deal/get_bundle_deal_item", "bundles")
    def bundle_items(self, request):
        return {
            "item_list": [
                {"item_id": id_, "status": 1} for id_ in self._item_ids(request.query["bundle_deal_id"])
            ]
        }

    @api("GET", "shop_flash_sale/get_shop_flash_sale_list", "flash sales")
    def flash_sales(self, request):
        rows = [
            {"flash_sale_id": id_, "status": 1, **times(offer)}
            for id_, offer in self.shop.offers(PromotionKind.FLASH)
        ]
        return {
            "total_count": len(rows),
            "flash_sale_list": page(request, rows, int(request.query["offset"]), "limit")[0],
        }

    @api("GET", "shop_flash_sale/get_shop_flash_sale_items", "flash sales")
    def flash_sale_items(self, request):
        items = self._item_ids(request.query["flash_sale_id"])
        shown = page(request, items, int(request.query["offset"]), "limit")[0]
        members = self.shop.members(self.shop.offer(request.query["flash_sale_id"]))
        models = [{**self._ids(v), "status": 1} for v in members if v.product in shown and self._model_id(v)]
        return {"total_count": len(items), "item_info": [{"item_id": id_} for id_ in shown], "models": models}

    # Each product has one ad campaign, with the product's own ID.
    @api("GET", "ads/get_product_level_campaign_id_list", "traffic")
    def ad_campaigns(self, request):
        return {"has_next_page": False, "campaign_list": [{"campaign_id": id_} for id_ in self.shop.products]}

    @api("GET", "ads/get_product_level_campaign_setting_info", "traffic")
    def ad_settings(self, request):
        campaigns = ids(request.query["campaign_id_list"], 100)
        return {
            "campaign_list": [
                {"campaign_id": id_, "common_info": {"item_id_list": [id_]}} for id_ in campaigns
            ]
        }

    @api("GET", "ads/get_product_campaign_daily_performance", "traffic")
    def ad_performance(self, request):
        start, end = (
            datetime.strptime(request.query[f"{side}_date"], "%d-%m-%Y").date() for side in ("start", "end")
        )
        need(0 < (end - start).days <= 28, "ads.performance.error_date_range")
        need((self.shop.clock().date() - start).days <= 183, "ads.performance.error_date_too_old")
        days = [start + timedelta(offset) for offset in range((end - start).days + 1)]
        campaigns = [
            {
                "campaign_id": id_,
                "metrics_list": [
                    {
                        "date": f"{day:%d-%m-%Y}",
                        "impression": 7,
                        "expense": self.shop.traffic(day).get(id_, (0, 0))[1],
                    }
                    for day in days
                ],
            }
            for id_ in ids(request.query["campaign_id_list"], 100)
        ]
        return [{"campaign_list": campaigns}]
