"""The simulated market behind the ordinary connector interface."""

import json
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from connectors.base import Rules
from connectors.records import (
    MONEY,
    ORDER_LINES,
    TRAFFIC,
    Listing,
    OrderBatch,
    Promotion,
    Status,
    WriteOutcome,
    WriteResult,
)
from connectors.simulated.catalogue import FEE_RATE
from connectors.simulated.market import Market
from connectors.simulated.orders import CURRENCY, MAX_DAYS_TO_SETTLE, OPENS_AT, list_prices, order_lines
from connectors.simulated.promotions import promotions_between
from connectors.simulated.scenario import Scenario
from connectors.simulated.shoppers import Offers

TIMEZONE = "Asia/Bangkok"

_BATCH = timedelta(days=30)
_DAYS_SCHEDULED_AHEAD = 7
_JOURNAL_VERSION = 1


class SimulatedConnector:
    """A shop that trades from noon to midnight, at the prices that are live at noon.

    The simulated seller sets prices through the scenario's history and then leaves them to the caller.
    Written prices go to `journal`, from which a connector with the same scenario and seed resumes.
    """

    rules = Rules(price_step=Decimal(1))

    def __init__(
        self,
        scenario: Scenario,
        seed: int,
        clock: Callable[[], datetime],
        journal: Path | None = None,
        timezone: str = TIMEZONE,
    ) -> None:
        self.market = Market(scenario, seed)
        self.zone = ZoneInfo(timezone)
        self._clock, self._journal = clock, journal
        self._rows = {sku: row for row, sku in enumerate(self.market.skus)}
        self._held = np.full(len(self._rows), np.nan)
        self._lock = threading.Lock()
        # The prices written before each day opened.
        self._writes: dict[int, dict[str, float]] = {}
        if journal and journal.exists():
            self._writes = {
                int(day): prices for day, prices in json.loads(journal.read_text())["days"].items()
            }

    def orders(self, cursor: str | None, since: datetime, until: datetime) -> Iterator[OrderBatch]:
        after = datetime.fromisoformat(cursor) if cursor else since
        until = min(until, self._clock())
        while after < until:
            end = min(after + _BATCH, until)
            lines = self.order_changes(after, end).select(ORDER_LINES.names())
            yield OrderBatch(lines, end.astimezone(UTC).isoformat())
            after = end

    def order_changes(self, after: datetime, until: datetime) -> pl.DataFrame:
        """Lines as they stand now, with `updated_at` (shop-local) from `after` to just before `until`."""
        now, start, end = self._catch_up(), self._local(after), self._local(until)
        first = max(self._day(start.date()) - MAX_DAYS_TO_SETTLE, 0)
        last = min(self._day(end.date()), len(self.market.days) - 1)
        if first > last:
            return pl.DataFrame(schema={**ORDER_LINES, "updated_at": pl.Datetime("us")})
        settled = pl.col("settled_at") < now
        lines = order_lines(self.market, first, last).with_columns(
            status=pl.when(settled).then("status").otherwise(pl.lit(Status.PLACED, ORDER_LINES["status"])),
            returned_quantity=pl.col("returned_quantity") * settled,
            updated_at=pl.when(settled).then("settled_at").otherwise("ordered_at"),
        )
        changed = pl.col("updated_at").is_between(start, min(end, now), closed="left")
        return lines.filter(changed).select(*ORDER_LINES, "updated_at")

    def listings(self, skus: Collection[str] | None = None) -> list[Listing]:
        day = self._day(self._catch_up().date())
        shop, offers = self.market.catalogue, self._shown(day)
        is_over = 0 <= day < len(self.market.days)
        in_stock = self.market.days[day].columns["in_stock"] if is_over else self.market.conditions.in_stock
        two_months = 20 + 60 * shop.impressions * shop.visit_rate * shop.buy_rate
        table = shop.names.with_columns(
            price=offers.price,
            list_price=np.maximum(list_prices(self.market), offers.price),
            stock=(in_stock * two_months).astype(np.int64),
            locked=offers.flash,
        ).filter(shop.listed(day))
        if skus is not None:
            table = table.filter(pl.col("sku").is_in(list(skus)))
        table = table.rename({"product_name": "name"}).cast({"price": MONEY, "list_price": MONEY})
        return [Listing(currency=CURRENCY, **row) for row in table.iter_rows(named=True)]

    def promotions(self, since: datetime) -> list[Promotion]:
        first = max(self._day(self._local(since).date()), 0)
        last = self._day(self._local(self._clock()).date()) + _DAYS_SCHEDULED_AHEAD
        return promotions_between(self.market.calendar, first, last, self.zone)

    def traffic(self, first: date, last: date) -> pl.DataFrame:
        today, first_day = self._catch_up().date(), max(self._day(first), 0)
        if "impressions" in self.market.scenario.unrecorded or first_day >= len(self.market.days):
            return pl.DataFrame(schema=TRAFFIC)
        rows = self.market.panel(first_day).filter(pl.col("date") <= last, pl.col("date") < today)
        return rows.select(TRAFFIC.names()).cast(TRAFFIC)

    def write_prices(self, prices: Mapping[str, Decimal]) -> list[WriteResult]:
        day = self._day(self._catch_up().date())
        listed, locked = self.market.catalogue.listed(day), self._shown(day).flash

        def judge(sku: str, price: Decimal) -> WriteResult:
            if sku not in self._rows or not listed[self._rows[sku]]:
                return WriteResult(sku, WriteOutcome.REFUSED, "no such listing")
            if locked[self._rows[sku]]:
                return WriteResult(sku, WriteOutcome.LOCKED, "in a flash sale")
            if not price.is_finite() or price <= 0 or price % self.rules.price_step:
                return WriteResult(sku, WriteOutcome.REFUSED, "the price must be a positive whole number")
            return WriteResult(sku, WriteOutcome.ACCEPTED)

        results = [judge(sku, price) for sku, price in prices.items()]
        self._record({r.sku: float(prices[r.sku]) for r in results if r.outcome is WriteOutcome.ACCEPTED})
        return results

    def costs(self) -> pl.DataFrame:
        """The seller's costs sheet: sku, category, unit_cost, fee_rate."""
        shop = self.market.catalogue
        return shop.names.select("sku", "category", unit_cost=shop.unit_cost, fee_rate=pl.lit(FEE_RATE))

    def _local(self, moment: datetime) -> datetime:
        return moment.astimezone(self.zone).replace(tzinfo=None)

    def _day(self, day: date) -> int:
        return (day - self.market.scenario.start).days

    def _catch_up(self) -> datetime:
        """Play every day that has opened, and return the shop's time."""
        now = self._local(self._clock())
        with self._lock:
            while datetime.combine(self.market.today, OPENS_AT) <= now:
                self.market.step(self._next_offers())
        return now

    def _next_offers(self) -> Offers:
        market, day = self.market, len(self.market.days)
        for sku, price in self._writes.get(day, {}).items():
            self._held[self._rows[sku]] = price
        if day >= market.scenario.days:
            unpriced = np.isnan(self._held) & market.catalogue.listed(day)
            self._held[unpriced] = market.regular_price[unpriced]
        held, plan = ~np.isnan(self._held), market.offers()
        prices = np.where(held, market.calendar.offers(day, self._held).price, plan.price)
        return replace(plan, price=prices, perturbation=plan.perturbation * ~held)

    def _shown(self, day: int) -> Offers:
        """The offers on display now. After noon they include writes that sales will meet tomorrow."""
        with self._lock:
            if not 0 <= day < len(self.market.days):
                return self._next_offers()
            offers = self.market.days[day].offers
            shown = offers.price.copy()
            for sku, price in self._writes.get(day + 1, {}).items():
                shown[self._rows[sku]] = price
        return replace(offers, price=shown)

    def _record(self, prices: dict[str, float]) -> None:
        with self._lock:
            self._writes.setdefault(len(self.market.days), {}).update(prices)
            if self._journal:
                draft = self._journal.with_suffix(".draft")
                draft.parent.mkdir(parents=True, exist_ok=True)
                draft.write_text(json.dumps({"version": _JOURNAL_VERSION, "days": self._writes}))
                draft.replace(self._journal)


def end_of_history(scenario: Scenario, timezone: str = TIMEZONE) -> datetime:
    """The midnight at which the simulated seller stops setting prices, in UTC."""
    day = scenario.start + timedelta(scenario.days)
    return datetime.combine(day, time(), ZoneInfo(timezone)).astimezone(UTC)
