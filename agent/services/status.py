"""How each shop stands, and what needs a person. Feeds `status`, the overview and the metrics."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, func, select

from agent.context import Agent
from agent.services import pauses
from agent.services.catalogue import NOTICE, problems
from agent.shop import ASSUMED_FEE_RATE, Shop
from agent.store import tables as t
from agent.store.database import Query, Record, among

DAY = timedelta(days=1)


@dataclass(frozen=True)
class Counts:
    skus: int = 0
    no_cost: int = 0
    no_fee: int = 0
    doubtful_costs: int = 0
    breaches: int = 0
    lapsing_discounts: int = 0
    paused_skus: int = 0
    waiting: int = 0  # suggestions
    waiting_gain: float = 0.0  # a day
    oldest_waiting: date | None = None
    unsent: int = 0
    unconfirmed: int = 0
    failed_writes: int = 0  # in the last day
    blocked_writes: int = 0
    live_nudges: int = 0
    overdue_nudges: int = 0
    held_imports: int = 0
    consent_expires_at: datetime | None = None


@dataclass(frozen=True)
class Notice:
    kind: str
    message: str


@dataclass(frozen=True)
class ShopStatus:
    """`shop.state` has the rest: `data_through`, `health`, `gate`, `lift`, `cycled_at`, `fitted_at`."""

    shop: Shop
    mode: str  # advisory, closed loop, or partly closed loop
    drifting: bool
    paused: dict[t.PauseCause, str]
    counts: Counts
    attention: list[Notice]

    def summary(self) -> dict[str, Any]:
        """For JSON."""
        shop = self.shop
        stored = ("data_through", "synced_at", "cycled_at", "fitted_at", "health", "gate", "lift")
        named = {key: getattr(shop, key) for key in ("id", "name", "marketplace", "currency", "by_api")}
        own = {key: value for key, value in vars(self).items() if key != "shop"}
        return named | {"timezone": shop.zone.key} | {key: getattr(shop.state, key) for key in stored} | own


def overview(agent: Agent, shops: Collection[str] | None = None) -> list[ShopStatus]:
    return of_shops(agent, [shop for shop in agent.shops() if shops is None or shop.id in shops])


def of_shop(agent: Agent, shop_id: str) -> ShopStatus:
    return of_shops(agent, [agent.shop(shop_id)])[0]


def of_shops(agent: Agent, shops: Collection[Shop]) -> list[ShopStatus]:
    """A fixed number of queries, however many shops there are."""
    counts: dict[str, dict[str, Any]] = defaultdict(dict)
    with agent.store.read() as db:
        for query in _counting(agent.clock()):
            shop_column = query.selected_columns.shop
            query = query.where(among(db, shop_column, (shop.id for shop in shops)))
            for row in db.execute(query.group_by(shop_column)).mappings():
                counts[row["shop"]] |= {name: value for name, value in row.items() if name != "shop"}
        refused = _by_shop(db, select(t.dropped_files).where(t.dropped_files.c.refusal.is_not(None)))

    def status(shop: Shop, paused: dict[t.PauseCause, str]) -> ShopStatus:
        figures, health = Counts(**counts[shop.id]), shop.state.health
        drifting = bool(health and health["drifting"])
        notices = [Notice("paused", f"{reason} {_effect(shop, cause)}") for cause, reason in paused.items()]
        notices += [Notice("refused file", file.refusal) for file in refused[shop.id]]
        notices += [Notice(*each) for each in _attention(shop, figures, drifting)]
        return ShopStatus(shop, mode(shop), drifting, paused, figures, notices)

    return [status(*each) for each in with_pauses(agent, shops)]


def with_pauses(agent: Agent, shops: Iterable[Shop]) -> list[tuple[Shop, dict[t.PauseCause, str]]]:
    """Each shop, and why its writes are stopped."""
    with agent.store.read() as db:
        stops = _by_shop(db, select(t.pauses).filter_by(sku=pauses.EVERY))
    return [(shop, pauses.causes(shop, stops[pauses.EVERY] + stops[shop.id])) for shop in shops]


def mode(shop: Shop) -> str:
    if shop.state.closed_loop:
        return "closed loop"
    return "partly closed loop" if shop.state.loop_categories else "advisory"


def _counting(now: datetime) -> Iterator[Query]:
    def count(table: Table, **conditions: ColumnElement[bool]) -> Query:
        return select(
            table.c.shop, *(func.count().filter(met).label(name) for name, met in conditions.items())
        )

    yield (
        count(t.skus, skus=t.skus.c.listed, **problems(now))
        .select_from(t.skus_with_costs)
        .where(t.skus.c.listed)
    )
    yield count(t.pauses, paused_skus=t.pauses.c.sku != pauses.EVERY)
    yield count(t.imports, held_imports=t.imports.c.state == t.ImportState.HELD)
    c = t.suggestions.c
    waiting = func.count().label("waiting"), func.sum(c.gain).label("waiting_gain")
    query = select(c.shop, *waiting, func.min(c.made_on).label("oldest_waiting"))
    yield query.where(c.state == t.SuggestionState.PENDING, c.expires_at > now)
    state = t.writes.c.state
    query = count(t.writes, unsent=state == t.WriteState.PENDING, unconfirmed=state == t.WriteState.SENT)
    yield query.where(state.in_(t.OPEN_WRITES))
    query = count(
        t.writes, failed_writes=state == t.WriteState.FAILED, blocked_writes=state == t.WriteState.BLOCKED
    )
    yield query.where(
        state.in_([t.WriteState.FAILED, t.WriteState.BLOCKED]), t.writes.c.settled_at > now - DAY
    )
    c = t.assignments.c
    query = count(t.assignments, live_nudges=c.live, overdue_nudges=c.ends_at < now - timedelta(hours=1))
    yield query.filter_by(live=True)
    yield select(
        t.credentials.c.shop, func.min(t.credentials.c.consent_expires_at).label("consent_expires_at")
    )


def _by_shop(db: Connection, query: Query) -> dict[str, list[Record]]:
    found: dict[str, list[Record]] = defaultdict(list)
    for row in db.execute(query):
        found[row.shop].append(row)
    return found


def _effect(shop: Shop, cause: t.PauseCause) -> str:
    if shop.by_api or cause == t.PauseCause.PERSON:
        return "Writes are paused."
    return "Nudges and closed loop are paused; approved prices can still be exported."


def _attention(shop: Shop, counts: Counts, drifting: bool) -> Iterator[tuple[str, str]]:
    state, by_file = shop.state, not shop.by_api
    if drifting:
        yield (
            "drift",
            state.health["reason"] + (" The shop went back to advisory." if state.drifted_at else ""),
        )
    for kind in ("cycle", "fit", "write"):
        if error := getattr(state, f"{kind}_error"):
            yield f"{kind} failed", f"The last {kind} failed: {error}"
    if state.features_off:
        yield (
            "permission",
            f"No permission for {', '.join(sorted(state.features_off))}: see `pricepilot doctor`.",
        )
    if state.data_through is None and by_file:
        yield "no data", "No whole day of sales is in yet. Import order exports, or connect the shop."
    if counts.consent_expires_at and counts.consent_expires_at < shop.now + NOTICE:
        yield "consent", f"Consent expires on {counts.consent_expires_at:%Y-%m-%d}: connect the shop again."
    assumed = counts.no_fee if shop.marketplace and shop.settings.fee_rate is None else 0
    for kind, number, what in (
        ("breach", counts.breaches, "Live prices outside a limit"),
        ("overdue nudge", counts.overdue_nudges, "Nudges still live after their block"),
        ("failed write", counts.failed_writes, "Writes that failed in the last day"),
        ("blocked write", counts.blocked_writes, "Writes that the guard refused in the last day"),
        ("lapsing discount", counts.lapsing_discounts, "Standing discounts that lapse within a week"),
        ("held import", counts.held_imports, "Files held because they look like another shop's"),
        ("conflict", len(state.conflicts or ()), "SKU conflicts to settle"),
        ("doubtful cost", counts.doubtful_costs, "Costs waiting for confirmation"),
        ("no cost", counts.no_cost, "SKUs with no cost, and so no suggestion"),
        ("no fee", assumed, f"SKUs with no known fee, where {ASSUMED_FEE_RATE:.0%} is assumed"),
        ("export", counts.unsent * by_file, "Prices to export"),
        ("confirm", counts.unconfirmed * by_file, "Exported prices to confirm as live"),
    ):
        if number:
            yield kind, f"{what}: {number:,}"
