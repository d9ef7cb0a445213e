"""Numbers, text and times as the APIs spell them."""

from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal

_SMALLEST_STORED = Decimal("0.0001")
NEVER = datetime(2100, 1, 1, tzinfo=UTC)  # the end of an offer that has none

Number = Decimal | int | str | None


def money(value: Number) -> Decimal:
    """Absent and empty count as zero; finance reports group their thousands."""
    return Decimal(value.replace(",", "") or 0) if isinstance(value, str) else Decimal(value or 0)


def stored(amount: Decimal) -> Decimal:
    return amount.quantize(_SMALLEST_STORED)


def shares(total: Decimal, weights: Sequence[Decimal]) -> list[Decimal]:
    """`total` split in proportion to the weights, or evenly if they are all zero. The parts add up."""
    if not any(weights):
        weights = [Decimal(1)] * len(weights)
    whole, running, given = sum(weights), Decimal(0), Decimal(0)
    parts = []
    for weight in weights:
        running += weight
        parts.append(stored(total * running / whole) - given)
        given += parts[-1]
    return parts


def rate(percent: Number) -> Decimal:
    return money(percent) / 100


def from_seconds(value: Number) -> datetime:
    return datetime.fromtimestamp(int(value or 0), UTC)


def from_milliseconds(value: Number) -> datetime:
    return from_seconds(int(value or 0) // 1000)


def seconds(moment: datetime) -> int:
    return int(moment.timestamp())
