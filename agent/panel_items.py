"""What a panel alone says about each SKU's regular price, costs and stock."""

from datetime import date
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from connectors.errors import InputError
from policies.economics import SHARP_COST_CHANGE, Costs

RECENT = 14  # rows of one SKU
DELISTED_AFTER = 28  # periods without a row

_LASTING = ("product", "category", "unit_cost", "fee_rate")
_DAILY = ("subsidy", "voucher", "bundle_discount", "stock")
_NUMBERS = (
    *("price", "units", "perturbation", "unit_cost", "fee_rate", "subsidy", "stock", "in_stock"),
    *("campaign", "flash", "voucher", "bundle_min_qty", "bundle_discount", "bundle_units"),
)
_COLUMNS = (
    {"date": pl.Date}
    | dict.fromkeys(("sku", "product", "category"), pl.String)
    | dict.fromkeys(_NUMBERS, pl.Float64)
)


def latest_facts(panel: pl.DataFrame) -> pl.DataFrame:
    """One row for each SKU, from a panel sorted by date."""
    base = pl.col("price") / pl.col("perturbation").fill_null(0).exp()
    ordinary = (pl.col("campaign").fill_null(0) == 0) & (pl.col("flash").fill_null(0) == 0)
    rows = _complete(panel).with_columns(
        base=base,
        regular=pl.when(ordinary).then(base),
        listed=pl.col("date") >= pl.col("date").unique().sort().tail(DELISTED_AFTER).min(),
        offered=pl.when(pl.col("bundle_discount") > 0, pl.col("bundle_units").is_not_null()).then("units"),
    )
    facts = rows.group_by("sku").agg(
        pl.col("regular", "base", "listed", *_LASTING, *_DAILY).drop_nulls().last(),
        recent_cost=pl.col("unit_cost").drop_nulls().tail(RECENT).median(),
        take_up=pl.col("bundle_units").sum() / (pl.col("offered").sum() + 1),
    )
    return facts.with_columns(regular=pl.coalesce("regular", "base")).drop("base")


def with_context(facts: pl.DataFrame, context: pl.DataFrame, day: date) -> pl.DataFrame:
    """Facts as planned for `day`. Rows for other days only introduce a SKU and its costs."""
    away = (pl.col("date").fill_null(day) - day).dt.total_days().abs()
    nearest = _complete(context).sort(away, maintain_order=True).unique("sku", keep="first")
    planned = nearest.select(
        "sku",
        *_LASTING,
        *(pl.when(away == 0).then(name).alias(name) for name in _DAILY),
        first_price="price",
        listed=True,
        resting=(away == 0) & ((pl.col("flash") > 0) | (pl.col("in_stock") == 0)),
    )
    return (
        facts.join(planned, on="sku", how="full", coalesce=True, suffix="_planned")
        .select(
            "sku",
            pl.coalesce("regular", "first_price"),
            pl.coalesce("recent_cost", "unit_cost_planned"),
            pl.col("take_up").fill_null(0),
            pl.col("resting").fill_null(False),
            *(pl.coalesce(f"{name}_planned", name).alias(name) for name in ("listed", *_LASTING, *_DAILY)),
        )
        .sort("sku")
    )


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
    absent = {name: pl.lit(None) for name in _COLUMNS if name not in rows.columns}
    typed = rows.with_columns(**absent).select(pl.col(name).cast(kind) for name, kind in _COLUMNS.items())
    return typed.with_columns(
        bundle_discount=pl.when(pl.col("bundle_min_qty") < 2).then(0.0).otherwise("bundle_discount")
    )
