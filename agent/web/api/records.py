"""The shapes of answers. Those of stored rows come from the schema, so the two can't drift apart."""

from datetime import date, datetime
from decimal import Decimal
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, create_model, field_validator
from sqlalchemy import JSON, Column, Table

from agent.services.status import Counts, Notice
from agent.services.suggestions import INDEX_ONLY
from agent.store import tables as t
from agent.store.types import Exact, Instant

Rows = list[dict[str, Any]]


class Body(BaseModel, extra="forbid"):
    """A misspelt key is refused: ignoring `skus` would widen an act to the whole shop."""


class Skus(Body):
    """Leave `skus` out for the whole shop."""

    skus: tuple[str, ...] = Field(default_factory=tuple)

    @field_validator("skus")
    @classmethod
    def _not_empty(cls, skus: tuple[str, ...]) -> tuple[str, ...]:
        """An empty list may be a search that found nothing."""
        if not skus:
            raise ValueError("name at least one SKU, or leave this out for the whole shop")
        return skus


class Failure(BaseModel):
    detail: str


def _python_type(column: Column[Any]) -> Any:
    special: dict[type, Any] = {Exact: Decimal, Instant: datetime, JSON: Any}
    kind = special.get(type(column.type)) or column.type.python_type
    return kind | None if column.nullable else kind


def _model(name: str, table: Table, hidden: tuple[str, ...] = (), /, **joined: Any) -> Any:
    fields = {column.name: _python_type(column) for column in table.c if column.name not in hidden}
    return create_model(name, __config__=ConfigDict(from_attributes=True), **fields, **joined)


Suggestion = _model(
    "Suggestion",
    t.suggestions,
    INDEX_ONLY,
    approved_price=Decimal | None,
    write_state=t.WriteState | None,
    write_detail=str | None,
)
Sku = _model(
    "Sku",
    t.skus,
    **dict.fromkeys(("cost", "order_fee", "own_fee_rate", "min_price", "max_price"), Decimal | None),
    base_sku=str | None,
    pack_size=int | None,
)
Write = _model("Write", t.writes)
Import = _model("Import", t.imports, ("digest", "revision"))
StoredAlias = _model("StoredAlias", t.aliases)
AuditEntry = _model("AuditEntry", t.audit)
Plan = _model("Plan", t.plans, ("seed",))  # with the seed, a reader could tell each nudge in advance
Pause = _model("Pause", t.pauses)


class Totals(BaseModel, from_attributes=True):
    shop: str
    suggestions: int
    rises: int
    gain: float
    gain_lower: float
    gain_upper: float


class SuggestionPage(BaseModel, from_attributes=True):
    rows: list[Suggestion]  # type: ignore[valid-type]
    more: bool


class Progress(BaseModel, from_attributes=True):
    plan: Plan  # type: ignore[valid-type]
    state: str
    drawn: int
    went_live: int
    live_now: int


class ShopSummary(BaseModel):
    id: str
    name: str
    marketplace: str | None
    currency: str | None
    timezone: str
    by_api: bool
    mode: str
    drifting: bool
    paused: dict[t.PauseCause, str]
    data_through: date | None
    synced_at: datetime | None
    cycled_at: datetime | None
    fitted_at: datetime | None
    health: dict[str, Any] | None
    gate: dict[str, Any] | None
    lift: dict[str, Any] | None
    counts: Counts
    attention: list[Notice]
