"""The queue of price suggestions, and what operators decide about them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from itertools import accumulate, groupby
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, func, select, update

from agent.context import Agent
from agent.services import audit, intents
from agent.shop import Shop
from agent.store.database import Record, among
from agent.store.tables import Purpose, SuggestionState, suggestions, writes
from connectors.errors import InputError
from policies.economics import plain
from policies.guard import Write, WriteKind, check_writes

MAX_PAGE = 1000
INDEX_ONLY = ("rank", "search_text")  # columns that no reader needs
PER_TRANSACTION = 5000  # suggestions, or so: other writers wait meanwhile


@dataclass(frozen=True)
class Filter:
    shops: Collection[str] | None = None
    state: SuggestionState = SuggestionState.PENDING
    search: str = ""  # in the SKU or its name
    category: str | None = None
    sku: str | None = None
    rises: bool | None = None
    max_chance_of_loss: float | None = None


@dataclass(frozen=True)
class Page:
    """Rows of `tables.suggestions`, with `approved_price`, `write_state` and `write_detail`."""

    rows: list[Record]
    more: bool


@dataclass
class Outcome:
    done: list[int] = field(default_factory=list)
    refused: dict[int, str] = field(default_factory=dict)


class _Waiting(NamedTuple):
    id: int
    sku: str
    current_price: Decimal
    price: Decimal


def queue(agent: Agent, wanted: Filter, page: int = 1, size: int = 50) -> Page:
    """Waiting suggestions by expected gain; decided ones newest first. A page costs the same in any queue."""
    if page < 1 or not 1 <= size <= MAX_PAGE:
        raise InputError(f"pages start at 1 and hold 1 to {MAX_PAGE:,} suggestions")
    with agent.store.read() as db:
        ids = db.scalars(_ids(agent, wanted).offset((page - 1) * size).limit(size + 1)).all()
        return Page(_with_writes(db, ids[:size]), len(ids) > size)


def matching(agent: Agent, wanted: Filter) -> list[int]:
    """Every id in queue order, for acting in bulk on exactly what was previewed."""
    with agent.store.read() as db:
        return list(db.scalars(_ids(agent, wanted)))


def fetch(agent: Agent, ids: Sequence[int]) -> list[Record]:
    with agent.store.read() as db:
        return _with_writes(db, ids)


def public(row: Record) -> dict[str, Any]:
    return {name: value for name, value in row._asdict().items() if name not in INDEX_ONLY}


def totals(agent: Agent, ids: Iterable[int]) -> list[Record]:
    """What approving these would do, by shop. The summed bounds assume that errors move together."""
    c = suggestions.c
    sums = (func.sum(column).label(column.name) for column in c["gain", "gain_lower", "gain_upper"])
    rises = func.count().filter(c.price > c.current_price).label("rises")
    query = select(c.shop, func.count().label("suggestions"), rises, *sums).group_by(c.shop).order_by(c.shop)
    with agent.store.read() as db:
        return list(db.execute(query.where(among(db, c.id, ids), c.state == SuggestionState.PENDING)))


def approve(
    agent: Agent,
    ids: Iterable[int],
    actor: str,
    prices: Mapping[int, Decimal] | None = None,
    shops: Collection[str] | None = None,
) -> Outcome:
    """Approve at the suggested price, or at an edited one. Only `shops` may be touched, if given."""
    outcome = Outcome()

    def decide(db: Connection, shop: Shop, own: Mapping[int, str]) -> None:
        approve_within(db, shop, own, actor, prices or {}, outcome)

    _in_each_shop(agent, _by_shop(agent, ids, shops, outcome), decide)
    return outcome


def reject(
    agent: Agent, ids: Iterable[int], actor: str, note: str = "", shops: Collection[str] | None = None
) -> Outcome:
    outcome = Outcome()

    def decide(db: Connection, shop: Shop, own: Mapping[int, str]) -> None:
        rows = _still_waiting(db, own, outcome)
        _decide(db, shop, rows, SuggestionState.REJECTED, actor, note, outcome)
        told = [(row.sku, f"{plain(row.price)} {note}".strip()) for row in rows]
        audit.record_skus(db, shop, actor, "rejected", told)

    _in_each_shop(agent, _by_shop(agent, ids, shops, outcome), decide)
    return outcome


def approve_within(
    db: Connection,
    shop: Shop,
    own: Mapping[int, str],
    actor: str,
    edited: Mapping[int, Decimal],
    outcome: Outcome,
) -> None:
    """Approve suggestions, given as id to SKU.

    The limits are checked here so that a person hears of a refusal at once, and again at the write.
    """
    from agent.services import review  # loads Polars and NumPy, which listing the queue does without

    items = [item.at_rest() for item in review.recheck(db, shop, set(own.values()))]
    rows = _still_waiting(db, own, outcome)
    prices = {row.sku: edited.get(row.id, row.price) for row in rows}
    listed = {item.sku: item.price for item in items}
    queued = intents.open_writes(db, shop, writes.c.purpose == Purpose.PRICE, among(db, writes.c.sku, listed))
    planned = {write.sku: write.price for write in queued} | prices
    proposed = [
        Write(sku, price, WriteKind.PRICE, listed[sku]) for sku, price in planned.items() if sku in listed
    ]
    breaches = check_writes(proposed, items, shop.limits)
    outcome.refused |= {row.id: breaches[row.sku].detail for row in rows if row.sku in breaches}

    rows = [row for row in rows if row.sku not in breaches]
    _decide(db, shop, rows, SuggestionState.APPROVED, actor, "", outcome)
    told = [(row.sku, f"{plain(row.current_price)} to {plain(prices[row.sku])}") for row in rows]
    audit.record_skus(db, shop, actor, "approved", told)
    expires_at = shop.now + timedelta(shop.settings.suggestion_days)
    passed, ids = {row.sku: prices[row.sku] for row in rows}, {row.sku: row.id for row in rows}
    intents.add(db, shop, Purpose.PRICE, passed, actor, expires_at, ids)


def _ids(agent: Agent, wanted: Filter) -> Select[Any]:
    c, waiting = suggestions.c, wanted.state == SuggestionState.PENDING
    # The ranked index holds only undecided rows, which are the waiting ones.
    ranked = waiting and (wanted.shops is None or len(wanted.shops) != 1)
    conditions: list[ColumnElement[bool]] = [c.decided_at.is_(None) if ranked else c.state == wanted.state]
    if wanted.shops is not None:
        # With several shops, walking the ranked index beats sorting all their rows, so hide the shop index.
        conditions.append((c.shop if len(wanted.shops) == 1 else c.shop + "").in_(wanted.shops))
    if wanted.search:
        conditions.append(c.search_text.contains(searchable(wanted.search), autoescape=True))
    if wanted.category is not None:
        conditions.append(c.category == wanted.category)
    if wanted.sku is not None:
        conditions.append(c.sku == wanted.sku)
    if wanted.rises is not None:
        conditions.append(c.price > c.current_price if wanted.rises else c.price < c.current_price)
    if wanted.max_chance_of_loss is not None:
        conditions.append(c.chance_of_loss <= wanted.max_chance_of_loss)
    if waiting:
        conditions.append(c.expires_at > agent.clock())  # last, since nearly every row passes it
    order = (c.rank, c.id) if waiting else (c.decided_at.desc(), c.id.desc())
    return select(c.id).where(*conditions).order_by(*order)


def searchable(text: str) -> str:
    """Without case or Latin accents, so that "ao thun" finds "Áo thun". Thai marks stay."""
    letters = unicodedata.normalize("NFKD", text.strip().casefold().replace("đ", "d"))
    return re.sub("[\u0300-\u036f]", "", letters)


def _with_writes(db: Connection, ids: Sequence[int]) -> list[Record]:
    fate = writes.c.price.label("approved_price"), writes.c.state.label("write_state")
    query = select(suggestions, *fate, writes.c.detail.label("write_detail")).outerjoin(writes)
    rows = {row.id: row for row in db.execute(query.where(among(db, suggestions.c.id, ids)))}
    return [rows[id_] for id_ in ids if id_ in rows]


def _by_shop(
    agent: Agent, ids: Iterable[int], shops: Collection[str] | None, outcome: Outcome
) -> dict[str, dict[int, str]]:
    outcome.refused = dict.fromkeys(ids, "There is no such suggestion.")
    found: dict[str, dict[int, str]] = defaultdict(dict)
    with agent.store.read() as db:
        query = select(*suggestions.c["id", "shop", "sku"]).where(
            among(db, suggestions.c.id, outcome.refused)
        )
        for id_, shop_id, sku in db.execute(query):
            if shops is None or shop_id in shops:
                found[shop_id][id_] = sku
                del outcome.refused[id_]
    return found


def _in_each_shop(
    agent: Agent,
    chosen: Mapping[str, Mapping[int, str]],
    decide: Callable[[Connection, Shop, Mapping[int, str]], None],
) -> None:
    """Shops share a transaction, since each commit rewrites much of the queue's index. They lock in order."""
    shops = sorted(chosen)
    ends = accumulate(len(chosen[shop_id]) for shop_id in shops)
    for _, batch in groupby(zip(shops, ends, strict=True), lambda pair: pair[1] // PER_TRANSACTION):
        with agent.store.write() as db:
            for shop_id, _ in batch:
                decide(db, agent.load(db, shop_id, lock=True), chosen[shop_id])


def _still_waiting(db: Connection, ids: Iterable[int], outcome: Outcome) -> list[_Waiting]:
    """Read under the shop's lock, so of two people acting at once the second finds it decided."""
    c, waiting = suggestions.c, []
    query = select(*c["state", "decided_by", "note", *_Waiting._fields]).where(among(db, c.id, ids))
    for state, decided_by, note, id_, *rest in db.execute(query).all():
        if state == SuggestionState.PENDING:
            waiting.append(_Waiting(id_, *rest))
        elif state == SuggestionState.VOID:
            outcome.refused[id_] = f"It is void. {note}"
        else:
            outcome.refused[id_] = f"It was already {state} by {decided_by}."
    return waiting


def _decide(
    db: Connection,
    shop: Shop,
    rows: list[_Waiting],
    state: SuggestionState,
    actor: str,
    note: str,
    outcome: Outcome,
) -> None:
    decision = {"state": state, "decided_at": shop.now, "decided_by": actor, "note": note or None}
    ids = [row.id for row in rows]
    db.execute(update(suggestions).where(among(db, suggestions.c.id, ids)).values(decision))
    outcome.done += ids
