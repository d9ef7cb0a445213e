"""Bundles, vouchers, sales and what-if for a stored shop. They only advise: nothing here is written."""

from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal

import polars as pl
from sqlalchemy import Connection

from agent.context import Agent
from agent.services import history
from agent.services.estimates import as_input_error, outlook
from agent.shop import Shop
from connectors.panel.sales import sort_lines
from models.segments import fit_segments
from policies.limits import Item
from policies.promotions import bundles, sales, vouchers
from policies.promotions import what_if as scenarios
from policies.rules import RiskAverse


def what_if(agent: Agent, shop_id: str, prices: Mapping[str, Decimal]) -> scenarios.WhatIf:
    view = outlook(agent, shop_id)
    with as_input_error():
        return scenarios.what_if(
            view.curves, view.items, view.shop.limits, prices, view.posterior.period_days
        )


def plan_bundles(agent: Agent, shop_id: str, aversion: float = 0.5) -> list[bundles.BundleOffer]:
    view = outlook(agent, shop_id)
    items, period = [_without_bundles(item) for item in view.items], view.posterior.period_days
    with as_input_error():
        return bundles.plan_bundles(
            view.curves, items, view.shop.limits, RiskAverse(aversion), period_days=period
        )


def plan_sale(
    agent: Agent, shop_id: str, average_discount: float = 0.0, campaign: bool = True
) -> sales.SalePlan:
    view = outlook(agent, shop_id)
    limits, period = view.shop.limits, view.posterior.period_days
    with as_input_error():
        return sales.plan_sale(
            view.curves, view.items, limits, average_discount, campaign=campaign, period_days=period
        )


def plan_vouchers(agent: Agent, shop_id: str, aversion: float = 0.5) -> list[vouchers.VoucherOffer]:
    view = outlook(agent, shop_id)
    with agent.reading(shop_id) as (db, shop):
        segments, period = fit_segments(_orders_with_vouchers(db, shop)), view.posterior.period_days
    with as_input_error():
        policy = RiskAverse(aversion)
        return vouchers.plan_vouchers(
            view.curves, segments, view.items, shop.limits, policy, period_days=period
        )


def _orders_with_vouchers(db: Connection, shop: Shop) -> pl.DataFrame:
    """Each paid order's date and buyer, and the deepest voucher on offer to it."""
    since = history.window_start(db, shop)
    paid = sort_lines(history.order_lines(db, shop, since), history.load_aliases(db, shop)).paid
    panel = history.last_panel(db, shop)
    offered = panel.select(*history.KEY, voucher="voucher" if "voucher" in panel.columns else 0.0)
    return (
        paid.select("order_id", "sku", "buyer_key", date=pl.col("ordered_at").dt.date())
        .drop_nulls("buyer_key")
        .join(offered, on=history.KEY, how="left")
        .group_by("order_id")
        .agg(pl.first("date", "buyer_key"), pl.max("voucher"))
    )


def _without_bundles(item: Item) -> Item:
    """A planned bundle replaces the one on offer."""
    if item.costs is None or all(offer.min_quantity == 1 for offer in item.costs.discounts):
        return item
    singles = tuple(offer for offer in item.costs.discounts if offer.min_quantity == 1)
    return replace(item, costs=replace(item.costs, discounts=singles))
