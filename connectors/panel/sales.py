"""Sorts order lines into demand, gifts and the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from connectors.panel.aliases import Alias
from connectors.panel.identity import resolve_skus
from connectors.panel.lines import IS_GIFT, IS_SALE
from connectors.records import Status

GIFTS = "gift or sample"
CHARGES = "postage, fee or other charge"
_CHARGE_CODE = (
    r"(?i)^(post|postage|shipping|carriage|freight|ongkir|"
    r"(amazon|bank|shipping|delivery|service|handling)[ _-]?(fees?|charges?|costs?))$"
)


@dataclass(frozen=True)
class Sales:
    paid: pl.DataFrame
    gifts: pl.DataFrame
    left_out: dict[str, int]  # every line that isn't in `paid`, by reason


def sort_lines(lines: pl.DataFrame, aliases: Sequence[Alias]) -> Sales:
    """SKUs are resolved and money becomes floats, since what follows is statistics."""
    lines = resolve_skus(lines, aliases).drop("line_id", "currency")
    lines = lines.with_columns(pl.selectors.decimal().cast(pl.Float64))
    is_charge = pl.col("sku").is_in(_charge_codes(lines).implode())
    kinds = lines.select(
        (pl.col("status") == Status.CANCELLED.value).alias("cancelled"),
        (pl.col("status") == Status.UNPAID.value).alias("unpaid"),
        (IS_SALE & is_charge).alias(CHARGES),
        (IS_SALE & ~is_charge & IS_GIFT).alias(GIFTS),
    ).fill_null(False)
    left_out = {reason: count for reason, count in kinds.sum().row(0, named=True).items() if count}
    return Sales(
        lines.filter(~kinds.select(pl.any_horizontal(pl.all())).to_series()),
        lines.filter(kinds[GIFTS]),
        left_out,
    )


def _charge_codes(lines: pl.DataFrame) -> pl.Series:
    """Codes named as charges, and those billed at a different amount nearly every time."""
    levels = lines.select("sku", "price", level=pl.col("sku").hash().xor(pl.col("price").hash(1)))
    amounts = levels.group_by("level").agg(pl.first("sku", "price"), pl.len()).filter(pl.col("price") > 0)
    codes = amounts.group_by("sku").agg(
        amounts=pl.len(),
        lines=pl.sum("len"),
        spread=pl.col("price").quantile(0.9) / pl.col("price").quantile(0.1),
    )
    erratic = (pl.col("amounts") >= 10) & (pl.col("amounts") > pl.col("lines") / 4) & (pl.col("spread") > 5)
    return codes.filter(erratic | pl.col("sku").str.contains(_CHARGE_CODE))["sku"]
