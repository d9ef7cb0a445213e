"""Walking pages and time windows without losing rows. Times are Unix seconds; windows are [start, end)."""

from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from math import inf
from typing import TypeVar

from connectors.errors import TryLater
from connectors.marketplaces.transport import Json

DAY = 86_400
_PASSES_OVER_ONE_SECOND = 10
_ALL_TIME = (DAY, 2**31 - 1)

T = TypeVar("T")
Span = tuple[int, int]


@dataclass(frozen=True)
class Page:
    rows: list[Json]
    next: str | None  # the token of the next page
    total: int = 0  # rows in all pages, where the API tells

    @classmethod
    def numbered(cls, rows: list[Json] | None, number: int, more: bool) -> "Page":
        return cls(rows or [], str(number + 1) if rows and more else None)

    @classmethod
    def at_offset(cls, rows: list[Json] | None, offset: int, total: int | str | None) -> "Page":
        if not rows:
            return cls([], None)
        if total is None:  # guessing that this page is the last would lose rows
            raise KeyError("a total")
        after = offset + len(rows)
        return cls(rows, str(after) if after < int(total) else None, int(total))


Fetch = Callable[[str | None], Page]
FetchWindow = Callable[[int, int, str | None], Page]


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    while chunk := list(islice(rest, size)):
        yield chunk


def windows(start: int, end: int, longest: int) -> Iterator[Span]:
    for first in range(start, end, longest):
        yield first, min(first + longest, end)


def pages(fetch: Fetch, first: Page | None = None) -> Iterator[Page]:
    page = first or fetch(None)
    yield page
    tokens: set[str] = set()
    while page.next is not None:
        if page.next in tokens:
            raise TryLater("The marketplace's pages go round in a circle.")
        tokens.add(page.next)
        page = fetch(page.next)
        yield page


def rows(fetch: Fetch, first: Page | None = None) -> Iterator[Json]:
    for page in pages(fetch, first):
        yield from page.rows


def capped_rows(fetch: Callable[[Span | None, str | None], Page], cap: int) -> Iterator[Json]:
    """Every row of a list that stops at `cap` rows: whole if it fits, else by ever shorter windows."""
    spans: list[Span | None] = [None]
    while spans:
        span = spans.pop()
        first, (start, stop) = fetch(span, None), span or _ALL_TIME
        if first.total <= cap or stop - start == 1:
            yield from rows(partial(fetch, span), first)
        else:
            middle = (start + stop) // 2
            spans += [(middle, stop), (start, middle)]


def changed_rows(
    fetch: FetchWindow, key: str, start: int, end: int, cap: float = inf
) -> Iterator[list[Json]]:
    """Every row last changed in the window, once, though rows leave it while it is being read.

    A row that changes again leaves the window, later rows move up, and one of them slips onto a page
    already read. So a pass of several pages counts only if a second pass still finds all its rows. If
    not, or past `cap` rows, the window is halved: a single page can't shift.
    """
    given: set[object] = set()

    def one_pass(first: int, last: int) -> Generator[list[Json], None, tuple[set[object], int | None]]:
        """Yields the rows not yet given. Returns the keys found and the page count, None if cut short."""
        found: set[object] = set()
        count = depth = 0
        for page in pages(lambda token: fetch(first, last, token)):
            by_key = {row[key]: row for row in page.rows}
            if new := [row for row_key, row in by_key.items() if row_key not in given]:
                yield new
            given.update(by_key)
            found.update(by_key)
            count, depth = count + 1, depth + len(page.rows)
            if page.next is not None and depth >= cap:
                return found, None
        return found, count

    spans = [(start, end, 1)]
    while spans:
        first, last, attempt = spans.pop()
        found, count = yield from one_pass(first, last)
        if count == 1 or (count and found <= (yield from one_pass(first, last))[0]):
            continue
        if last - first > 1:
            middle = (first + last) // 2
            spans += [(middle, last, 1), (first, middle, 1)]
        elif count and attempt < _PASSES_OVER_ONE_SECOND:
            spans.append((first, last, attempt + 1))
        else:
            raise TryLater("More rows changed within one second than the marketplace can list.")
