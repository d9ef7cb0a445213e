"""SKUs that the agent should start nothing new on for now, each with the reason."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta

from sqlalchemy import Connection, select

from agent.services import intents
from agent.shop import Shop
from agent.store.tables import Purpose, SuggestionState, skus, suggestions, writes
from policies.limits import Item

RESPECT = timedelta(days=7)


def apply(items: list[Item], holds: Mapping[str, str]) -> list[Item]:
    return [
        replace(item, hold=holds[item.sku]) if item.sku in holds and not item.hold else item for item in items
    ]


def busy(db: Connection, shop: Shop) -> dict[str, str]:
    on_their_way = intents.open_writes(db, shop, writes.c.purpose.in_([Purpose.PRICE, Purpose.ROLLBACK]))
    return {write.sku: "A new price is on its way to the shop." for write in on_their_way}


def rejected(db: Connection, shop: Shop) -> dict[str, str]:
    query = select(suggestions.c.sku).filter_by(shop=shop.id, state=SuggestionState.REJECTED)
    lately = suggestions.c.decided_at > shop.now - timedelta(shop.settings.suggestion_days)
    return dict.fromkeys(db.scalars(query.where(lately)), "Its last suggestion was rejected.")


def respected(db: Connection, shop: Shop) -> dict[str, str]:
    """A person's price would not win if the agent could change it again at once without asking."""
    query = select(skus.c.sku).filter_by(shop=shop.id).where(skus.c.person_at > shop.now - RESPECT)
    return dict.fromkeys(db.scalars(query), "A person changed its price in the last week.")
