"""Signs that a file is from another shop than the sales before it."""

import polars as pl

from connectors.panel.lines import IS_GIFT

_FAMILIAR_SHARE = 0.2
_LINES_TO_JUDGE = 10


def why_another_shop(new: pl.DataFrame, stored: pl.DataFrame) -> str | None:
    """Why these lines seem not to be from the shop that `stored` is from, or None."""
    if new.is_empty() or stored.is_empty():
        return None
    known = pl.any_horizontal(
        pl.col(name).is_in(stored[name].drop_nulls().unique().implode()) for name in ("sku", "product_name")
    )
    familiar = new.filter(known)
    if familiar.height < _FAMILIAR_SHARE * new.height:
        return (
            f"{1 - familiar.height / new.height:.0%} of its lines are for products this shop has never sold."
        )
    # A seller's second shop has the same products, so look at the days that both cover from end to end.
    day = pl.col("ordered_at").dt.date()
    inner_days = stored.select(day.unique().sort()).to_series()[1:-1]
    overlap = new.filter(day.is_in(inner_days.implode()))
    if (
        overlap.height >= _LINES_TO_JUDGE
        and not overlap["order_id"].is_in(stored["order_id"].implode()).any()
    ):
        return "It covers days that are already imported, yet has none of the same orders."
    usual = [
        lines.filter(~IS_GIFT).group_by("sku").agg(pl.col("price").cast(pl.Float64).median())
        for lines in (familiar, stored)
    ]
    ratio = (
        usual[0].join(usual[1], on="sku").select((pl.col("price") / pl.col("price_right")).median()).item()
    )
    if ratio is not None and not 0.25 < ratio < 4:
        return f"Its prices are about {ratio:.3g} times this shop's, as if in another currency."
    return None


def why_another_panel(new: pl.DataFrame, stored: pl.DataFrame) -> str | None:
    skus = new["sku"].unique()
    share = skus.is_in(stored["sku"].unique().implode()).sum() / len(skus)
    return f"{1 - share:.0%} of its SKUs are new to this shop." if share < _FAMILIAR_SHARE else None
