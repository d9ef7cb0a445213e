"""The fake Lazada's listings and price writes."""

from decimal import Decimal
from xml.etree import ElementTree

from connectors.records import PromotionKind
from tests.connectors.marketplaces.fakes.lazada.wire import (
    api,
    at_offset,
    instant,
    local,
    milliseconds,
    wall_time,
)
from tests.connectors.marketplaces.fakes.server import need
from tests.connectors.marketplaces.fakes.shop import DAY, Discount


class Products:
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
