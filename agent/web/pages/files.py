"""Uploads, and which SKU each sale belongs to."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Form, Response, UploadFile

from agent.services import identity, import_log, imports, status
from agent.web.api.data import Merge, Split
from agent.web.fields import LARGEST_UPLOAD, MOST_FILES, Id, uploads
from agent.web.formats import count
from agent.web.pages.overview import is_working
from agent.web.visit import Admin, Approver, Viewer
from connectors.errors import InputError
from connectors.files.table import MAX_BYTES, SUFFIXES, Upload
from connectors.panel.aliases import Alias

router = APIRouter(prefix="/shops/{shop}")


class MergeForm(Merge, extra="ignore"):
    pass


class SplitForm(Split, extra="ignore"):
    pass


@router.get("/files")
def files_page(visit: Viewer, shop: str) -> Response:
    stored = import_log.listing(visit.agent, shop)
    return visit.page(
        "files.html",
        standing=status.of_shop(visit.agent, shop),
        imports=stored,
        working=[visit.shop] if stored and is_working(visit.shop) else [],
        suffixes=sorted(SUFFIXES),
        limits={"upload": LARGEST_UPLOAD, "files": MOST_FILES, "unpacked": MAX_BYTES},
    )


@router.post("/files/preview", max_body_size=LARGEST_UPLOAD)
def preview_files(visit: Approver, shop: str, files: list[UploadFile]) -> Response:
    read, refused = _each(files, lambda file: imports.preview(visit.agent, shop, file))
    return visit.fragment("files_preview.html", read=read, refused=refused)


@router.post("/files", max_body_size=LARGEST_UPLOAD)
def import_files(visit: Approver, shop: str, files: list[UploadFile]) -> Response:
    read, refused = _each(files, lambda file: imports.import_file(visit.agent, shop, file, visit.actor))
    if not read:
        raise InputError(refused[0][1])
    held = sum(each.note is not None for each in read)
    new = sum(not each.repeated for each in read) - held
    message = f"Imported {count(new, 'file')}." if new else "Nothing new was imported."
    if held:
        message += f" Held below for you to review: {count(held, 'file')}."
    if refused:
        message += f" Not imported: {', '.join(name for name, _ in refused)}."
    return visit.go_in_shop("files", message, "warn" if held or refused else "good")


@router.post("/files/{id}/release")
def release_file(visit: Approver, shop: str, id: Id) -> Response:
    imports.release(visit.agent, shop, id, visit.actor)
    return visit.go_in_shop("files", "The file now counts for this shop.")


@router.post("/files/{id}/undo")
def undo_file(visit: Admin, shop: str, id: Id) -> Response:
    imports.undo(visit.agent, shop, id, visit.actor)
    return visit.go_in_shop("files", "The file is out, with all that was learned from it.")


@router.get("/identity")
def identity_page(visit: Viewer, shop: str) -> Response:
    agent = visit.agent
    return visit.page(
        "identity.html",
        conflicts=identity.conflicts(agent, shop),
        aliases=identity.list_aliases(agent, shop),
        working=[visit.shop] if is_working(visit.shop) else [],
    )


@router.post("/identity/settle")
def settle_conflict(
    visit: Approver, shop: str, skus: Annotated[list[str], Form()], fix: Annotated[bool, Form()] = False
) -> Response:
    for conflict in identity.conflicts(visit.agent, shop):
        if list(conflict.skus) == skus:
            as_they_are = [Alias(sku, code=sku) for sku in skus]
            identity.add_aliases(visit.agent, shop, visit.actor, conflict.fix if fix else as_they_are)
            return visit.go_in_shop("identity", "Settled.")
    raise InputError("that conflict is settled already")


@router.post("/identity/merge")
def merge_skus(visit: Approver, shop: str, merge: Annotated[MergeForm, Form()]) -> Response:
    identity.merge(visit.agent, shop, visit.actor, **dict(merge))
    return visit.go_in_shop("identity", f"{merge.old} now counts as {merge.into}.")


@router.post("/identity/split")
def split_sku(visit: Approver, shop: str, split: Annotated[SplitForm, Form()]) -> Response:
    identity.split(visit.agent, shop, visit.actor, **dict(split))
    return visit.go_in_shop("identity", f"Those sales now count as {split.new_sku}.")


@router.post("/identity/{id}/remove")
def remove_alias(visit: Approver, shop: str, id: Id) -> Response:
    identity.remove_alias(visit.agent, shop, visit.actor, id)
    return visit.go_in_shop("identity", "Taken back.")


def _each(
    files: list[UploadFile], take: Callable[[Upload], import_log.Summary]
) -> tuple[list[import_log.Summary], list[tuple[str, str]]]:
    """What was read, and each refused file's name and reason. One bad file holds up no other."""
    read, refused = [], []
    for file in uploads(files):
        try:
            read.append(take(file))
        except InputError as error:
            refused.append((file.name, str(error)))
    return read, refused
