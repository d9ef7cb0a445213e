"""Lazada's listings and prices: the special price while it runs, and the list price otherwise."""

from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, time, timezone
from decimal import Decimal
from functools import partial
from xml.etree import ElementTree

from connectors.base import Rules
from connectors.marketplaces import paging
from connectors.marketplaces.catalogue import Catalogue, Variation, price_step, sku_of
from connectors.marketplaces.errors import Refused
from connectors.marketplaces.lazada.api import site_zone, time_bounds
from connectors.marketplaces.lines import label
from connectors.marketplaces.transport import Json
from connectors.marketplaces.values import NEVER, from_milliseconds, money
from connectors.records import Listing

_DEEPEST_ROW = 10_000


@dataclass(frozen=True, kw_only=True)
class Sku(Variation):
    special: Mapping[str, str]  # a running or scheduled special price, in the fields of a write
    on_special: bool
    campaigns: tuple[tuple[datetime, datetime], ...]  # times for which stock is reserved


class LazadaCatalogue(Catalogue[Sku]):
    products_per_call = 50
    skus_per_write = 20

    @property
    def rules(self) -> Rules:
        return Rules(price_step(self.session.shop.currency))

    def read(self, products: Collection[str] | None) -> Iterator[Sku]:
        zone = site_zone(self.session.account())
        if products is None:
            items = paging.capped_rows(partial(self._products, zone), _DEEPEST_ROW)
        else:
            items = (self.session.get("/product/item/get", item_id=item_id) for item_id in products)
        for item in items:
            for sku in item.get("skus") or []:
                if "deleted" not in (str(item.get("status")).lower(), str(sku.get("Status")).lower()):
                    yield self._sku(item, sku, zone)

    def category_names(self) -> Iterator[tuple[object, str]]:
        branches = list(self.session.get("/category/tree/get")["rows"])
        while branches:
            category = branches.pop()
            branches += category.get("children") or []
            yield category["category_id"], category["name"]

    def write_group(self, variation: Sku) -> Hashable:
        return None  # products may be mixed

    def send(self, changes: list[tuple[Sku, Decimal]]) -> Mapping[str, Refused]:
        request = ElementTree.Element("Request")
        skus = ElementTree.SubElement(ElementTree.SubElement(request, "Product"), "Skus")
        for sku, price in changes:
            # Left out, a special price or its dates might be cleared, so they are sent back as they are.
            fields = {
                "ItemId": sku.listing.product,
                "SkuId": sku.id,
                "Price": _digits(sku.listing.list_price),
                **sku.special,
            }
            fields["SalePrice" if sku.on_special else "Price"] = _digits(price)
            element = ElementTree.SubElement(skus, "Sku")
            for name, value in fields.items():
                ElementTree.SubElement(element, name).text = value
        self.session.write(
            "/product/price_quantity/update", {"payload": ElementTree.tostring(request, "unicode")}
        )
        return {}

    def _products(self, zone: timezone, window: paging.Span | None, token: str | None) -> paging.Page:
        offset, bounds = int(token or 0), time_bounds("update", *window, zone) if window else {}
        data = self.session.get(
            "/products/get", filter="all", limit=self.products_per_call, offset=offset, **bounds
        )
        return paging.Page.at_offset(data.get("products"), offset, data.get("total_products"))

    def _sku(self, item: Json, sku: Json, zone: timezone) -> Sku:
        now, list_price, special_price = (
            self.session.now(),
            money(sku["price"]),
            money(sku.get("special_price")),
        )
        start, end = (
            sku.get(f"special_{side}_time") or sku.get(f"special_{side}_date") for side in ("from", "to")
        )
        starts_at, ends_at = _moment(start, time.min, zone), _moment(end, time.max, zone)
        has_special = special_price > 0 and now < (ends_at or NEVER)
        on_special = has_special and (starts_at or now) <= now
        special = {"SalePrice": _digits(special_price), "SaleStartDate": start, "SaleEndDate": end}
        campaigns = tuple(
            (_reserved(row["startTime"], zone), _reserved(row["endTime"], zone))
            for row in sku.get("channelInventories") or []
            if row.get("startTime") and row.get("endTime")
        )
        on_sale = all(
            str(status).lower() == "active" for status in (item.get("status", "active"), sku["Status"])
        )
        listing = Listing(
            sku=sku_of(label(sku.get("SellerSku")), item["item_id"], sku["SkuId"]),
            product=str(item["item_id"]),
            name=label(item["attributes"].get("name")) or "",
            currency=self.session.shop.currency,
            price=special_price if on_special else list_price,
            list_price=list_price,
            stock=_stock(sku) if on_sale else 0,
            category=self.category(item.get("primary_category")),
            variation_name=label(", ".join(map(str, (sku.get("saleProp") or {}).values()))),
            discount_ends_at=ends_at if on_special else None,
            locked=any(first <= now < last for first, last in campaigns),
        )
        return Sku(
            listing=listing,
            id=str(sku["SkuId"]),
            on_sale=on_sale,
            special={name: _with_seconds(value) for name, value in special.items() if value and has_special},
            on_special=on_special,
            campaigns=campaigns,
        )


def _moment(text: str | None, time_of_a_bare_date: time, zone: timezone) -> datetime | None:
    if not text:
        return None
    moment = datetime.fromisoformat(text if ":" in text else f"{text} {time_of_a_bare_date}")
    return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)


def _reserved(value: str | int, zone: timezone) -> datetime:
    return (
        from_milliseconds(value) if str(value).isdecimal() else _moment(str(value), time.min, zone) or NEVER
    )


def _digits(price: Decimal) -> str:
    """Replies spell whole prices as 899000.0, which a currency without decimals may refuse."""
    return f"{price.normalize():f}"


def _with_seconds(value: str) -> str:
    return f"{value}:00" if value.count(":") == 1 else value


def _stock(sku: Json) -> int | None:
    if places := (sku.get("multiWarehouseInventories") or []) + (sku.get("fblWarehouseInventories") or []):
        places += sku.get("channelInventories") or []
        return sum(int(place.get("sellableQuantity") or 0) for place in places)
    quantity = sku.get("Available", sku.get("quantity"))
    return None if quantity is None else int(quantity)
