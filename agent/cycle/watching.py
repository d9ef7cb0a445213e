"""Reasons to stop: drift, stale data and a rush of orders that nothing explains."""

from datetime import date, timedelta

import polars as pl
import structlog
from sqlalchemy import Connection

from agent.context import Agent
from agent.cycle.lift import choose_holdout
from agent.services import audit, history, modes, offers, pauses
from agent.shop import Shop
from agent.store.tables import PauseCause
from connectors.records import PromotionKind
from policies.anomalies import order_spike
from policies.gate import SCORED_DAYS

BASELINE = timedelta(days=60)

log = structlog.get_logger()


def watch(agent: Agent, shop_id: str) -> None:
    with agent.reading(shop_id) as (db, shop):
        spike = None if pauses.staleness(shop) else _spike(db, shop)
    with agent.changing(shop_id) as (db, shop):
        _leave_closed_loop_on_drift(db, shop)
        choose_holdout(db, shop)
        if stale := pauses.staleness(shop):
            pauses.impose(db, shop, PauseCause.STALE, stale)
        else:
            pauses.lift(db, shop, PauseCause.STALE)
        if spike is None:
            pauses.lift(db, shop, PauseCause.SPIKE)
        elif spike[0] != shop.state.spike_day:  # a person who resumed has explained that day
            pauses.impose(db, shop, PauseCause.SPIKE, f"On {spike[0]}, {spike[1]}")
            shop.save(db, spike_day=spike[0])
            log.warning("order spike", shop=shop_id, detail=spike[1])


def _leave_closed_loop_on_drift(db: Connection, shop: Shop) -> None:
    if not (shop.state.closed_loop or shop.state.loop_categories):
        return
    health = shop.state.health
    if health is None or health["scored_days"] < SCORED_DAYS:
        modes.return_to_advisory(db, shop, audit.AGENT, "The evidence for closed loop is gone.")
    elif health["drifting"]:
        modes.return_to_advisory(db, shop, audit.AGENT, f"Drift: {health['reason']}")
        shop.save(db, drifted_at=shop.now)
        log.warning("drift: back to advisory", shop=shop.id, reason=health["reason"])


def _spike(db: Connection, shop: Shop) -> tuple[date, str] | None:
    """The newest day is unfinished and may hide a spike, so the one before it counts too."""
    lines = history.order_lines(db, shop, shop.today - BASELINE)
    if lines.is_empty():
        return None
    counts = lines.group_by(day=pl.col("ordered_at").dt.date()).agg(pl.n_unique("order_id")).sort("day")
    days, orders = counts["day"].to_list(), counts["order_id"].to_list()
    campaigns = [
        offer
        for offer in offers.load(db, shop, shop.now - BASELINE)
        if offer.kind is PromotionKind.CAMPAIGN or (offer.kind is PromotionKind.FLASH and offer.skus is None)
    ]

    def is_campaign(day: date) -> bool:
        start, end = shop.midnight(day), shop.midnight(day + history.DAY)
        return day.day == day.month or any(
            each.starts_at < end and each.ends_at > start for each in campaigns
        )

    expected = [is_campaign(day) for day in days]
    for count in (len(days), len(days) - 1):
        if count and (why := order_spike(orders[:count], expected[:count])):
            return days[count - 1], why
    return None
