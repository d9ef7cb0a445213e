"""The fake TikTok Shop's promotions and traffic."""

from collections import defaultdict
from datetime import date, timedelta
from decimal import Decimal

from connectors.records import PromotionKind
from tests.connectors.marketplaces.fakes.server import need, route
from tests.connectors.marketplaces.fakes.shop import ZONE
from tests.connectors.marketplaces.fakes.tiktok.wire import ACTIVITIES, BAD_PARAMETER, amount, paged


class Marketing:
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
