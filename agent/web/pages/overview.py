"""Every shop at a glance, and the audit log."""

from collections.abc import Iterable

from fastapi import APIRouter, Response

from agent.services import audit, status
from agent.shop import Shop
from agent.web.fields import Id
from agent.web.pages.evidence import change_points
from agent.web.visit import Viewer

router = APIRouter()

AUDIT_PAGE = 100

# For each kind of notice, most urgent first: its tone, the button's words and the page that settles it.
NEXT_STEPS = {
    "breach": ("bad", "See which", "products?problem=breaches"),
    "overdue nudge": ("bad", "See price changes", "changes"),
    "drift": ("bad", "See why", "trust"),
    "write failed": ("bad", "See price changes", "changes"),
    "failed write": ("bad", "See which", "changes"),
    "cycle failed": ("bad", "Check the data", "files"),
    "fit failed": ("bad", "Check the data", "files"),
    "consent": ("bad", "", ""),
    "paused": ("warn", "Review", "/pauses"),
    "blocked write": ("warn", "See which", "changes"),
    "lapsing discount": ("warn", "See which", "products?problem=lapsing_discounts"),
    "refused file": ("warn", "See files", "files"),
    "held import": ("warn", "Review", "files"),
    "conflict": ("warn", "Settle", "identity"),
    "doubtful cost": ("warn", "Review", "costs?problem=doubtful_costs"),
    "export": ("info", "Export", "changes"),
    "confirm": ("info", "Confirm", "changes"),
    "no data": ("info", "Upload orders", "files"),
    "no cost": ("info", "Add costs", "costs?problem=no_cost"),
    "no fee": ("info", "Set the fee", "settings"),
    "permission": ("info", "", ""),
}


def is_working(shop: Shop) -> bool:
    """Whether a change is still on its way to becoming suggestions."""
    state = shop.state
    if state.cycled_at is None or (state.fitted_at and state.fitted_at > state.cycled_at):
        return True
    failed = state.cycle_error or state.fit_error
    return not failed and {state.cycled_revision, state.closed_revision} != {state.revision}


def by_currency(gains: Iterable[tuple[float, Shop]]) -> list[tuple[float, Shop]]:
    """Each currency's sum, with a shop that uses it. A shop of unknown currency stands alone."""
    sums: dict[str, tuple[float, Shop]] = {}
    for gain, shop in gains:
        key = shop.currency or shop.id
        sums[key] = gain + sums.get(key, (0.0,))[0], shop
    return list(sums.values())


@router.get("/")
def overview_page(visit: Viewer) -> Response:
    standing = status.of_shops(visit.agent, visit.shops.values())
    standing.sort(key=lambda each: (-each.counts.waiting_gain / each.shop.market.per_dollar, each.shop.name))
    urgency = {kind: place for place, kind in enumerate(NEXT_STEPS)}
    notices = [(each.shop, notice) for each in standing for notice in each.attention]
    return visit.page(
        "overview.html",
        standing=standing,
        notices=sorted(notices, key=lambda pair: urgency.get(pair[1].kind, 0)),
        turns={each.shop.id: change_points(visit.agent, each.shop.id) for each in standing if each.drifting},
        next_steps=NEXT_STEPS,
        waiting=sum(each.counts.waiting for each in standing),
        gains=by_currency((each.counts.waiting_gain, each.shop) for each in standing if each.counts.waiting),
        working=[each.shop for each in standing if is_working(each.shop)],
    )


@router.get("/audit")
def audit_page(visit: Viewer, shop: str = "", sku: str = "", before: Id | None = None) -> Response:
    rows = audit.entries(visit.agent, visit.scope(shop), sku or None, before, AUDIT_PAGE + 1)
    return visit.page("audit.html", rows=rows[:AUDIT_PAGE], more=len(rows) > AUDIT_PAGE, chosen=shop, sku=sku)
