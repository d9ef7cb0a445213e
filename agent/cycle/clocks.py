"""Noticing that the clock has gone back, and telling whether it is wrong now or was wrong before."""

from datetime import timedelta

from sqlalchemy import Connection, delete, select, update

from agent.context import Agent
from agent.services import audit, history, intents, review
from agent.shop import Shop
from agent.store import series
from agent.store import tables as t
from connectors.errors import InputError

TOLERANCE = timedelta(minutes=30)  # connectors ask again for more than this at every sync


def check(agent: Agent, shop_id: str) -> None:
    """A marketplace dates its orders by its own clock, so they settle the question."""
    with agent.changing(shop_id) as (db, shop):
        ordered_on = series.last_day(db, shop.id, series.SYNCED_ORDERS)
        if ordered_on and ordered_on > shop.day_of(shop.now + TOLERANCE):
            raise InputError(
                f"This machine's clock says {shop.today}, but the shop has orders from {ordered_on}. "
                "Set the clock, and the shop goes on by itself."
            )
        latest = max(filter(None, (shop.state.cycled_at, shop.state.synced_at)), default=shop.now)
        # Files with sales from after today show that the earlier clock was the right one.
        newest_file = None if shop.by_api else history.newest_day(db, shop)
        if latest > shop.now + TOLERANCE and (newest_file or shop.today) <= shop.today:
            _rewind_prices(db, shop)
            if shop.by_api:
                _rewind_history(db, shop)
            audit.record(db, shop, audit.AGENT, "clock set back", f"from {latest:%Y-%m-%d %H:%M} UTC")


def _rewind_prices(db: Connection, shop: Shop) -> None:
    """Nothing may wait for, or stay live until, a time that only the wrong clock had reached."""
    now, day = shop.now, shop.price_day()
    ahead = select(t.suggestions.c.id).filter_by(shop=shop.id, state=t.SuggestionState.PENDING)
    made_ahead = db.scalars(ahead.where(t.suggestions.c.made_on > shop.today))
    review.void_suggestions(db, shop, dict.fromkeys(made_ahead, "The clock was wrong."))
    intents.withdraw(db, shop, "The clock was wrong.", t.writes.c.purpose == t.Purpose.NUDGE)
    for column, limit in (
        (t.assignments.c.ends_at, now),
        (t.assignments.c.until_day, day),
        (t.skus.c.priced_at, now),
        (t.skus.c.person_at, now),
        (t.skus.c.written_on, shop.today),
        (t.suggestions.c.decided_at, now),
        (t.writes.c.due_at, now),
        (t.writes.c.sent_at, now),
        (t.writes.c.settled_at, now),
        (t.writes.c.expires_at, now + timedelta(shop.settings.suggestion_days)),
    ):
        db.execute(update(column.table).filter_by(shop=shop.id).where(column > limit).values({column: limit}))


def _rewind_history(db: Connection, shop: Shop) -> None:
    """The sync's place is past orders that were yet to come, so it starts again. Orders count once anyway."""
    db.execute(delete(t.posteriors).filter_by(shop=shop.id).where(t.posteriors.c.last_day >= shop.today))
    for each in (series.SNAPSHOTS, series.TRAFFIC, series.FORECASTS):
        series.drop_after(db, shop.id, each, shop.today)
    shop.save(db, cursor=None, synced_at=None, closed_day=None)
