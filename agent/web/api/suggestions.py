"""The queue."""

from typing import Annotated, Any, Self

from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import Field, model_validator

from agent.services import exports, suggestions
from agent.services.suggestions import MAX_PAGE, Outcome
from agent.web.api.records import Body, Suggestion, SuggestionPage, Totals
from agent.web.fields import MOST_IDS, Id, Note, PageNumber, Price, SheetFormat, Wanted, download
from agent.web.visit import Approver, Viewer, Visit
from connectors.files.writing import table_bytes

router = APIRouter(prefix="/suggestions", tags=["Suggestions"])


class Chosen(Body):
    ids: Annotated[list[Id], Field(max_length=MOST_IDS)]


class Approvals(Chosen):
    prices: dict[Id, Price] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _agree(self) -> Self:
        """A slip in an id would otherwise send the suggested price in place of the edited one."""
        if stray := self.prices.keys() - set(self.ids):
            raise ValueError(f"prices names suggestion {min(stray)}, which is not in ids")
        return self


class Rejections(Chosen):
    note: Note = ""


class Approval(Body):
    price: Price | None = None


class Rejection(Body):
    note: Note = ""


@router.get("", response_model=SuggestionPage)
def list_suggestions(
    visit: Viewer, wanted: Wanted, page: PageNumber = 1, size: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 50
) -> Any:
    """Waiting suggestions by expected gain, or decided ones, newest first, with what became of each write."""
    return suggestions.queue(visit.agent, wanted, page, size)


@router.get("/export", response_class=Response)
def export_suggestions(visit: Viewer, wanted: Wanted, format: SheetFormat = "xlsx") -> Response:
    """The queue as a spreadsheet. This sends nothing to a shop."""
    return download(f"queue.{format}", table_bytes(exports.queue_table(visit.agent, wanted), f".{format}"))


@router.post("/preview", response_model=list[Totals])
def preview_suggestions(visit: Viewer, chosen: Chosen) -> Any:
    """What approving these would do, by shop."""
    return [row for row in suggestions.totals(visit.agent, chosen.ids) if visit.operator.has(row.shop)]


@router.post("/approve")
def approve_suggestions(visit: Approver, chosen: Approvals) -> Outcome:
    """Approve many, with `prices` for any that you edit. Those that can't be approved are in `refused`."""
    return suggestions.approve(visit.agent, chosen.ids, visit.actor, chosen.prices, visit.operator.shops)


@router.post("/reject")
def reject_suggestions(visit: Approver, chosen: Rejections) -> Outcome:
    """Reject many."""
    return suggestions.reject(visit.agent, chosen.ids, visit.actor, chosen.note, visit.operator.shops)


@router.get("/{id}", response_model=Suggestion)
def get_suggestion(visit: Viewer, id: Id) -> Any:
    """One suggestion, and what became of its write."""
    for row in suggestions.fetch(visit.agent, [id]):
        if visit.operator.has(row.shop):
            return row
    raise HTTPException(404, "There is no such suggestion.")


@router.post("/{id}/approve", response_model=Suggestion)
def approve_suggestion(visit: Approver, id: Id, edit: Approval | None = None) -> Any:
    """Approve one, at its own price or at yours. 409 if it is decided already, or a limit refuses it."""
    prices = {id: edit.price} if edit and edit.price else {}
    return _decided(visit, id, approve_suggestions(visit, Approvals(ids=[id], prices=prices)))


@router.post("/{id}/reject", response_model=Suggestion)
def reject_suggestion(visit: Approver, id: Id, why: Rejection | None = None) -> Any:
    """Reject one. 409 if it is decided already."""
    return _decided(visit, id, reject_suggestions(visit, Rejections(ids=[id], note=why.note if why else "")))


def _decided(visit: Visit, id_: int, outcome: Outcome) -> Any:
    row = get_suggestion(visit, id_)
    if outcome.refused:
        raise HTTPException(409, outcome.refused[id_])
    return row
