"""The truth about a simulated shop, from its expected demand once rank and memory have settled."""

from dataclasses import replace

import numpy as np
import polars as pl

from connectors.simulated.chance import Flags, Floats
from connectors.simulated.shoppers import Conditions, Memory, Offers, Shoppers, units_by_kind

_STEP = 1e-4
_CANDIDATES = 21
_SWEEPS = 2


def elasticities(shoppers: Shoppers, listed: Flags, *, rank_follows: bool = True) -> Floats:
    """Own-price elasticities at the usual price on an ordinary day; 0 where not listed."""
    position = shoppers.catalogue.category.position
    return _slopes(shoppers, listed, rank_follows)[position, np.arange(len(position))]


def cross_elasticities(shoppers: Shoppers, listed: Flags) -> pl.DataFrame:
    """The slope of `sku`'s log units in `other`'s log price. Pairs in different categories have none."""
    shop = shoppers.catalogue
    members = shop.names.select("sku", "category").with_row_index("row")
    members = members.with_columns(position=shop.category.position).filter(listed)
    pairs = members.join(members, on="category", suffix="_other", maintain_order="left_right")
    pairs = pairs.filter(pl.col("sku") != pl.col("sku_other"))
    slopes = _slopes(shoppers, listed, True)[pairs["position_other"].to_numpy(), pairs["row"].to_numpy()]
    return pairs.select("sku", other="sku_other", cross_elasticity=slopes)


def shifted(shoppers: Shoppers, listed: Flags, amount: float) -> Shoppers:
    """The same shoppers with `amount` added to each total elasticity and sales at the usual price kept."""
    before = elasticities(shoppers, listed)

    def with_extra(sensitivity: Floats | float) -> Shoppers:
        shop = shoppers.catalogue
        changed = replace(shop, price_sensitivity=shop.price_sensitivity + sensitivity)
        return replace(shoppers, catalogue=changed)

    # At the usual price the elasticity is linear in the sensitivity.
    per_unit = elasticities(with_extra(1.0), listed) - before
    return with_extra(amount / np.where(listed, per_unit, shoppers.catalogue.buy_rate - 1))


def best_prices(
    shoppers: Shoppers, offers: Offers, conditions: Conditions, lower: Floats, upper: Floats
) -> Floats:
    """Prices that maximise the whole shop's settled profit, by coordinate ascent within each category."""
    category = shoppers.catalogue.category
    position, skus = category.position, np.arange(len(lower))
    price = np.clip(offers.price, lower, upper)
    grid = np.geomspace(lower, upper, _CANDIDATES)
    for _ in range(_SWEEPS):
        for turn in range(position.max() + 1):
            trial = replace(offers, price=np.where(position == turn, grid, price))
            purchases = shoppers.purchases(trial, conditions, shoppers.settled(trial.price))
            price = trial.price[category.total(shoppers.profit(trial, purchases)).argmax(0), skus]
    return price


def _slopes(shoppers: Shoppers, listed: Flags, rank_follows: bool) -> Floats:
    """[position, sku]. Categories are independent, so one SKU of each can move at the same time."""
    shop = shoppers.catalogue
    moved = shop.category.position == np.arange(shop.category.position.max() + 1)[:, None]

    def log_units(change: Floats) -> Floats:
        offers = Offers.plain(shop.usual_price * np.exp(change))
        memory = Memory(change * rank_follows, change)
        units = units_by_kind(offers, shoppers.purchases(offers, Conditions.ordinary(listed), memory))
        return np.log(np.where(listed, units.sum(-2), 1.0))

    return (log_units(_STEP * moved) - log_units(-_STEP * moved)) / (2 * _STEP)
