"""What a person can say about a file that the file doesn't say itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from connectors.errors import InputError

DateOrder = Literal["dmy", "mdy"]
DecimalMark = Literal[".", ","]


@dataclass(frozen=True)
class ReadOptions:
    columns: Mapping[str, str] = field(default_factory=dict)  # our name -> the file's header
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    timezone: str | None = None  # the shop's; only times that state a UTC offset are converted
    buyer_secret: bytes | None = field(default=None, repr=False)  # without it, no trace of buyers is kept

    def __post_init__(self) -> None:
        try:
            if self.timezone is not None:
                ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise InputError(
                f"{self.timezone!r} is not a time zone. Use a name such as Asia/Bangkok."
            ) from None


DEFAULTS = ReadOptions()
