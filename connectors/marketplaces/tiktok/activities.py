"""TikTok Shop's promotion activities, on which both prices and offers depend."""

from collections.abc import Iterator
from datetime import datetime

from connectors.marketplaces.session import Session
from connectors.marketplaces.tiktok.api import listed
from connectors.marketplaces.transport import Json
from connectors.marketplaces.values import NEVER, from_milliseconds, from_seconds

PATH = "/promotion/202309/activities"


def search(session: Session, status: str) -> Iterator[Json]:
    """Without their products."""
    return listed(lambda **page: session.post(f"{PATH}/search", {"status": status, **page}), "activities")


def details(session: Session, activity: Json) -> Json:
    return {**activity, **session.get(f"{PATH}/{activity['id']}")}


def ends_at(offer: Json, end_time: int | None) -> datetime:
    """Of an activity or coupon; one that was stopped early ended when it was last changed."""
    planned = from_seconds(end_time) if end_time else NEVER
    return (
        min(planned, from_milliseconds(offer["update_time"])) if offer["status"] == "DEACTIVATED" else planned
    )
