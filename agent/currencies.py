"""What a shop's currency says about it."""

from functools import cache
from typing import NamedTuple


class Market(NamedTuple):
    timezone: str
    price_step: str
    per_dollar: float  # rough: it only orders a queue that mixes currencies


MARKETS = {
    "BRL": Market("America/Sao_Paulo", "0.01", 5.5),
    "IDR": Market("Asia/Jakarta", "1", 16_000),
    "JPY": Market("Asia/Tokyo", "1", 150),
    "MXN": Market("America/Mexico_City", "0.01", 19),
    "MYR": Market("Asia/Kuala_Lumpur", "0.01", 4.3),
    "PHP": Market("Asia/Manila", "1", 57),
    "SGD": Market("Asia/Singapore", "0.01", 1.3),
    "THB": Market("Asia/Bangkok", "1", 33),
    "TWD": Market("Asia/Taipei", "1", 31),
    "VND": Market("Asia/Ho_Chi_Minh", "1", 26_000),
}
ELSEWHERE = Market("UTC", "0.01", 1)


@cache
def symbol(currency: str | None) -> str:
    """As written at home, unless that is a bare dollar sign."""
    from babel import Locale, UnknownLocaleError
    from babel.numbers import get_currency_symbol

    if currency is None:
        return ""
    try:
        sign = get_currency_symbol(currency, Locale.parse(f"und_{currency[:2]}"))
    except UnknownLocaleError:
        sign = "$"
    sign = get_currency_symbol(currency, "en") if sign == "$" else sign
    return f"{sign}\N{NO-BREAK SPACE}" if sign == currency else sign
