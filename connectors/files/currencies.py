"""Which currency a table's amounts are in."""

import re

from connectors.errors import InputError
from connectors.files.recognition import Match
from connectors.files.table import Table

_CODES = (
    "IDR", "MYR", "PHP", "SGD", "THB", "VND", "TWD", "BRL", "MXN", "COP", "CLP", "USD", "GBP", "EUR",
    "JPY", "CNY", "HKD", "KRW", "INR", "AUD", "NZD", "CAD", "CHF", "PLN", "SEK",
)  # fmt: skip
# In lower case. A sign that several currencies share names none.
UNITS = {code.lower(): code for code in _CODES} | {
    "rp": "IDR", "rm": "MYR", "rmb": "CNY", "r$": "BRL", "s$": "SGD", "us$": "USD", "nt$": "TWD", "฿": "THB",
    "baht": "THB", "บาท": "THB", "₫": "VND", "đ": "VND", "vnđ": "VND", "₱": "PHP", "£": "GBP", "€": "EUR",
    "₹": "INR", "¥": None, "$": None,
}  # fmt: skip


def currencies_named(table: Table, found: Match) -> set[str]:
    """In a currency column, or after a header, as in Deal Price (PHP).

    A seller's own sheet may show a figure in a second currency, so only the columns that are read count.
    """
    read = [table.headers[column] for column in found.columns.values()]
    notes = re.findall(r"\(([^()]+)\)", " ".join(table.headers if found.layout.marketplace else read))
    named = {UNITS.get(note.lower()) for note in notes}
    if (column := found.columns.get("currency")) is not None:
        cells = table.text(column).str.to_lowercase()
        for word in cells.drop_nulls().unique(maintain_order=True):
            if word not in UNITS and not _is_code(word.upper()):
                table.refuse(column, cells == word, "is not a currency, such as THB")
            named.add(UNITS.get(word, word.upper()))
    return {code for code in named if code}


def _is_code(word: str) -> bool:
    from babel.numbers import is_currency  # slow to load, and most files name a usual currency

    return is_currency(word)


def one_currency(name: str, currencies: set[str]) -> str | None:
    if len(currencies) > 1:
        raise InputError(
            f"{name}: the currencies are mixed ({', '.join(sorted(currencies)[:10])}). "
            "Prices can be compared only within one, so give each currency's sales separately."
        )
    return min(currencies, default=None)
