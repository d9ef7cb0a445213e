"""What a shop's ads return, and where its sales trend changed."""

import polars as pl

from models.attribution.fitting import attribute
from models.attribution.result import AD_SPEND, Attribution
from models.errors import NotEnoughData
from models.panel import period_length

REVENUE = "revenue"

_CARRY_OVER_DAYS = 14
_CONTROLS = ("campaign", "flash", "voucher", "bundle_discount", "in_stock")


def attribute_shop(panel: pl.DataFrame, *, randomised_ads: bool = False, seed: int = 0) -> Attribution:
    """One shop's revenue against its ad spend, so that the effect is the return on ad spend."""
    if AD_SPEND not in panel.columns or not panel[AD_SPEND].sum():
        raise NotEnoughData("Measuring ads needs the shop's daily ad spend, and none is recorded.")
    table = shop_totals(panel)
    return attribute(
        table,
        REVENUE,
        [AD_SPEND],
        lags=max(_CARRY_OVER_DAYS // period_length(table["date"]), 1),
        randomised=[AD_SPEND] if randomised_ads else [],
        controls=table.drop("date", REVENUE, AD_SPEND).columns,
        seed=seed,
    )


def shop_totals(panel: pl.DataFrame) -> pl.DataFrame:
    """A row for each date, from the first with ads. Controls are averages weighted by SKUs' usual revenue."""
    present = [name for name in _CONTROLS if name in panel.columns]
    price, units, weight = pl.col("price"), pl.col("units"), pl.col("weight")
    rows = (
        panel.drop_nulls("units")
        .with_columns(pl.col("price", "units", AD_SPEND, *present).cast(pl.Float64))
        .sort("date")
        # Orders show a price only on days with a sale, so a missing price must not read as a change.
        .with_columns(price.forward_fill().backward_fill().over("sku"))
        .with_columns(
            weight=(price * units).mean().over("sku"), price_change=(price / price.median().over("sku")).log()
        )
    )
    averages = (
        ((pl.col(name) * weight).sum() / weight.filter(pl.col(name).is_not_null()).sum()).alias(name)
        for name in (*present, "price_change")
    )
    spend = pl.when(pl.col(AD_SPEND).count() > 0).then(pl.col(AD_SPEND).sum())
    table = rows.group_by("date", maintain_order=True).agg(
        (price * units).sum().alias(REVENUE), spend, *averages, assortment=weight.sum()
    )
    return table.filter(pl.col(AD_SPEND).fill_null(0).cum_sum() > 0)
