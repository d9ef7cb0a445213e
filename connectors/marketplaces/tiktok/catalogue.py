"""TikTok Shop's listings and prices: a fixed-price activity's where one runs, else the list price."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from connectors.base import Rules
from connectors.marketplaces import paging
from connectors.marketplaces.catalogue import Catalogue, Variation, price_step, sku_of
from connectors.marketplaces.errors import Refused
from connectors.marketplaces.lines import label
from connectors.marketplaces.session import Session
from connectors.marketplaces.tiktok import activities
from connectors.marketplaces.tiktok.api import PAGE, page_of
from connectors.marketplaces.transport import Json
from connectors.marketplaces.values import money, rate
from connectors.records import Listing

_DEEPEST_ROW = 10_000
_WITHDRAWN = ("SELLER_DEACTIVATED", "PLATFORM_DEACTIVATED", "FREEZE")
_PRECEDENCE = ("FLASHSALE", "FIXED_PRICE", "DIRECT_DISCOUNT")
_NO_LIMIT = -1


class Place(NamedTuple):
    """A product's place in an activity."""

    activity: Json
    product: Json

    def terms(self, sku_id: str) -> Json | None:
        """What holds the SKU's price and limits; None if only its siblings take part."""
        skus = self.product.get("skus")
        return next((sku for sku in skus if sku["id"] == sku_id), None) if skus else self.product


@dataclass(frozen=True, kw_only=True)
class Sku(Variation):
    fixed_in: Place | None  # the running fixed-price activity that sets its price


class TikTokCatalogue(Catalogue[Sku]):
    products_per_call = PAGE
    skus_per_write = 300

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._described: dict[str, Json] = {}  # categories and variation names, which searches leave out

    @property
    def rules(self) -> Rules:
        return Rules(price_step(self.session.shop.currency), days_low_price_caps_flash=30)

    def read(self, products: Collection[str] | None) -> Iterator[Sku]:
        """Needs the promotions permission too: a product's own price is before any discount."""
        places = defaultdict(list)
        for status in ("NOT_START", "ONGOING"):  # in this order, one that starts in between is still seen
            for summary in activities.search(self.session, status):
                activity = activities.details(self.session, summary)
                for product in activity.get("products") or []:
                    places[product["id"]].append(Place(activity, product))
        if products is None:
            found = paging.capped_rows(self._search, _DEEPEST_ROW)
        else:
            found = map(self._product, products)
        cross_border = self.session.account().cross_border
        for product in found:
            if product["status"] in ("ACTIVATE", *_WITHDRAWN):
                for sku in product.get("skus") or []:
                    list_price = money(sku["price"]["sale_price" if cross_border else "tax_exclusive_price"])
                    yield self._sku(product, sku, list_price, places.get(product["id"], []))

    def write_group(self, variation: Sku) -> Hashable:
        return (
            ("activity", variation.fixed_in.activity["id"])
            if variation.fixed_in
            else variation.listing.product
        )

    def send(self, changes: list[tuple[Sku, Decimal]]) -> Mapping[str, Refused]:
        first = changes[0][0]
        if first.fixed_in:
            activity_id = first.fixed_in.activity["id"]
            body = {"activity_id": activity_id, "products": _activity_products(changes)}
            self.session.write(f"{activities.PATH}/{activity_id}/products", body, "PUT")
        else:
            field = "sale_price" if self.session.account().cross_border else "amount"
            skus = [
                {"id": sku.id, "price": {field: f"{price:f}", "currency": sku.listing.currency}}
                for sku, price in changes
            ]
            self.session.write(
                f"/product/202309/products/{first.listing.product}/prices/update", {"skus": skus}
            )
        return {}

    def _search(self, window: paging.Span | None, token: str | None) -> paging.Page:
        bounds = {"update_time_ge": window[0], "update_time_le": window[1] - 1} if window else {}
        data = self.session.post(
            "/product/202502/products/search", {"status": "ALL", **bounds}, page_size=PAGE, page_token=token
        )
        return page_of(data, "products")

    def _product(self, product_id: str) -> Json:
        product = self.session.get(f"/product/202309/products/{product_id}")
        chain = product.get("category_chains") or [{}]
        self._described[product_id] = {"category": label(chain[-1].get("local_name"))} | {
            sku["id"]: label(", ".join(value["value_name"] for value in sku.get("sales_attributes") or []))
            for sku in product.get("skus") or []
        }
        return product

    def _sku(self, product: Json, sku: Json, list_price: Decimal, places: list[Place]) -> Sku:
        if product["id"] not in self._described:
            self._product(product["id"])
        described, on_sale = self._described[product["id"]], product["status"] == "ACTIVATE"
        ruling = next(
            (
                (place, terms)
                for kind in _PRECEDENCE
                for place in places
                if (place.activity["activity_type"], place.activity["status"]) == (kind, "ONGOING")
                and (terms := place.terms(sku["id"]))
            ),
            None,
        )
        place = ruling[0] if ruling else None
        barred = _barred(place, len(product["skus"])) if place else ""
        is_discount = (
            place and place.activity["activity_type"] != "FLASHSALE" and place.activity.get("end_time")
        )
        listing = Listing(
            sku=sku_of(label(sku.get("seller_sku")), product["id"], sku["id"]),
            product=product["id"],
            name=label(product["title"]) or "",
            currency=sku["price"]["currency"],
            price=self._price(ruling[1], list_price) if ruling else list_price,
            list_price=list_price,
            stock=sum(row["quantity"] for row in sku.get("inventory") or []) if on_sale else 0,
            category=described["category"],
            variation_name=described.get(sku["id"]),
            discount_ends_at=activities.ends_at(place.activity, place.activity["end_time"])
            if place and is_discount
            else None,
            # Any activity on the product locks its list price; a scheduled one may, too.
            locked=bool(barred) or not on_sale or (bool(places) and not place),
        )
        return Sku(listing=listing, id=sku["id"], on_sale=on_sale, barred=barred, fixed_in=place)

    def _price(self, terms: Json, list_price: Decimal) -> Decimal:
        if amount := money((terms.get("activity_price") or {}).get("amount")):
            return amount
        return (list_price * (1 - rate(terms["discount"]))).quantize(self.rules.price_step)


def _barred(place: Place, variations: int) -> str:
    activity = place.activity
    if activity["activity_type"] == "FLASHSALE":
        return "A flash sale sets the price."
    if activity["activity_type"] == "DIRECT_DISCOUNT":
        return "A percentage discount sets the price. Replace it with a fixed-price discount."
    if "IMMUTABLE" in (activity.get("activity_commands") or []):
        return "The discount that sets the price can't be edited."
    if not place.product.get("skus") and variations > 1:
        return "The discount gives all variations one price. Replace it with a discount by variation."
    return ""


def _activity_products(changes: list[tuple[Sku, Decimal]]) -> list[Json]:
    """The call requires the purchase limits, so they are sent back as they are."""

    def kept(terms: Json) -> Json:
        return {"id": terms["id"]} | {
            name: terms.get(name) or _NO_LIMIT for name in ("quantity_limit", "quantity_per_user")
        }

    products: dict[str, Json] = {}
    for sku, price in changes:
        if sku.fixed_in and (terms := sku.fixed_in.terms(sku.id)):
            product = products.setdefault(sku.listing.product, {**kept(sku.fixed_in.product), "skus": []})
            if terms is sku.fixed_in.product:
                product["activity_price_amount"] = f"{price:f}"
            else:
                product["skus"].append({**kept(terms), "activity_price_amount": f"{price:f}"})
    return list(products.values())
