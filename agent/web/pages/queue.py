"""The queue: one suggestion at a time, or many after a preview."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, HTTPException, Response

from agent.config import validated
from agent.services import suggestions
from agent.shop import Shop
from agent.store.database import Record
from agent.store.tables import OPEN_WRITES, SuggestionState
from agent.web.api import suggestions as api
from agent.web.errors import in_place
from agent.web.fields import MOST_IDS, Id, Note, PageNumber, Wanted, describe_refusals
from agent.web.formats import count
from agent.web.pages.overview import by_currency, is_working
from agent.web.rendering import link
from agent.web.visit import Approver, Viewer
from connectors.errors import InputError

router = APIRouter(prefix="/queue")

PAGE, SHOWN_IN_PREVIEW = 50, 8
FILTERS = ("shop", "search", "category", "direction", "max_chance_of_loss")

Verdict = Annotated[Literal["approve", "reject"], Form()]


@router.get("")
def queue_page(visit: Viewer, wanted: Wanted, page: PageNumber = 1) -> Response:
    found = suggestions.queue(visit.agent, wanted, page, PAGE)
    return visit.page(
        "queue.html",
        found=found,
        state=wanted.state,
        page=page,
        filters={name: visit.request.query_params.get(name, "") for name in FILTERS},
        working=[] if found.rows else [shop for shop in visit.shops.values() if is_working(shop)],
        writing=any(_on_its_way(row, visit.shops[row.shop]) for row in found.rows),
    )


@router.post("/preview")
def preview_page(
    visit: Approver,
    wanted: Wanted,
    ids: Annotated[list[Id] | None, Form()] = None,
    everything: Annotated[bool, Form()] = False,
) -> Response:
    """The next form carries the ids, so advice that arrives meanwhile is not approved unseen."""
    chosen = suggestions.matching(visit.agent, wanted) if everything else ids or []
    if len(chosen) > MOST_IDS:
        raise InputError(f"review up to {MOST_IDS:,} suggestions at a time: choose a shop or another filter")
    if not (totals := api.preview_suggestions(visit, api.Chosen(ids=chosen))):
        return visit.go("/queue", "Nothing that you chose is waiting.", "warn")
    first = suggestions.fetch(visit.agent, chosen[:SHOWN_IN_PREVIEW])
    return visit.page(
        "preview.html",
        totals=totals,
        gains=by_currency((row.gain, visit.shops[row.shop]) for row in totals),
        total=sum(row.suggestions for row in totals),
        ids=" ".join(map(str, chosen)),
        first=[row for row in first if visit.operator.has(row.shop) and row.state == SuggestionState.PENDING],
    )


@router.post("/decide")
def decide_many(
    visit: Approver,
    verdict: Verdict,
    ids: Annotated[str, Form(pattern=r"^[1-9][0-9]{0,17}( [1-9][0-9]{0,17})*$")],
    note: Annotated[Note, Form()] = "",
) -> Response:
    chosen, agent, own = [int(id_) for id_ in ids.split()], visit.agent, visit.operator.shops
    if verdict == "approve":
        state, outcome = SuggestionState.APPROVED, suggestions.approve(agent, chosen, visit.actor, shops=own)
    else:
        state, outcome = SuggestionState.REJECTED, suggestions.reject(agent, chosen, visit.actor, note, own)
    message = f"{state.capitalize()} {count(len(outcome.done), 'suggestion')}."
    if outcome.refused:
        rows = suggestions.fetch(agent, list(outcome.refused))
        reasons = {row.sku: outcome.refused[row.id] for row in rows if visit.operator.has(row.shop)}
        message += f" Not {state}: {len(outcome.refused):,}. {describe_refusals(reasons)}"
    return visit.go(link("/queue", state=state), message, "warn" if outcome.refused else "good")


@router.get("/{id}")
def one_row(visit: Viewer, id: Id) -> Response:
    row = api.get_suggestion(visit, id)
    home = visit.own(row.shop)
    return visit.fragment("suggestion.html", row=row, home=home, watch=_on_its_way(row, home))


@router.post("/{id}")
def decide_one(visit: Approver, id: Id, verdict: Verdict, price: Annotated[str, Form()] = "") -> Response:
    """The price is read only for an approval, so a half-typed one doesn't stop a rejection."""
    try:
        if verdict == "reject":
            api.reject_suggestion(visit, id)
        elif not price:
            raise InputError("type the price to approve")
        else:
            api.approve_suggestion(visit, id, validated(api.Approval, {"price": price}, ""))
    except HTTPException:
        # If someone else got there first, the row itself says who, and what they decided.
        if api.get_suggestion(visit, id).state == SuggestionState.PENDING:
            raise
    return one_row(visit, id) if in_place(visit.request) else visit.go("/queue")


def _on_its_way(row: Record, shop: Shop) -> bool:
    return row.write_state in OPEN_WRITES and shop.by_api
