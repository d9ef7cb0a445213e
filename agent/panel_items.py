"""What a panel alone says about each SKU's regular price, costs and stock."""

from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from connectors.errors import InputError
from policies.economics import SHARP_COST_CHANGE, Costs

RECENT = 14  # rows of one SKU
DELISTED_AFTER = 28  # periods without a row

_NUMBERS = (
    *("price", "units", "perturbation", "unit_cost", "fee_rate", "subsidy", "stock", "in_stock"),
    *("campaign", "flash", "voucher", "bundle_min_qty", "bundle_discount", "bundle_units"),
)
_COLUMNS = (
    {"date": pl.Date}
    | dict.fromkeys(("sku", "product", "category"), pl.String)
    | dict.fromkeys(_NUMBERS, pl.Float64)
)


def latest_facts(panel: pl.DataFrame, context: pl.DataFrame | None) -> pl.DataFrame:
    """One row for each SKU, from a panel sorted by date and the planned rows that follow it."""
    rows = _complete(panel).with_columns(planned=False)
    if context is not None:
        planned = _complete(context).with_columns(units=None, perturbation=0.0, planned=True)
        rows = pl.concat([rows, planned], how="diagonal_relaxed")
    cutoff = panel["date"].unique().sort().tail(DELISTED_AFTER)[0]

    base = pl.col("price") / pl.col("perturbation").fill_null(0).exp()
    ordinary = (pl.col("campaign").fill_null(0) == 0) & (pl.col("flash").fill_null(0) == 0)
    seen, offer_on = ~pl.col("planned"), pl.col("bundle_min_qty") >= 2
    rows = rows.with_columns(
        base=base,
        regular=pl.when(ordinary & seen).then(base),
        planned_regular=pl.when(ordinary).then(base),
        listed=pl.col("planned") | (pl.col("date") >= cutoff),
        # Yesterday's flash sale or stock-out says little about today.
        locked=pl.col("planned") & (pl.col("flash") > 0),
        sold_out=pl.col("planned") & (pl.col("in_stock") == 0),
        offered_units=pl.when(offer_on & pl.col("bundle_units").is_not_null()).then("units"),
        bundle_discount=pl.when(offer_on).then("bundle_discount").when(~offer_on).then(0.0),
    )
    last = ("regular", "planned_regular", "base", "unit_cost", "fee_rate", "subsidy", "voucher", "stock")
    facts = rows.group_by("sku").agg(
        pl.col(*last, "bundle_discount", "product", "category").drop_nulls().last(),
        pl.col("listed", "locked", "sold_out").last(),
        recent_cost=pl.col("unit_cost").drop_nulls().tail(RECENT).median(),
        take_up=pl.col("bundle_units").sum() / (pl.col("offered_units").sum() + 1),
    )
    return facts.with_columns(regular=pl.coalesce("regular", "planned_regular", "base")).sort("sku")


def costs_of(facts: dict[str, Any]) -> Costs | None:
    """Nobody is here to confirm a cost, so a rise counts at once and a sharp fall once it has lasted."""
    if facts["unit_cost"] is None:
        return None
    cost = facts["unit_cost"]
    if cost < facts["recent_cost"] / float(SHARP_COST_CHANGE):
        cost = facts["recent_cost"]
    in_bundles = (facts["bundle_discount"] or 0) * min(1, facts["take_up"])
    try:
        return Costs(
            money(cost),
            fee_rate=money(facts["fee_rate"] or 0),
            subsidy=money(facts["subsidy"] or 0),
            discount_share=money(1 - (1 - (facts["voucher"] or 0)) * (1 - in_bundles)),
        )
    except ValueError as error:
        raise InputError(f"SKU {facts['sku']}: {error}") from error


def money(amount: float) -> Decimal:
    return Decimal(f"{amount:.12g}")


def price_step(prices: pl.Series) -> Decimal:
    """The coarsest power of ten that the shop's prices keep to and that leaves room for a nudge."""
    values = prices.drop_nulls().unique().to_numpy()
    typical = np.median(values) if len(values) else 1.0
    coarsest = int(np.floor(np.log10(0.03 * typical)))
    for power in range(coarsest, min(coarsest, -1) - 1, -1):
        steps = values / 10.0**power
        if np.allclose(steps, steps.round(), rtol=0, atol=1e-6):
            return Decimal(10) ** power
    return Decimal(10) ** min(coarsest - 1, -2)


def _complete(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(
        (pl.col(name) if name in rows.columns else pl.lit(None)).cast(kind).alias(name)
        for name, kind in _COLUMNS.items()
    )
