"""How Lazada spells its routes, pages and values."""

from datetime import datetime

from connectors.records import Status
from tests.connectors.marketplaces.fakes.server import ApiError, need, route
from tests.connectors.marketplaces.fakes.shop import ZONE

STATUSES = {Status.PLACED: "ready_to_ship", Status.COMPLETED: "delivered", Status.CANCELLED: "canceled"}


def api(method, path, permission=None):
    return route(method, f"/rest{path}", permission)


def local(seconds, pattern="%Y-%m-%d %H:%M:%S %z"):
    return datetime.fromtimestamp(seconds, ZONE).strftime(pattern)


def instant(text):
    try:
        return int(datetime.strptime(text, "%Y-%m-%dT%H:%M:%S%z").timestamp())
    except ValueError:
        raise ApiError("17", "E017: Invalid Date Format") from None


def wall_time(text):
    return text and int(datetime.fromisoformat(text).replace(tzinfo=ZONE).timestamp())


def at_offset(request, rows, most, deepest):
    offset, limit = int(request.query.get("offset", 0)), int(request.query["limit"])
    need(offset <= deepest, "14", "E014: Invalid Offset")
    need(limit <= most, "19", "E019: Invalid Limit")
    return rows[offset : offset + limit]


def numbered(request, rows, number="cur_page", size="page_size"):
    number, size = int(request.query[number]), int(request.query[size])
    need(number >= 1 and 10 <= size <= 100, "MissingParameter", "Bad page.")
    return rows[(number - 1) * size : number * size]


def milliseconds(offer, prefix=""):
    return {
        f"{prefix}start_time": int(offer.starts_at.timestamp()) * 1000,
        f"{prefix}end_time": int(offer.ends_at.timestamp()) * 1000,
    }


def units(order):
    """(ID, sale, the unit's place in it) for each unit."""
    places = [(sale, place) for sale in order.sales for place in range(sale.quantity)]
    return [(order.id * 1000 + index, *place) for index, place in enumerate(places)]
