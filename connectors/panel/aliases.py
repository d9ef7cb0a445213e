"""A person's rulings on which sales are one SKU, and the doubts that call for them."""

from dataclasses import dataclass
from datetime import date


@dataclass(frozen=True)
class Alias:
    """Lines that match every given field count as `sku`. An empty name matches lines without one."""

    sku: str
    code: str | None = None
    product_name: str | None = None
    variation_name: str | None = None
    since: date | None = None
    until: date | None = None


@dataclass(frozen=True)
class Conflict:
    skus: tuple[str, ...]
    detail: str
    fix: tuple[Alias, ...]  # what would settle it, if the suspicion is right
