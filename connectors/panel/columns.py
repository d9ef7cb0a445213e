"""The panel's columns, and the values that each may take."""

from dataclasses import dataclass
from math import inf


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    words: str
    whole: bool = False


ANY = Range(-inf, inf, "a number")
AMOUNT = Range(0, inf, "0 or more")
SHARE = Range(0, 1, "a share between 0 and 1, or a percentage with its % sign")
FLAG = Range(0, 1, "0 or 1")
COUNT = Range(0, inf, "a whole number, 0 or more", whole=True)

REQUIRED = ("date", "sku", "price", "units")
GROUPS = ("shop", "category", "product", "price_source")
MEASURES = {
    "price": Range(1e-9, inf, "above 0, or empty where unknown"),
    "units": AMOUNT,
    "subsidy": AMOUNT,
    "perturbation": Range(-1, 1, "a change in log price, such as 0.04"),
    "unit_cost": AMOUNT,
    "fee_rate": SHARE,
    "in_stock": FLAG,
    "stock": ANY,
    "campaign": FLAG,
    "flash": FLAG,
    "voucher": SHARE,
    "bundle_min_qty": COUNT,
    "bundle_discount": SHARE,
    "bundle_units": AMOUNT,
    "ad_spend": AMOUNT,
    "impressions": AMOUNT,
    "rank": AMOUNT,
    "competitor_price": AMOUNT,
}
CONTROL_PREFIX = "x_"
PRICE_SOURCES = ("listed", "orders")
