"""Keeping the store, and the time to read it, from growing without end. Orders, writes and the audit stay."""

from datetime import timedelta

from sqlalchemy import delete

from agent.context import Agent
from agent.store import series
from agent.store.tables import SuggestionState, suggestions

KEPT_DAYS = 400  # at the least, so that trying a shorter `history_days` loses nothing
VOID_SUGGESTIONS = timedelta(days=30)
SALES = (series.SYNCED_ORDERS, series.IMPORTED_ORDERS, series.PANEL_ROWS)
PRUNED = (series.SNAPSHOTS, series.TRAFFIC, series.FORECASTS)


def prune(agent: Agent, shop_id: str) -> None:
    """Ages count from the newest sale, or from today if that is earlier: one wrong date deletes nothing."""
    with agent.changing(shop_id) as (db, shop):
        sold_on = [day for each in SALES if (day := series.last_day(db, shop.id, each))]
        if not sold_on:
            return
        newest = min(max(sold_on), shop.today)
        horizon = newest - timedelta(max(shop.settings.history_days, KEPT_DAYS))
        for each in PRUNED:
            series.drop_before(db, shop.id, each, horizon)
        for each in (series.SYNCED_ORDERS, *PRUNED):
            series.merge_months(db, shop.id, each, before=newest.replace(day=1))
        void = delete(suggestions).filter_by(shop=shop.id, state=SuggestionState.VOID)
        db.execute(void.where(suggestions.c.decided_at < shop.midnight(newest) - VOID_SUGGESTIONS))
