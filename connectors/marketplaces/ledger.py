"""Fees and returns, which the APIs list apart from their orders, held on disk until the orders come by."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from decimal import Decimal
from enum import StrEnum
from typing import NamedTuple

from connectors.marketplaces.paging import DAY, chunks


class Kind(StrEnum):
    FEE = "fee"
    FEE_ESTIMATE = "fee estimate"  # stands in until an order is settled
    RETURN = "return"  # the amount is in units


class Entry(NamedTuple):
    id: str  # unique within its order and kind
    order_id: str
    target: str  # the `Line.key` that it concerns; empty for the whole order
    kind: Kind
    amount: Decimal


class Ledger:
    """Covers the time from some start up to `until`, and grows backwards as older orders need it."""

    def __init__(self, read: Callable[[int, int], Iterable[Entry]], until: int) -> None:
        self._read = read
        self._start = until
        self._db = sqlite3.connect("", check_same_thread=False)  # a private file, deleted on closing
        self._db.executescript(
            """
            CREATE TABLE entries (id, order_id, target, kind, amount, PRIMARY KEY (order_id, kind, id));
            CREATE TABLE due (order_id PRIMARY KEY);
            """
        )

    def close(self) -> None:
        self._db.close()

    def reach_back(self, start: int, *, due: bool = False) -> None:
        """With `due`, the orders concerned must be sent again, whether or not they changed themselves."""
        if start >= self._start:
            return
        start -= start % DAY
        for entries in chunks(self._read(start, self._start), 500):
            self._db.executemany(
                "INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?, ?)",
                [(e.id, e.order_id, e.target, e.kind.value, str(e.amount)) for e in entries],
            )
            if due:
                self._db.executemany("INSERT OR IGNORE INTO due VALUES (?)", [(e.order_id,) for e in entries])
        self._start = start

    def take(self, order_ids: Collection[str]) -> dict[str, list[Entry]]:
        """The entries of these orders, which are then no longer due."""
        among = f"order_id IN ({','.join('?' * len(order_ids))})"
        self._db.execute(f"DELETE FROM due WHERE {among}", tuple(order_ids))
        found = defaultdict(list)
        for id_, order_id, target, kind, amount in self._db.execute(
            f"SELECT * FROM entries WHERE {among}", tuple(order_ids)
        ):
            found[order_id].append(Entry(id_, order_id, target, Kind(kind), Decimal(amount)))
        return found

    def due(self, size: int) -> Iterator[list[str]]:
        last = ""
        query = "SELECT order_id FROM due WHERE order_id > ? ORDER BY order_id LIMIT ?"
        while order_ids := [row[0] for row in self._db.execute(query, (last, size))]:
            yield order_ids
            last = order_ids[-1]
