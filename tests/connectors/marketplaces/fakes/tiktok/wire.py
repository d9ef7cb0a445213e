"""How TikTok Shop spells its routes, pages and values."""

from connectors.records import Status
from tests.connectors.marketplaces.fakes.server import need

CIPHER = "ROW_c1+ph/er=="
STATUSES = {Status.PLACED: "AWAITING_SHIPMENT", Status.SHIPPED: "IN_TRANSIT"}
ACTIVITIES = "/promotion/202309/activities"
BAD_PARAMETER = 36009004


def paged(parameters, field, rows, show=lambda row: row, most=100):
    """Tokens are offsets in disguise, so rows can shift. An empty list is left out."""
    size, token = int(parameters["page_size"]), parameters.get("page_token", "ab+0/==")
    need(1 <= size <= most and token.startswith("ab+"), BAD_PARAMETER, "Bad page_size or page_token")
    offset = int(token[3:-3])
    shown = [show(row) for row in rows[offset : offset + size]]
    next_token = f"ab+{offset + size}/==" if offset + size < len(rows) else ""
    return {"total_count": len(rows), "next_page_token": next_token, **({field: shown} if shown else {})}


def amount(value):
    return {"amount": str(value), "currency": "THB"}
