"""What every connector and file reader hands to the agent."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from enum import StrEnum

import polars as pl

MONEY = pl.Decimal(18, 4)


class Status(StrEnum):
    """An order line's state, in the order of its life: a later member never reverts to an earlier one."""

    UNPAID = "unpaid"
    PLACED = "placed"
    SHIPPED = "shipped"
    COMPLETED = "completed"
    RETURNED = "returned"
    CANCELLED = "cancelled"


# Within a shop, (order_id, line_id) identifies a line. Unknown values are null.
ORDER_LINES = pl.Schema(
    {
        "order_id": pl.String(),
        "line_id": pl.String(),
        "ordered_at": pl.Datetime("us"),  # shop-local, no zone
        "status": pl.Enum(Status),
        "sku": pl.String(),  # the seller's code; null where the seller left it blank
        "product": pl.String(),  # joins the variations of one listing
        "product_name": pl.String(),
        "variation_name": pl.String(),
        "category": pl.String(),
        "quantity": pl.Int64(),
        "returned_quantity": pl.Int64(),
        "currency": pl.String(),
        "price": MONEY,  # per unit, as offered to the buyer, before vouchers and bundle discounts
        "subsidy": MONEY,  # per unit, paid by the marketplace on top of price
        "list_price": MONEY,  # per unit, the struck-out figure
        "seller_voucher": MONEY,  # this line's share, for all its units
        "bundle_discount": MONEY,  # likewise
        "fees": MONEY,  # likewise
        "in_bundle": pl.Boolean(),
        "is_gift": pl.Boolean(),  # gifts and samples: a cost, not demand
        "buyer_key": pl.String(),  # keyed hash, for customer segments
    }
)

TRAFFIC = pl.Schema({"date": pl.Date(), "sku": pl.String(), "impressions": pl.Int64(), "ad_spend": MONEY})


@dataclass(frozen=True)
class OrderBatch:
    """Whole orders, and the cursor that resumes after them. Store both in one transaction."""

    lines: pl.DataFrame
    cursor: str


@dataclass(frozen=True)
class Listing:
    """One variation as the marketplace shows it now."""

    sku: str
    product: str
    name: str
    currency: str
    price: Decimal  # what buyers pay before vouchers: the discount price where one applies
    list_price: Decimal
    stock: int | None = None
    category: str | None = None
    variation_name: str | None = None
    discount_ends_at: datetime | None = None  # when a standing discount lapses, in UTC
    locked: bool = False  # a promotion forbids price writes


class PromotionKind(StrEnum):
    VOUCHER = "voucher"
    BUNDLE = "bundle"
    FLASH = "flash"  # flash sale or livestream
    CAMPAIGN = "campaign"


@dataclass(frozen=True)
class Tier:
    """One step of an offer. Exactly one of rate, amount and fixed_price is set."""

    min_quantity: int = 1
    min_spend: Decimal = Decimal(0)
    rate: Decimal | None = None  # share of the price taken off
    amount: Decimal | None = None  # taken off the basket
    fixed_price: Decimal | None = None  # for min_quantity units together
    cap: Decimal | None = None  # the most that a rate takes off


@dataclass(frozen=True)
class Promotion:
    """A past, live or scheduled offer that the seller pays for, or a platform campaign. Times are UTC."""

    id: str
    kind: PromotionKind
    starts_at: datetime
    ends_at: datetime
    skus: frozenset[str] | None = None  # None: the whole shop
    tiers: tuple[Tier, ...] = ()


class WriteOutcome(StrEnum):
    ACCEPTED = "accepted"  # the marketplace said yes; only a read-back proves it
    LOCKED = "locked"
    REFUSED = "refused"
    UNKNOWN = "unknown"  # no usable answer: read the live price before writing again


@dataclass(frozen=True)
class WriteResult:
    sku: str
    outcome: WriteOutcome
    detail: str = ""
