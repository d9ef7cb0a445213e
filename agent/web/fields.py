"""Parameters that the pages and the API share, and files on their way in and out."""

import io
import mimetypes
import zipfile
from collections.abc import Iterator, Mapping
from datetime import date, datetime
from decimal import Decimal
from pathlib import PureWindowsPath
from typing import Annotated, Literal

from fastapi import Depends, Query, Response, UploadFile
from pydantic import AfterValidator, Field

from agent.services.exports import Export
from agent.services.suggestions import Filter
from agent.store.tables import SuggestionState
from agent.web.visit import Viewer
from connectors.errors import InputError
from connectors.files.table import Upload
from connectors.files.writing import table_bytes
from policies.economics import LARGEST_PRICE

LARGEST_UPLOAD, MOST_FILES = 200_000_000, 50  # bytes and files in one request
MOST_IDS = 200_000


def _this_century(value: date) -> date:
    if not 2000 <= value.year < 2100:
        raise ValueError("the year must be from 2000 to 2099")
    return value


Id = Annotated[int, Field(ge=1, le=2**62)]
PageNumber = Annotated[int, Field(ge=1, le=1_000_000)]
Price = Annotated[Decimal, Field(gt=0, lt=LARGEST_PRICE, decimal_places=4)]
Amount = Annotated[Decimal, Field(ge=0, lt=LARGEST_PRICE, max_digits=30)]
Percent = Annotated[Decimal, Field(ge=0, lt=100, max_digits=30)]
Share = Annotated[float, Field(ge=0, le=1)]
Note = Annotated[str, Field(max_length=500)]
Day = Annotated[date, AfterValidator(_this_century)]
Moment = Annotated[datetime, AfterValidator(_this_century)]
Problem = Literal["no_cost", "doubtful_costs", "breaches", "lapsing_discounts"]
SheetFormat = Literal["xlsx", "csv"]


def _filter(
    visit: Viewer,
    shop: str = "",
    state: SuggestionState = SuggestionState.PENDING,
    search: Annotated[str, Query(max_length=200, description="In the SKU or its name.")] = "",
    category: str = "",
    direction: Literal["", "up", "down"] = "",
    max_chance_of_loss: Share = 1,
) -> Filter:
    rises, risk = (
        direction == "up" if direction else None,
        None if max_chance_of_loss == 1 else max_chance_of_loss,
    )
    return Filter(visit.scope(shop), state, search, category or None, rises=rises, max_chance_of_loss=risk)


Wanted = Annotated[Filter, Depends(_filter)]


def share(percent: Decimal | None) -> Decimal | None:
    return None if percent is None else percent / 100


def lines(text: str) -> list[str]:
    return [line for each in text.splitlines() if (line := each.strip())]


def uploads(files: list[UploadFile]) -> Iterator[Upload]:
    """One in memory at a time. None is kept: exports hold buyers' names and addresses."""
    if not 0 < len(chosen := [file for file in files if file.filename]) <= MOST_FILES:
        raise InputError(f"choose 1 to {MOST_FILES} files")
    return (Upload(PureWindowsPath(file.filename or "").name[-200:], file.file.read()) for file in chosen)


def download(name: str, data: bytes) -> Response:
    """`name` is ours, or built from a shop's id: never a user's text."""
    kind = mimetypes.guess_type(name)[0] or "application/octet-stream"
    return Response(data, media_type=kind, headers={"content-disposition": f'attachment; filename="{name}"'})


def price_download(shop_id: str, export: Export, kind: SheetFormat) -> Response:
    if export.prices.is_empty():
        raise InputError(
            f"there is no approved price to export. {describe_refusals(export.held_back)}".strip()
        )
    if export.template is None:
        return download(f"{shop_id}-prices.{kind}", table_bytes(export.prices, f".{kind}"))
    parts = {"prices": export.template.workbook, "discounts": export.template.discount_sheet}
    sheets = {f"{shop_id}-{part}.xlsx": data for part, data in parts.items() if data}
    if len(sheets) == 1:
        return download(*sheets.popitem())
    with zipfile.ZipFile(both := io.BytesIO(), "w") as archive:
        for name, data in sheets.items():
            archive.writestr(name, data)
    return download(f"{shop_id}-prices.zip", both.getvalue())


def describe_refusals(reasons: Mapping[str, str]) -> str:
    first = " ".join(f"{what}: {why}" for what, why in list(reasons.items())[:2])
    return first + (f" And {len(reasons) - 2:,} more." if len(reasons) > 2 else "")
