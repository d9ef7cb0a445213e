"""What order lines say about each SKU's margin today. Fees and vouchers change, so only recent ones count."""

from collections.abc import Iterable, Sequence
from datetime import timedelta

import polars as pl

from connectors.panel.aliases import Alias
from connectors.panel.costs import Cost, cost_frame
from connectors.panel.sales import sort_lines
from connectors.records import Status

_CURRENT = timedelta(days=7)
_RECENT_GIFTS = timedelta(days=14)
_RETURN_HISTORY = timedelta(days=180)
_LATEST_LINES = 5
_SHOP_LINES = 20
_PRIOR_UNITS = 30  # a SKU's own return rate counts for half once it has sold this many
_REVENUE = (pl.col("price") + pl.col("subsidy").fill_null(0)) * pl.col("quantity")


def margin_facts(
    lines: pl.DataFrame, costs: Iterable[Cost] = (), aliases: Sequence[Alias] = ()
) -> pl.DataFrame:
    """A row for each SKU sold: `name`, `last_sale`, `list_price`, `subsidy`, `fee_rate` (null where unknown),
    `voucher_rate`, `return_rate`, `gift_cost` for each paid unit, and whether it has `uncosted_gifts`.
    """
    sales = sort_lines(lines, aliases)
    paid = sales.paid.drop("product", "category", "in_bundle", "is_gift")
    if not paid["ordered_at"].is_sorted():
        paid = paid.sort("ordered_at", maintain_order=True)
    names = pl.col("product_name", "variation_name").last()
    facts = paid.group_by("sku").agg(
        names,
        pl.last("list_price"),
        pl.last("subsidy").fill_null(0),
        last_sale=pl.last("ordered_at").dt.date(),
    )
    facts = facts.select(
        "sku",
        pl.concat_str("product_name", "variation_name", separator=" / ", ignore_nulls=True)
        .replace("", None)
        .alias("name"),
        "last_sale",
        "list_price",
        "subsidy",
    )
    for measured, otherwise in (
        _fee_rates(paid),
        _voucher_rates(paid),
        _return_rates(paid),
        _gift_costs(paid, sales.gifts, cost_frame(costs)),
    ):
        facts = facts.join(measured, on="sku", how="left")
        facts = facts.with_columns(pl.col(name).fill_null(pl.lit(value)) for name, value in otherwise.items())
    return facts.sort("sku")


_Measured = tuple[pl.DataFrame, dict[str, float | None]]  # by SKU, and the values for any other SKU


def _latest(lines: pl.DataFrame, period: timedelta) -> pl.DataFrame:
    return lines.filter(pl.col("ordered_at") > pl.max("ordered_at") - period)


def _fee_rates(paid: pl.DataFrame) -> _Measured:
    # An order that hasn't settled yet may show no fees; a completed one with none really had none.
    settled = (pl.col("fees") > 0) | ((pl.col("fees") == 0) & (pl.col("status") == Status.COMPLETED.value))
    net = _REVENUE - pl.sum_horizontal("seller_voucher", "bundle_discount")
    rates = _latest(paid.filter(settled, net > 0), _CURRENT).select("sku", fee_rate=pl.col("fees") / net)
    shop = rates["fee_rate"].tail(_SHOP_LINES).to_frame().median().item()
    return rates.group_by("sku").agg(pl.col("fee_rate").tail(_LATEST_LINES).median()), {"fee_rate": shop}


def _voucher_rates(paid: pl.DataFrame) -> _Measured:
    """From the last days that hold enough lines, so a voucher that began or ended yesterday shows."""
    rate = (pl.sum("seller_voucher") / _REVENUE.sum()).fill_nan(0).alias("voucher_rate")
    since = pl.col("ordered_at").tail(_SHOP_LINES).min().dt.truncate("1d")
    recent = _latest(paid.filter(pl.col("ordered_at") >= since), _CURRENT)
    own = recent.group_by("sku").agg(rate, pl.len()).filter(pl.col("len") >= _LATEST_LINES).drop("len")
    return own, {"voucher_rate": recent.select(rate).item()}


def _return_rates(paid: pl.DataFrame) -> _Measured:
    stated = pl.col("returned_quantity").fill_null(0).clip(upper_bound=pl.col("quantity"))
    whole_line = (pl.col("status") == Status.RETURNED.value) & (stated == 0)
    returned = pl.when(whole_line).then("quantity").otherwise(stated).sum()
    history = _latest(paid, _RETURN_HISTORY)
    shop = history.select((returned / pl.sum("quantity")).fill_nan(0)).item()
    shrunk = (returned + shop * _PRIOR_UNITS) / (pl.sum("quantity") + _PRIOR_UNITS)
    return history.group_by("sku").agg(return_rate=shrunk), {"return_rate": shop}


def _gift_costs(paid: pl.DataFrame, gifts: pl.DataFrame, costs: pl.DataFrame) -> _Measured:
    """Each order's gifts are charged to its paid lines, by value."""
    per_order = (
        gifts.join(costs, on="sku", how="left")
        .group_by("order_id")
        .agg(
            gifts=(pl.col("unit_cost") * pl.col("quantity")).sum(),
            uncosted=pl.col("unit_cost").is_null().any(),
        )
    )
    recent = _latest(paid, _RECENT_GIFTS).join(per_order, on="order_id", how="left")
    recent = recent.with_columns(share=pl.col("gifts") * _REVENUE / _REVENUE.sum().over("order_id"))
    measured = recent.group_by("sku").agg(
        gift_cost=pl.sum("share") / pl.sum("quantity"), uncosted_gifts=pl.col("uncosted").any()
    )
    return measured, {"gift_cost": 0.0, "uncosted_gifts": False}
