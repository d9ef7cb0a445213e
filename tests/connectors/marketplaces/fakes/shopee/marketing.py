"""The fake Shopee's promotions and traffic."""

from datetime import datetime, timedelta

from connectors.records import PromotionKind
from tests.connectors.marketplaces.fakes.server import need
from tests.connectors.marketplaces.fakes.shopee.wire import api, ids, numbered, page, times


class Marketing:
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
