"""A marketplace's parts, joined into a `connectors.base.Connector`."""

import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import polars as pl

from connectors.base import Rules
from connectors.errors import NotPermitted
from connectors.marketplaces.account import AccountStore
from connectors.marketplaces.api import Api
from connectors.marketplaces.catalogue import Catalogue
from connectors.marketplaces.errors import Refused, expected_replies
from connectors.marketplaces.marketing import Marketing
from connectors.marketplaces.session import Session, ShopFacts
from connectors.marketplaces.sync import OrderFeed, sync_orders
from connectors.marketplaces.transport import Clock, Sleep
from connectors.marketplaces.writing import write_prices
from connectors.records import Listing, OrderBatch, Promotion, WriteResult


@dataclass(frozen=True)
class Marketplace:
    """All that a further marketplace has to supply."""

    title: str
    api: type[Api]
    orders: type[OrderFeed]
    catalogue: type[Catalogue[Any]]
    marketing: type[Marketing]


class ApiConnector:
    """For one shop, and one thread at a time."""

    def __init__(
        self,
        marketplace: Marketplace,
        store: AccountStore,
        shop: ShopFacts,
        clock: Clock,
        sleep: Sleep = time.sleep,
    ) -> None:
        self.session = Session(marketplace.api(clock, sleep), store, shop)
        self._feed = marketplace.orders(self.session)
        self._catalogue = marketplace.catalogue(self.session)
        self._marketing = marketplace.marketing(self.session, self._catalogue)

    @property
    def rules(self) -> Rules:
        return self._catalogue.rules

    @property
    def features_off(self) -> Mapping[str, str]:
        """What was left out at its last use, and why."""
        return self.session.features_off

    @property
    def shared_skus(self) -> list[str]:
        """Codes that several variations had when the listings were last read."""
        return self._catalogue.shared_skus

    def orders(self, cursor: str | None, since: datetime, until: datetime) -> Iterator[OrderBatch]:
        with expected_replies():
            yield from sync_orders(self._feed, self._catalogue.current_sku, cursor, since, until)

    def listings(self, skus: Collection[str] | None = None) -> list[Listing]:
        with expected_replies():
            return self._catalogue.listings(skus)

    def promotions(self, since: datetime) -> list[Promotion]:
        with expected_replies():
            return self._marketing.promotions(since)

    def traffic(self, first: date, last: date) -> pl.DataFrame:
        try:
            with expected_replies():
                return self._marketing.traffic(first, last)
        except Refused as error:  # as for a shop that has no ads account
            raise NotPermitted(str(error)) from None

    def write_prices(self, prices: Mapping[str, Decimal]) -> list[WriteResult]:
        with expected_replies():
            return write_prices(self._catalogue, prices)

    def close(self) -> None:
        self.session.api.transport.close()
