"""The fake TikTok Shop's listings and price writes."""

from decimal import Decimal

from tests.connectors.marketplaces.fakes.server import need, route
from tests.connectors.marketplaces.fakes.tiktok.wire import paged


class Products:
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
