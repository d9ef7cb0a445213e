"""How Shopee spells its routes, pages and values."""

from connectors.records import Status
from tests.connectors.marketplaces.fakes.server import need, route
from tests.connectors.marketplaces.fakes.shop import DAY

WINDOW = 15 * DAY
DISCOUNT_ID, FLASH_ID = 66_001, 77_001
STATUSES = {Status.PLACED: "READY_TO_SHIP"}


def api(method, path, permission=None):
    return route(method, f"/api/v2/{path}", permission)


def ids(text, most=50):
    values = [int(value) for value in text.split(",")]
    need(len(values) <= most, "error_param", "Too many IDs.")
    return values


def page(request, rows, offset, size="page_size"):
    """The page's rows, and whether more follow."""
    limit = int(request.query[size])
    need(1 <= limit <= 100, "error_param", f"{size} must be from 1 to 100.")
    return rows[offset : offset + limit], offset + limit < len(rows)


def numbered(request, field, rows, first=1):
    number = int(request.query["page_no"]) - first
    need(number >= 0, "error_param", "Bad page_no.")
    rows, more = page(request, rows, number * int(request.query["page_size"]))
    return {field: rows, "more": more}


def times(offer):
    return {"start_time": int(offer.starts_at.timestamp()), "end_time": int(offer.ends_at.timestamp())}
