"""Orders from an API to `records.ORDER_LINES`, with the line IDs that the marketplace's export gives."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

import polars as pl

from connectors.marketplaces.ledger import Entry, Kind
from connectors.marketplaces.session import ShopFacts
from connectors.marketplaces.values import shares, stored
from connectors.panel.lines import buyer_key
from connectors.records import ORDER_LINES, Status


@dataclass(slots=True, kw_only=True)
class Line:
    """The fields of ORDER_LINES that belong to a line, and two more."""

    key: str  # what fees and returns call this line
    variation: str
    line_id: str  # repeats within an order are numbered later
    status: Status
    sku: str | None
    product: str
    product_name: str | None
    variation_name: str | None
    quantity: int
    currency: str
    price: Decimal | None
    returned_quantity: int = 0
    subsidy: Decimal | None = None
    list_price: Decimal | None = None
    seller_voucher: Decimal | None = None
    bundle_discount: Decimal | None = None
    fees: Decimal | None = None
    in_bundle: bool | None = None
    is_gift: bool = False

    @property
    def value(self) -> Decimal:
        """What an order's fees and vouchers are shared out by."""
        return (self.price or Decimal(0)) * self.quantity - (self.bundle_discount or 0)


@dataclass(slots=True)
class Order:
    id: str
    created: int
    buyer: str | None  # leaves this module only as a keyed hash
    lines: list[Line]


def label(name: object) -> str | None:
    """Spelt as the readers of exports spell it."""
    return unicodedata.normalize("NFC", str(name or "")).strip() or None


def revise(order: Order, entries: list[Entry]) -> None:
    """Apply an order's fees and returns."""
    settled = any(entry.kind is Kind.FEE for entry in entries)
    totals: dict[tuple[bool, str], Decimal] = {}
    for entry in entries:
        if not (settled and entry.kind is Kind.FEE_ESTIMATE):
            key = entry.kind is Kind.RETURN, entry.target
            totals[key] = totals.get(key, 0) + entry.amount

    sold = [line for line in order.lines if line.status is not Status.CANCELLED]
    for (is_return, target), amount in totals.items():
        lines = [line for line in sold if target in ("", line.key)]
        if is_return:
            units = int(amount)
            for line in sorted(lines, key=lambda line: line.is_gift):  # a refund is for what was paid for
                line.returned_quantity = max(line.returned_quantity, min(units, line.quantity))
                units -= line.returned_quantity
        else:
            for line, share in zip(lines, shares(amount, [line.value for line in lines]), strict=True):
                line.fees = (line.fees or 0) + share
    for line in sold:
        if line.returned_quantity >= line.quantity:
            line.status = Status.RETURNED


def to_frame(orders: Iterable[Order], shop: ShopFacts, name_sku: Callable[[str, str], str]) -> pl.DataFrame:
    lines: list[Line] = []
    columns: dict[str, list[object]] = {"order_id": [], "ordered_at": [], "buyer_key": [], "category": []}
    for order in orders:
        _number_repeats(order.lines)
        ordered_at = datetime.fromtimestamp(order.created, shop.zone).replace(tzinfo=None)
        buyer = _hashed(order.buyer or "", shop.buyer_secret)
        for column, value in zip(columns.values(), (order.id, ordered_at, buyer, None), strict=True):
            column += [value] * len(order.lines)
        lines += order.lines
    for line in lines:
        line.sku = line.sku or name_sku(line.product, line.variation)
    for name, dtype in ORDER_LINES.items():
        if name not in columns:
            values = [getattr(line, name) for line in lines]
            columns[name] = [v and stored(v) for v in values] if dtype.is_decimal() else values
    return pl.DataFrame({name: columns[name] for name in ORDER_LINES}, schema=ORDER_LINES)


def _hashed(buyer: str, secret: bytes | None) -> str | None:
    """Names that are wholly masked would all pass for one loyal buyer."""
    return buyer_key(buyer, secret) if secret and buyer.strip("*") else None


def _number_repeats(lines: list[Line]) -> None:
    if len(lines) > 1:
        count: Counter[str] = Counter()
        for line in sorted(lines, key=lambda line: (line.sku or "", line.price or 0, line.quantity)):
            count[line.line_id] += 1
            if count[line.line_id] > 1:
                line.line_id += f"#{count[line.line_id]}"
