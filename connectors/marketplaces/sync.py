"""Backfill and incremental sync of orders, the same for every marketplace.

History is walked once by creation time, under which rows never move. From then on only changes are read:
orders by their update time, then any other order that a new fee or return concerns. History is walked
again when the permission for fees or returns comes late.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from math import inf
from typing import ClassVar, Literal

from pydantic import TypeAdapter, ValidationError

from connectors.errors import PauseShop, TryLater
from connectors.marketplaces.errors import NOT_AVAILABLE, Refused
from connectors.marketplaces.ledger import Entry, Ledger
from connectors.marketplaces.lines import Order, revise, to_frame
from connectors.marketplaces.paging import DAY, FetchWindow, Page, Span, changed_rows, chunks, windows
from connectors.marketplaces.session import Session
from connectors.marketplaces.transport import Json
from connectors.marketplaces.values import seconds
from connectors.records import OrderBatch

By = Literal["create", "update"]

_ORDER_OVERLAP = 3600  # seconds; an order can show in the list a little after its update time
_LEDGER_OVERLAP = 2 * DAY  # finance reports are drawn up after the day that they are dated
_UPDATE_WINDOW = 2 * DAY
_ORDERS_PER_BATCH = 1000
_ORDERS_PER_CALL = 50
_EXTRAS = ("fees", "returns")


class OrderFeed(ABC):
    """One marketplace's order calls. Times are Unix seconds; a window may also return the rows at its end."""

    id_field: ClassVar[str]
    longest_window: ClassVar[int] = 3650 * DAY
    deepest_row: ClassVar[float] = inf  # how far pages reach into one window

    def __init__(self, session: Session) -> None:
        self.session = session

    @abstractmethod
    def page(self, by: By, start: int, end: int, token: str | None) -> Page: ...

    @abstractmethod
    def fetch(self, order_ids: Sequence[str]) -> list[Order]:
        """At most 50 orders."""

    @abstractmethod
    def entries(self, start: int, end: int) -> Iterator[Entry]:
        """Fees and returns dated in the window."""

    def complete(self, rows: Sequence[Json]) -> list[Order]:
        """The orders of a page's rows."""
        wanted = [str(row[self.id_field]) for row in rows]
        orders = [order for chunk in chunks(wanted, _ORDERS_PER_CALL) for order in self.fetch(chunk)]
        if missing := set(wanted) - {order.id for order in orders}:
            raise TryLater(f"Order {min(missing)} is listed, but its details are missing.")
        return orders

    def refunds(
        self, fetch: FetchWindow, key: str, read: Callable[[Json], Iterable[Entry]], spans: Iterable[Span]
    ) -> Iterator[Entry]:
        """A span that the marketplace refuses, as too old perhaps, costs no other span its refunds."""
        for span in spans:
            with self.session.feature("returns", NOT_AVAILABLE):
                for requests in changed_rows(fetch, key, *span):
                    for request in requests:
                        yield from read(request)


@dataclass(frozen=True)
class _Cursor:
    origin: int  # older orders are left out: only a few would show, which would look like poor days
    history_end: int
    history_at: int
    updated_to: int
    ledger_to: int
    token: str | None = None  # the next page of the window that starts at history_at
    depth: int = 0
    lacking: tuple[str, ...] = ()  # extras that stored orders went without, for want of permission
    version: Literal[1] = 1


_CURSORS = TypeAdapter(_Cursor)


def sync_orders(
    feed: OrderFeed, name_sku: Callable[[str, str], str], cursor: str | None, since: datetime, until: datetime
) -> Iterator[OrderBatch]:
    end = seconds(min(until, feed.session.now()))
    try:
        start = _CURSORS.validate_json(cursor) if cursor else None
    except ValidationError:
        raise PauseShop("The stored place in the order list can't be read by this release.") from None

    with closing(Ledger(feed.entries, end)) as ledger:
        walk = _Walk(feed, ledger, start or _Cursor(seconds(since), end, seconds(since), end, end))
        held: dict[str, Order] = {}

        def batch() -> OrderBatch:
            lines = to_frame(held.values(), feed.session.shop, name_sku)
            held.clear()
            walk.note_denials()
            return OrderBatch(lines, _CURSORS.dump_json(walk.cursor).decode())

        for orders in walk.between(seconds(since), end):
            held.update((order.id, order) for order in orders)
            if len(held) >= _ORDERS_PER_BATCH:
                yield batch()
        yield batch()


class _Walk:
    """`cursor` always resumes after the orders yielded so far."""

    def __init__(self, feed: OrderFeed, ledger: Ledger, cursor: _Cursor) -> None:
        self.cursor = cursor
        self._feed = feed
        self._ledger = ledger
        self._regained: set[str] = set()

    def between(self, since: int, end: int) -> Iterator[list[Order]]:
        has_news = end > self.cursor.ledger_to
        if has_news:
            self._ledger.reach_back(self.cursor.ledger_to - _LEDGER_OVERLAP, due=True)
        yield from self._history()
        if has_news:
            yield from self._updates(end)
            for order_ids in self._ledger.due(_ORDERS_PER_CALL):
                yield self._revised(self._still_served(order_ids))
            self.cursor = replace(self.cursor, ledger_to=end)
        self._regained = set(filter(self._feed.session.permitted.get, self.cursor.lacking))
        if self._regained:
            first = max(self.cursor.origin, since)
            self.cursor = replace(self.cursor, history_at=first, history_end=end, lacking=())
            yield from self._history()

    def note_denials(self) -> None:
        """One that only old orders meet must not send every sync through the history."""
        permitted = self._feed.session.permitted
        denied = {name for name in _EXTRAS if permitted.get(name) is False} - self._regained
        self.cursor = replace(self.cursor, lacking=tuple(sorted(denied.union(self.cursor.lacking))))

    def _history(self) -> Iterator[list[Order]]:
        resumed = self.cursor.token is not None
        while (at := self.cursor).history_at < at.history_end:
            self._ledger.reach_back(at.history_at)
            end = min(at.history_at + self._feed.longest_window, at.history_end)
            restart = replace(at, token=None, depth=0)
            try:
                page = self._feed.page("create", at.history_at, end, at.token)
            except Refused:
                if not resumed:
                    raise
                self.cursor, resumed = restart, False  # a stored page token may have lapsed
                continue
            resumed = False
            orders = self._feed.complete(page.rows)
            depth = at.depth + len(page.rows)
            reached = max((order.created for order in orders), default=at.history_at)
            revised = self._revised(orders)
            if page.next is None:
                self.cursor = replace(restart, history_at=end)
            elif depth >= self._feed.deepest_row and reached > at.history_at:
                self.cursor = replace(restart, history_at=reached)  # lists with a cap are sorted by time
            elif page.next == at.token:
                raise TryLater("The marketplace's order pages don't advance.")
            else:
                self.cursor = replace(at, token=page.next, depth=depth)
            yield revised

    def _updates(self, until: int) -> Iterator[list[Order]]:
        feed = self._feed
        for start, end in windows(self.cursor.updated_to - _ORDER_OVERLAP, until, _UPDATE_WINDOW):
            for rows in changed_rows(
                partial(feed.page, "update"), feed.id_field, start, end, feed.deepest_row
            ):
                yield self._revised(feed.complete(rows))
            self.cursor = replace(self.cursor, updated_to=end)

    def _still_served(self, order_ids: list[str]) -> list[Order]:
        """A fee can name an order that the API no longer knows, which must not block the others."""
        try:
            return self._feed.fetch(order_ids)
        except Refused:
            half = len(order_ids) // 2
            return self._still_served(order_ids[:half]) + self._still_served(order_ids[half:]) if half else []

    def _revised(self, orders: list[Order]) -> list[Order]:
        wanted = [order for order in orders if order.created >= self.cursor.origin]
        if wanted:
            self._ledger.reach_back(min(order.created for order in wanted))
        entries = self._ledger.take([order.id for order in orders])
        for order in wanted:
            revise(order, entries.get(order.id, []))
        return wanted
