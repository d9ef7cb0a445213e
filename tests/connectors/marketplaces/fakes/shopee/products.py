"""The fake Shopee's listings and price writes."""

from decimal import Decimal

from connectors.records import PromotionKind
from tests.connectors.marketplaces.fakes.server import need
from tests.connectors.marketplaces.fakes.shopee.wire import (
    DISCOUNT_ID,
    FLASH_ID,
    api,
    ids,
    numbered,
    page,
    times,
)


class Products:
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
                | {"model_status": "MODEL_NORMAL" if v.on_sale else "MODEL_UNAVAILABLE"}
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
