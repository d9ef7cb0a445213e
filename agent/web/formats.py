"""Money, shares and times as the console writes them.

Digits are grouped one way for every currency, since one queue mixes shops: ₫129,000 beside ฿129.50.
"""

import math
from datetime import date, datetime
from decimal import Decimal

from babel.numbers import get_currency_precision

from agent.currencies import symbol
from agent.shop import Shop
from policies.limits import Limit

UNKNOWN = "–"
Number = Decimal | float | None

# As the pages that set them name them.
LIMITS: dict[str, str] = {
    Limit.MARGIN: "Lowest margin",
    Limit.STEP: "Largest step",
    Limit.DRIFT: "Furthest in all",
    Limit.MINIMUM: "Lowest price",
    Limit.MAXIMUM: "Highest price",
}


def money(amount: Number, shop: Shop, signed: bool = False, beside: float = 0) -> str:
    """A Decimal is a price, and keeps every digit. A float is an estimate, rounded like one `beside` it."""
    if amount is None or not math.isfinite(amount):
        return UNKNOWN
    usual = get_currency_precision(shop.currency) if shop.currency else 2
    if isinstance(amount, Decimal):
        places = len(plain(amount).partition(".")[2])
        places = max(places, usual) if places or (shop.currency and shop.market.price_step != "1") else 0
    else:
        places = 0 if max(abs(amount), beside) >= 100 else usual
    return _written(amount, places, shop, signed)


def percent(share: Number, places: int = 0, signed: bool = False) -> str:
    if share is None or not math.isfinite(share):
        return UNKNOWN
    size = f"{abs(share):.{places}%}"
    return f"{_sign(share, size, signed)}{size}"


def stated(share: Decimal | float) -> str:
    """A share that someone chose, with every digit: a limit of 2.5% must not read as 2%."""
    return f"{plain(share, 100)}%"


def per_unit(amount: float, shop: Shop) -> str:
    """Money for each 1 spent, which needs decimals in any currency."""
    return _written(amount, 2, shop) if math.isfinite(amount) else UNKNOWN


def limit(name: str) -> str:
    return LIMITS.get(name, name.capitalize())


def chance(probability: float | None) -> str:
    """Never 0% or 100%: a finite number of draws can't show either."""
    if probability is not None and not 0.01 <= probability <= 0.99:
        return "under 1%" if probability < 0.5 else "over 99%"
    return percent(probability)


def amount(value: float | None, signed: bool = False) -> str:
    if value is None or not math.isfinite(value):
        return UNKNOWN
    size = f"{abs(value):,.{0 if abs(value) >= 100 else 1 if abs(value) >= 1 else 2}f}"
    return f"{_sign(value, size, signed)}{size}"


def plain(value: Decimal | float | None, scale: int = 1) -> str:
    """For an input's value. A `scale` of 100 makes a share a percentage."""
    return "" if value is None else f"{(Decimal(str(value)) * scale).normalize():f}"


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def day(value: date | None) -> str:
    return UNKNOWN if value is None else f"{value.day} {value:%b %Y}"


def moment(value: datetime | None, shop: Shop | None = None) -> str:
    """In the shop's time zone, or with no shop in UTC."""
    if value is None:
        return UNKNOWN
    local = value if shop is None else value.astimezone(shop.zone)
    return f"{day(local)}, {local:%H:%M}{' UTC' if shop is None else ''}"


def days_ago(value: date, shop: Shop) -> str:
    days = (shop.today - value).days
    return "today" if days <= 0 else "yesterday" if days == 1 else f"{days:,} days ago"


def sentence(text: str) -> str:
    """Messages are written to follow a colon. A leading file name or id keeps its case."""
    text = text[:1].upper() + text[1:] if text.partition(" ")[0].isalpha() else text
    return text if text.endswith((".", "?", "!")) else f"{text}."


def _written(amount: Decimal | float, places: int, shop: Shop, signed: bool = False) -> str:
    size = f"{abs(amount):,.{places}f}"
    return f"{_sign(amount, size, signed)}{symbol(shop.currency)}{size}"


def _sign(value: Decimal | float, size: str, signed: bool) -> str:
    if not size.strip("0.,%"):
        return ""
    return "\N{MINUS SIGN}" if value < 0 else "+" if signed else ""
