"""What each marketplace tells of promotions, ads and traffic."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import polars as pl

from connectors.marketplaces.catalogue import Catalogue
from connectors.marketplaces.errors import Refused
from connectors.marketplaces.session import Session
from connectors.marketplaces.values import shares
from connectors.records import TRAFFIC, Promotion

_LONGEST_REPORT_LAG = 3  # days

ReadPromotions = Callable[[datetime], Iterable[Promotion]]


class ProductDay(NamedTuple):
    day: date
    product: str
    impressions: int | None = None  # all of the listing's; those of ads alone would misstate its exposure
    ad_spend: Decimal | None = None


class Marketing(ABC):
    def __init__(self, session: Session, catalogue: Catalogue[Any]) -> None:
        self.session = session
        self.catalogue = catalogue

    @abstractmethod
    def promotion_kinds(self) -> Mapping[str, ReadPromotions]:
        """By the name that `doctor` shows. Each needs its own permission."""

    @abstractmethod
    def product_days(self, first: date, last: date) -> Iterator[ProductDay]: ...

    def day_by_day(
        self, first: date, last: date, read: Callable[[date], Iterable[ProductDay]]
    ) -> Iterator[ProductDay]:
        """Newest first, as far back as the marketplace keeps its reports, which it doesn't state."""
        answered = False
        for age in range((last - first).days + 1):
            try:
                rows = list(read(last - timedelta(age)))
            except Refused:
                if answered:
                    return
                if age >= _LONGEST_REPORT_LAG:
                    raise
            else:
                answered = True
                yield from rows

    def promotions(self, since: datetime) -> list[Promotion]:
        found: dict[str, Promotion] = {}
        for feature, read in self.promotion_kinds().items():
            with self.session.feature(feature):
                found.update((offer.id, offer) for offer in read(since))
        return [offer for offer in found.values() if offer.ends_at > max(since, offer.starts_at)]

    def traffic(self, first: date, last: date) -> pl.DataFrame:
        """A listing's variations all get its impressions, and split its ad spend evenly."""
        impressions: dict[tuple[date, str], int] = defaultdict(int)
        spend: dict[tuple[date, str], Decimal] = defaultdict(Decimal)
        for row in self.product_days(first, last):
            if not first <= row.day <= last:
                continue
            keys = [(row.day, sku) for sku in sorted(self.catalogue.skus([row.product]))]
            for key, share in zip(
                keys, shares(row.ad_spend or Decimal(0), [Decimal(1)] * len(keys)), strict=True
            ):
                if row.impressions is not None:
                    impressions[key] += row.impressions
                if row.ad_spend is not None:
                    spend[key] += share
        table = [(*key, impressions.get(key), spend.get(key)) for key in sorted({*impressions, *spend})]
        return pl.DataFrame(table, schema=TRAFFIC, orient="row")
