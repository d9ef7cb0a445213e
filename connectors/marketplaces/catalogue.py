"""Finding a SKU's listing, the same for every marketplace."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal
from typing import ClassVar, Generic, TypeVar

from connectors.base import Rules
from connectors.marketplaces.errors import NOT_AVAILABLE, Refused
from connectors.marketplaces.session import Session
from connectors.records import Listing

_BY_ID = "id:"
_INDEX_LIFE = timedelta(hours=1)


def sku_of(code: str | None, product: object, variation: object) -> str:
    """The seller's code, or where that is blank a name that survives a change of title."""
    return code or f"{_BY_ID}{product}:{variation}"


def is_uncoded(sku: str) -> bool:
    return sku.startswith(_BY_ID)


def price_step(currency: str) -> Decimal:
    return Decimal(1 if currency in ("IDR", "VND", "JPY") else "0.01")


@dataclass(frozen=True, kw_only=True)
class Variation:
    listing: Listing
    id: str
    on_sale: bool
    barred: str = ""  # why no write could set the price that buyers pay now


V = TypeVar("V", bound=Variation)


class Catalogue(ABC, Generic[V]):
    """Remembers which product each SKU belongs to. Prices are read anew for every answer and write."""

    products_per_call: ClassVar[int]  # when reading the whole shop
    skus_per_write: ClassVar[int]

    def __init__(self, session: Session) -> None:
        self.session = session
        self.shared_skus: list[str] = []  # each on several variations, when the shop was last read
        self._products_of_sku: dict[str, set[str]] = {}
        self._skus_of_product: dict[str, dict[str, str]] = {}  # product -> variation ID -> SKU
        self.shown: dict[str, tuple[Decimal, Decimal]] = {}  # the prices on which the caller decides
        self._indexed_at: datetime | None = None
        self._categories: dict[str, str] | None = None

    @property
    @abstractmethod
    def rules(self) -> Rules: ...

    @abstractmethod
    def read(self, products: Collection[str] | None) -> Iterator[V]:
        """The variations of these products, or of all. A deleted product has none."""

    @abstractmethod
    def write_group(self, variation: V) -> Hashable:
        """Equal for variations that one call can write together."""

    @abstractmethod
    def send(self, changes: list[tuple[V, Decimal]]) -> Mapping[str, Refused]:
        """One write. Returns the SKUs that failed while the call as a whole did not."""

    def category_names(self) -> Iterable[tuple[object, str]]:
        """Each category's ID and name, where products carry only the ID."""
        return ()

    def category(self, category_id: object) -> str | None:
        if self._categories is None:
            names = {}
            with self.session.feature("category names", NOT_AVAILABLE):
                names = {str(id_): name for id_, name in self.category_names()}
            self._categories = names
        return self._categories.get(str(category_id), str(category_id)) if category_id else None

    def listings(self, skus: Collection[str] | None) -> list[Listing]:
        found = [
            first.listing if not others else replace(first.listing, locked=True)
            for first, *others in self.find(skus).values()
        ]
        self.shown |= {listing.sku: (listing.price, listing.list_price) for listing in found}
        return found

    def products(self) -> Mapping[str, Mapping[str, str]]:
        """Product -> variation ID -> SKU."""
        if self._indexed_at is None or abs(self.session.now() - self._indexed_at) > _INDEX_LIFE:
            self._read_all()
        return self._skus_of_product

    def skus(self, products: Iterable[object] = (), variations: Iterable[object] = ()) -> frozenset[str]:
        """The SKUs of some whole products and some single variations."""
        index, wanted = self.products(), set(map(str, variations))
        found = {sku for product in products for sku in index.get(str(product), {}).values()}
        if wanted:
            found.update(sku for skus in index.values() for id_, sku in skus.items() if id_ in wanted)
        return frozenset(found)

    def current_sku(self, product: str, variation: str) -> str:
        """For an order placed while the code was blank: the seller may have filled it in since."""
        code = None
        if "listings" not in self.session.features_off:
            with self.session.feature("listings"):
                code = self.products().get(product, {}).get(variation)
        return sku_of(code, product, variation)

    def find(self, skus: Collection[str] | None) -> dict[str, list[V]]:
        """Each SKU's variations as they are now."""
        if skus is not None and not skus:
            return {}
        found = self._read_known(skus) if skus else None
        if found is None:
            found = self._read_all()
        wanted = found.keys() if skus is None else set(skus)
        return {sku: _foremost(variations) for sku, variations in found.items() if sku in wanted}

    def _read_known(self, skus: Collection[str]) -> dict[str, list[V]] | None:
        """Just the products that held these SKUs; None if the whole shop is needed, or takes fewer calls."""
        if any(sku not in self._products_of_sku for sku in skus):
            return None
        products = sorted({product for sku in skus for product in self._products_of_sku[sku]})
        if (len(products) - 1) * self.products_per_call > len(self._skus_of_product):
            return None
        try:
            found = _by_sku(self.read(products))
        except Refused:  # one has been deleted
            return None
        return found if all(sku in found for sku in skus) else None

    def _read_all(self) -> dict[str, list[V]]:
        found = _by_sku(self.read(None))
        self._products_of_sku = {sku: {v.listing.product for v in group} for sku, group in found.items()}
        self._skus_of_product = {}
        for sku, variations in found.items():
            for variation in variations:
                self._skus_of_product.setdefault(variation.listing.product, {})[variation.id] = sku
        self.shared_skus = [sku for sku, variations in found.items() if len(_foremost(variations)) > 1]
        self._indexed_at = self.session.now()
        self.session.features_off.pop("listings", None)
        return found


def _by_sku(variations: Iterable[V]) -> dict[str, list[V]]:
    once_each = {(v.listing.product, v.id): v for v in variations}  # shifting pages can repeat a product
    found = defaultdict(list)
    for variation in once_each.values():
        found[variation.listing.sku].append(variation)
    return dict(found)


def _foremost(variations: list[V]) -> list[V]:
    """One on sale hides any withdrawn ones with the same code."""
    return [variation for variation in variations if variation.on_sale] or variations
