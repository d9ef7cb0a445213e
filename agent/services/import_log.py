"""What was read from each of a shop's files. Listing them loads none of the readers."""

from dataclasses import dataclass, field
from datetime import date

from sqlalchemy import select

from agent.context import Agent
from agent.store.database import Record
from agent.store.tables import imports


@dataclass(frozen=True)
class Summary:
    """What was read from a file. `id` is None in a preview."""

    name: str
    kind: str  # orders, panel or costs
    layout: str
    rows: int
    left_out: dict[str, int] = field(default_factory=dict)
    first_day: date | None = None
    last_day: date | None = None
    reveals: dict[str, str | None] = field(default_factory=dict)  # currency and marketplace
    note: str | None = None  # why it is held for a person
    id: int | None = None
    repeated: bool = False  # the same bytes are in already, as `id`


def listing(agent: Agent, shop_id: str, limit: int = 200) -> list[Record]:
    with agent.reading(shop_id) as (db, _):
        query = select(imports).filter_by(shop=shop_id).order_by(imports.c.id.desc())
        return list(db.execute(query.limit(limit)))


def describe(file: Summary | Record) -> str:
    """One line on what was read and left out."""
    text = f"{file.name}: {file.rows:,} rows ({file.layout})"
    if file.first_day:
        text += f", {file.first_day} to {file.last_day}"
    if file.left_out:
        text += "; left out: " + ", ".join(f"{count:,} {why}" for why, count in file.left_out.items())
    return f"{text}. Held for a person: {file.note}" if file.note else f"{text}."
