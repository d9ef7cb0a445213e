"""The fake Lazada's promotions and traffic."""

from datetime import date

from connectors.records import PromotionKind
from tests.connectors.marketplaces.fakes.lazada.wire import api, milliseconds, numbered
from tests.connectors.marketplaces.fakes.server import need


class Marketing:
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
