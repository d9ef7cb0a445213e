"""What the seller says about each SKU."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

import polars as pl


@dataclass(frozen=True)
class Cost:
    sku: str
    cost: Decimal | None = None  # of one unit as sold, so of the whole pack
    fee_rate: Decimal | None = None
    order_fee: Decimal | None = None
    category: str | None = None
    base_sku: str | None = None  # the item that this SKU is a pack of
    pack_size: int = 1
    min_price: Decimal | None = None
    max_price: Decimal | None = None


def cost_frame(costs: Iterable[Cost]) -> pl.DataFrame:
    """A row for each SKU, in the panel's names. A later cost replaces an earlier one."""
    rows = {
        cost.sku: (cost.sku, _float(cost.cost), _float(cost.fee_rate), cost.category, cost.base_sku)
        for cost in costs
    }
    schema = {"sku": str, "unit_cost": float, "fee_rate": float, "category": str, "base_sku": str}
    return pl.DataFrame(list(rows.values()), schema=schema, orient="row")


def _float(amount: Decimal | None) -> float | None:
    return None if amount is None else float(amount)
