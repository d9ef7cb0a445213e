"""Shopee's listings and prices: the discount price where a discount runs, and the list price otherwise."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal

from connectors.base import Rules
from connectors.marketplaces import paging
from connectors.marketplaces.catalogue import Catalogue, Variation, sku_of
from connectors.marketplaces.errors import Locked, Refused
from connectors.marketplaces.lines import label
from connectors.marketplaces.session import Session
from connectors.marketplaces.shopee.api import PAGE, error_for, numbered
from connectors.marketplaces.transport import Json
from connectors.marketplaces.values import from_seconds, money
from connectors.records import Listing

_ITEMS_PER_CALL = 50
_STATUSES = ["NORMAL", "UNLIST", "REVIEWING"]
_WITH_CENTS = ("SGD", "MYR", "BRL", "MXN", "PLN", "EUR", "ARS")
_VARIATION_RATIOS = {"IDR": 7, "MYR": 7, "BRL": 4}


@dataclass(frozen=True, kw_only=True)
class Model(Variation):
    discount_id: int | None  # of the running discount that sets its price


def promotion_type(promotion: Json) -> str:
    return str(promotion["promotion_type"]).lower().replace(" ", "")


def item_promotions(session: Session, item_ids: Collection[str]) -> dict[str, list[Json]]:
    """Running and scheduled promotions by item. An item that Shopee could not look up is left out."""
    found: dict[str, list[Json]] = {}
    for chunk in paging.chunks(item_ids, _ITEMS_PER_CALL):
        data = session.get("product/get_item_promotion", item_id_list=",".join(chunk))
        found |= {
            str(item["item_id"]): item.get("promotion") or [] for item in data.get("success_list") or []
        }
    return found


class ShopeeCatalogue(Catalogue[Model]):
    products_per_call = 1  # variations come one item at a time
    skus_per_write = 50

    @property
    def rules(self) -> Rules:
        currency = self.session.shop.currency
        return Rules(
            price_step=Decimal("0.01" if currency in _WITH_CENTS else 1),
            max_variation_ratio=Decimal(_VARIATION_RATIOS.get(currency, 5)),
            days_rise_is_penalised=7,
            days_low_price_caps_flash=7,
        )

    def read(self, products: Collection[str] | None) -> Iterator[Model]:
        if products is None:
            products = dict.fromkeys(str(item["item_id"]) for item in paging.rows(self._items))
        for chunk in paging.chunks(products, _ITEMS_PER_CALL):
            items = self.session.get("product/get_item_base_info", item_id_list=",".join(chunk))
            promotions = item_promotions(self.session, chunk)
            for item in items.get("item_list") or []:
                if item["item_status"] not in _STATUSES:
                    continue
                models = [{**item, "model_id": 0, "model_sku": item.get("item_sku")}]
                if item["has_model"]:
                    models = self.session.get("product/get_model_list", item_id=item["item_id"])["model"]
                for model in models:
                    yield self._model(item, model, promotions.get(str(item["item_id"]), []))

    def category_names(self) -> Iterator[tuple[object, str]]:
        for category in self.session.get("product/get_category")["category_list"]:
            yield category["category_id"], category["original_category_name"]

    def write_group(self, variation: Model) -> Hashable:
        return variation.discount_id or variation.listing.product

    def send(self, changes: list[tuple[Model, Decimal]]) -> Mapping[str, Refused]:
        first = changes[0][0]
        if first.discount_id:
            return self._send_discounts(first.discount_id, changes)
        prices = [{"model_id": int(model.id), "original_price": _number(price)} for model, price in changes]
        data = self.session.write(
            "product/update_price", {"item_id": int(first.listing.product), "price_list": prices}
        )
        reasons = {str(row["model_id"]): row["failed_reason"] for row in data.get("failure_list") or []}
        return {
            model.listing.sku: (Locked if "promotion" in reasons[model.id].lower() else Refused)(
                reasons[model.id]
            )
            for model, _ in changes
            if model.id in reasons
        }

    def _send_discounts(
        self, discount_id: int, changes: list[tuple[Model, Decimal]]
    ) -> Mapping[str, Refused]:
        # Left out, the purchase limit might be reset, so it is sent back as it is.
        members = numbered(self.session, "discount/get_discount", "item_list", discount_id=discount_id)
        limits = {str(item["item_id"]): item.get("purchase_limit") or 0 for item in members}
        items: dict[str, Json] = defaultdict(dict)
        for model, price in changes:
            item = items[model.listing.product]
            item |= {
                "item_id": int(model.listing.product),
                "purchase_limit": limits.get(model.listing.product, 0),
            }
            if int(model.id):
                row = {"model_id": int(model.id), "model_promotion_price": _number(price)}
                item.setdefault("model_list", []).append(row)
            else:
                item["item_promotion_price"] = _number(price)
        data = self.session.write(
            "discount/update_discount_item", {"discount_id": discount_id, "item_list": list(items.values())}
        )
        failures = {}
        for row in data.get("error_list") or []:
            error = error_for(row["fail_error"], row.get("fail_message") or "")
            for model, _ in changes:
                if model.listing.product == str(row["item_id"]) and _concerns(row, int(model.id)):
                    failures[model.listing.sku] = error if isinstance(error, Refused) else Refused(str(error))
        return failures

    def _items(self, token: str | None) -> paging.Page:
        data = self.session.get(
            "product/get_item_list", offset=token or 0, page_size=PAGE, item_status=_STATUSES
        )
        return paging.Page(
            data.get("item") or [], str(data["next_offset"]) if data.get("has_next_page") else None
        )

    def _model(self, item: Json, model: Json, item_offers: list[Json]) -> Model:
        prices = model["price_info"][0]
        price, list_price = money(prices["current_price"]), money(prices["original_price"])
        offers = [offer for offer in item_offers if _concerns(offer, model["model_id"])]
        running = [offer for offer in offers if offer["promotion_staging"] == "ongoing"]
        discount = next((offer for offer in running if _sets_price(offer, price)), None)
        if any("flash" in promotion_type(offer) for offer in running):
            discount, barred = None, "A flash sale sets the price."
        else:
            barred = (
                "" if discount or price == list_price else "A promotion other than a discount sets the price."
            )
        locks_list_price = any(promotion_type(offer) != "wholesale" for offer in offers)
        on_sale = item["item_status"] == "NORMAL" and model.get("model_status") != "MODEL_UNAVAILABLE"
        stock = ((model.get("stock_info_v2") or {}).get("summary_info") or {}).get("total_available_stock")
        listing = Listing(
            sku=sku_of(label(model.get("model_sku")), item["item_id"], model["model_id"]),
            product=str(item["item_id"]),
            name=label(item["item_name"]) or "",
            currency=prices.get("currency") or self.session.shop.currency,
            price=price,
            list_price=list_price,
            stock=stock if on_sale else 0,
            category=self.category(item.get("category_id")),
            variation_name=label(model.get("model_name")),
            discount_ends_at=from_seconds(discount["end_time"]) if discount else None,
            locked=bool(barred) or (locks_list_price and not discount),
        )
        return Model(
            listing=listing,
            id=str(model["model_id"]),
            on_sale=on_sale,
            barred=barred,
            discount_id=discount["promotion_id"] if discount else None,
        )


def _concerns(row: Json, model_id: int) -> bool:
    """A row that names no model is about the whole item."""
    return row.get("model_id") in (None, 0, model_id)


def _sets_price(offer: Json, price: Decimal) -> bool:
    prices = (money(row["promotion_price"]) for row in offer.get("promotion_price_info") or [])
    return promotion_type(offer).startswith("discount") and price in prices


def _number(price: Decimal) -> int | float:
    """For JSON. A float prints back the same digits, up to fifteen of them."""
    return int(price) if price == int(price) else float(price)
