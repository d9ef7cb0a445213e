"""Vouchers, bundles, gifts and campaigns as panel columns.

A column that is set only on days when its SKU sold would predict sales perfectly. So what orders reveal of
vouchers and gifts is measured over the whole shop, and a bundle is held on between its sales.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from connectors.panel.grid import Floats, Grid, Mask, bridged, either_side
from connectors.records import Promotion, PromotionKind, Tier

_BUNDLE_QUIET_DAYS = 14
_VALUE = pl.col("price") * pl.col("quantity")


def offers_in_orders(grid: Grid, paid: pl.DataFrame, gifts: pl.DataFrame) -> dict[str, Floats]:
    columns = {}
    if paid["seller_voucher"].null_count() < paid.height:
        known = paid.filter(pl.col("seller_voucher").is_not_null())
        columns["voucher"] = _shop_wide(grid, known, (pl.sum("seller_voucher") / _VALUE.sum()).clip(0, 1))
    with_gift = pl.col("order_id").is_in(gifts["order_id"].implode())
    if (rewarded := paid.select("day", "order_id", gift=with_gift))["gift"].any():
        orders = rewarded.filter(pl.col("order_id").hash().is_first_distinct())
        columns["x_gift"] = _shop_wide(grid, orders, pl.mean("gift"))
    if paid["in_bundle"].any():
        columns |= _bundles_in_orders(grid, paid)
    return columns


def _shop_wide(grid: Grid, lines: pl.DataFrame, measure: pl.Expr) -> Floats:
    daily = lines.group_by("day").agg(value=measure.round(4))
    values = np.full(grid.shape[1], np.nan)
    values[daily["day"].to_numpy()] = daily["value"].to_numpy()
    return np.broadcast_to(np.nan_to_num(either_side(values)[0]), grid.shape)


def _bundles_in_orders(grid: Grid, paid: pl.DataFrame) -> dict[str, Floats]:
    days = (
        paid.filter("in_bundle")
        .with_columns(basket=pl.sum("quantity").over("order_id").clip(2))
        .group_by("cell")
        .agg(pl.first("row"), pl.min("basket"), rate=(pl.sum("bundle_discount") / _VALUE.sum()).clip(0, 1))
        .with_columns(pl.min("basket").over("row"), pl.median("rate").over("row").round(4))
    )
    unknown = grid.total(paid, pl.col("in_bundle").is_null()) > 0
    return {
        "bundle_min_qty": np.nan_to_num(bridged(grid.spread(days, "basket"), _BUNDLE_QUIET_DAYS)),
        "bundle_discount": np.nan_to_num(bridged(grid.spread(days, "rate"), _BUNDLE_QUIET_DAYS)),
        "bundle_units": np.where(unknown, np.nan, grid.total(paid, pl.col("quantity") * pl.col("in_bundle"))),
    }


def with_promotions(
    columns: dict[str, Floats], grid: Grid, promotions: Sequence[Promotion], prices: Floats, timezone: str
) -> dict[str, Floats]:
    """From the first promotion of each kind, the marketplace's record replaces what orders suggest."""
    earlier, later = either_side(prices)
    prices = np.where(np.isnan(earlier), later, earlier)
    zone = ZoneInfo(timezone)
    midnights = np.array([datetime.combine(day, time(), zone).timestamp() for day in grid.days])
    row_of = {sku: row for row, sku in enumerate(grid.skus)}
    stated: dict[str, Floats] = defaultdict(lambda: np.zeros(grid.shape))
    first_day: dict[str, int] = {}
    for promotion in promotions:
        days = np.flatnonzero(_days_of(promotion, midnights))
        offered = row_of.keys() if promotion.skus is None else promotion.skus
        rows = np.array([row_of[sku] for sku in offered if sku in row_of], np.intp)
        if not len(days):
            continue
        cells = np.ix_(rows, days)
        terms = _terms(promotion, prices[cells])
        for name in terms:
            first_day[name] = min(first_day.get(name, days[0]), days[0])
        # An order takes one shop voucher and one bundle, so the most generous counts.
        measure = next(iter(terms))
        better = terms[measure] > stated[measure][cells]
        for name, value in terms.items():
            stated[name][cells] = np.where(better, value, stated[name][cells])
    for name in stated.keys() & columns.keys():
        stated[name][:, : first_day[name]] = columns[name][:, : first_day[name]]
    return {**columns, **stated}


def _days_of(promotion: Promotion, midnights: Floats) -> Mask:
    """Days that it covers half of. A flash sale moves the whole day's sales, so any part counts."""
    start, end = promotion.starts_at.timestamp(), promotion.ends_at.timestamp()
    day = timedelta(days=1).total_seconds()
    overlap = np.minimum(midnights + day, end) - np.maximum(midnights, start)
    needed = 0 if promotion.kind is PromotionKind.FLASH else min(day, end - start) / 2
    days: Mask = (overlap > 0) & (overlap >= needed)
    return days


def _terms(promotion: Promotion, prices: Floats) -> dict[str, Floats | float]:
    if promotion.kind in (PromotionKind.FLASH, PromotionKind.CAMPAIGN):
        return {promotion.kind.value: 1.0}
    easiest = min(promotion.tiers, key=lambda tier: (tier.min_quantity, tier.min_spend), default=Tier())
    share = _share_off(easiest, prices)
    if promotion.kind is PromotionKind.VOUCHER:
        return {"voucher": share}
    needed = np.fmax(np.ceil(float(easiest.min_spend) / prices), easiest.min_quantity)
    return {"bundle_discount": share, "bundle_min_qty": needed}


def _share_off(tier: Tier, prices: Floats) -> Floats:
    """What the tier takes off the smallest basket that earns it."""
    basket = np.maximum(prices * tier.min_quantity, float(tier.min_spend))
    if tier.fixed_price is not None:
        off = basket - float(tier.fixed_price)
    else:
        off = basket * float(tier.rate or 0) + float(tier.amount or 0)
    if tier.cap is not None:
        off = np.minimum(off, float(tier.cap))
    share: Floats = np.nan_to_num(off / basket).clip(0, 1).round(4)
    return share
