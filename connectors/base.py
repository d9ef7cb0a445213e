"""The one interface between the agent and a shop."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import Protocol

import polars as pl

from connectors.records import Listing, OrderBatch, Promotion, WriteResult


@dataclass(frozen=True)
class Rules:
    """A marketplace's pricing quirks, as data."""

    price_step: Decimal
    max_variation_ratio: Decimal | None = None  # dearest over cheapest variation of one listing
    days_rise_is_penalised: int = 0  # before a promotion
    days_low_price_caps_flash: int = 0  # before a flash sale


class Connector(Protocol):
    """Methods raise the classes in `connectors.errors`. Times are aware; dates are shop-local."""

    @property
    def rules(self) -> Rules: ...

    def orders(self, cursor: str | None, since: datetime, until: datetime) -> Iterator[OrderBatch]:
        """New and changed orders after `cursor`, or from `since` without one. Batches may overlap."""

    def listings(self, skus: Collection[str] | None = None) -> list[Listing]:
        """Live prices and stock, never cached: this is also the read-back after a write."""

    def promotions(self, since: datetime) -> list[Promotion]:
        """Offers that end after `since`, scheduled ones included."""

    def traffic(self, first: date, last: date) -> pl.DataFrame:
        """Rows of `records.TRAFFIC`; empty where the marketplace has none."""

    def write_prices(self, prices: Mapping[str, Decimal]) -> list[WriteResult]:
        """Set the absolute price that buyers pay, and nothing else. One result for each SKU."""
