"""How shoppers find a listing and what they do there. All truth derives from `purchases`.

A visitor buys when the price they perceive is below their willingness to pay, which is log-logistic.
Some have come for the listing or the category rather than one SKU, and take whichever appeals most.
"""

from dataclasses import dataclass

import numpy as np

from connectors.simulated.catalogue import FEE_RATE, RETURN_RATE, Catalogue, Groups
from connectors.simulated.chance import Flags, Floats, Ints
from connectors.simulated.scenario import Scenario

SEGMENTS = ("new", "returning", "lapsed", "reseller")
SINGLE, MULTIPLE, BUNDLE = range(3)  # kinds of purchase

# Columns of [segment, 1].
_CONSUMER_SHARE = np.array([[0.6], [0.28], [0.12], [0.0]])
_IS_RESELLER = np.array([[0.0], [0.0], [0.0], [1.0]])
_PRICE_WEIGHT = np.array([[1.0], [1.0], [1.0], [1.6]])
_VOUCHER_WEIGHT = np.array([[0.7], [0.25], [1.2], [0.0]])  # a voucher against the same cut in price
_MULTIPLE_QUANTITY = np.array([[2], [2], [2], [6]])
_MULTIPLE_SHARE = 0.05

_RANK_DAYS = 7
_MEMORY_DAYS = 30
_BUNDLE_DRAW = 0.3  # how much of a bundle's appeal wins new buyers rather than larger baskets
_BUNDLE_BULK = 0.67  # reluctance for each unit beyond two
_FLASH_LIFT = 2.5


@dataclass(frozen=True)
class Offers:
    """What the seller puts before shoppers on one day. Arrays are [sku], or [..., sku] for what-ifs."""

    price: Floats
    perturbation: Floats
    voucher: Floats
    bundle_min_qty: Ints
    bundle_discount: Floats
    flash: Flags

    @classmethod
    def plain(cls, price: Floats) -> "Offers":
        none = np.zeros(price.shape[-1])
        return cls(price, none, none, none.astype(np.int64), none, none.astype(bool))


@dataclass(frozen=True)
class Conditions:
    """Everything about one day that price does not move. Arrays are [sku]."""

    reach: Floats  # multiplies impressions
    intent: Floats  # multiplies visits per impression
    competitor: Floats  # log price, against its usual one
    listed: Flags
    in_stock: Flags

    @classmethod
    def ordinary(cls, listed: Flags) -> "Conditions":
        ones = np.ones(len(listed))
        return cls(ones, ones, np.zeros(len(listed)), listed, listed)


@dataclass(frozen=True)
class Memory:
    """Smoothed log prices, against the usual price: as search ranks them and as shoppers recall them."""

    ranked: Floats
    recalled: Floats

    def after(self, change: Floats) -> "Memory":
        return Memory(
            self.ranked + (change - self.ranked) / _RANK_DAYS,
            self.recalled + (change - self.recalled) / _MEMORY_DAYS,
        )


@dataclass(frozen=True)
class Shoppers:
    scenario: Scenario
    catalogue: Catalogue

    def log_change(self, price: Floats) -> Floats:
        return np.log(price / self.catalogue.usual_price)

    def settled(self, price: Floats) -> Memory:
        change = self.log_change(price)
        return Memory(change, change)

    def exposure(self, memory: Memory) -> Floats:
        """Search shows a cheap listing at most twice as often as usual."""
        return 2 * _sigmoid(-2 * self.catalogue.rank_sensitivity * memory.ranked)

    def impressions(self, offers: Offers, conditions: Conditions, memory: Memory) -> Floats:
        return self._audience(offers, conditions) * self.exposure(memory)

    def purchases(self, offers: Offers, conditions: Conditions, memory: Memory) -> Floats:
        """Expected purchases that are not cancelled, [..., kind, segment, sku]."""
        shop, scenario = self.catalogue, self.scenario
        share = _CONSUMER_SHARE * (1 - scenario.reseller_share) + _IS_RESELLER * scenario.reseller_share
        visits = self._audience(offers, conditions) * shop.visit_rate * conditions.intent

        change = self.log_change(offers.price)
        perceived = change + scenario.reference * (change - memory.recalled)
        perceived = perceived - scenario.competition * conditions.competitor
        felt = _PRICE_WEIGHT * _by_segment(perceived) + _VOUCHER_WEIGHT * _by_segment(
            np.log1p(-offers.voucher)
        )
        bundle_odds = (1 - _IS_RESELLER) * _by_segment(self._bundle_odds(offers))
        surplus = np.log(shop.buy_rate / (1 - shop.buy_rate)) - shop.price_sensitivity * felt
        willing = _sigmoid(surplus + _BUNDLE_DRAW * np.log1p(bundle_odds))
        buyers = share * willing * _by_segment(visits * self.exposure(memory) * conditions.in_stock)

        won, usual = buyers.sum(-2), visits * shop.buy_rate
        has_siblings = shop.product.total(conditions.listed.astype(float)) > 1
        gain = _switching(shop.product, won, usual, np.where(has_siblings, scenario.switching, 0.0))
        gain = gain * _switching(shop.category, won * gain, usual, scenario.switching)
        buyers = buyers * _by_segment(gain)

        # While a bundle is on, consumers who want several take it.
        take_up = bundle_odds / (1 + bundle_odds)
        multiple = np.maximum(_IS_RESELLER, _MULTIPLE_SHARE * (bundle_odds == 0))
        return np.stack([buyers * (1 - take_up - multiple), buyers * multiple, buyers * take_up], axis=-3)

    def profit(self, offers: Offers, purchases: Floats) -> Floats:
        """By SKU, after vouchers, bundle discounts, fees and returns, which are refunded and restocked."""
        sold = units_by_kind(offers, purchases)
        units = sold.sum(-2)
        paid_for = units - sold[..., BUNDLE, :] * offers.bundle_discount
        revenue = paid_for * offers.price * (1 - offers.voucher) * (1 - FEE_RATE)
        profit: Floats = (revenue - units * self.catalogue.unit_cost) * (1 - RETURN_RATE)
        return profit

    def _audience(self, offers: Offers, conditions: Conditions) -> Floats:
        featured = np.where(offers.flash, _FLASH_LIFT, 1.0)
        return self.catalogue.impressions * conditions.reach * conditions.listed * featured

    def _bundle_odds(self, offers: Offers) -> Floats:
        saving = -self.catalogue.bundle_sensitivity * np.log1p(-offers.bundle_discount)
        appeal = self.catalogue.bundle_taste + saving - _BUNDLE_BULK * (offers.bundle_min_qty - 2)
        return np.where(offers.bundle_min_qty >= 2, np.exp(appeal), 0.0)


def basket_sizes(offers: Offers) -> Ints:
    """Units in one purchase, [..., kind, segment, sku]."""
    sizes = np.broadcast_arrays(np.int64(1), _MULTIPLE_QUANTITY, offers.bundle_min_qty[..., None, :])
    return np.stack(sizes, axis=-3)


def units_by_kind(offers: Offers, purchases: Floats | Ints) -> Floats:
    """[..., kind, sku]"""
    units: Floats = (purchases * basket_sizes(offers)).sum(-2, dtype=float)
    return units


def _switching(groups: Groups, won: Floats, usual: Floats, committed: Floats | float) -> Floats:
    """The factor on each SKU's buyers when a share of its group's usual buyers will buy there regardless."""
    on_offer = groups.total(won)
    return 1 - committed + committed * groups.total(usual) / np.where(on_offer > 0, on_offer, 1.0)


def _by_segment(values: Floats) -> Floats:
    return values[..., None, :]


def _sigmoid(logit: Floats) -> Floats:
    chance: Floats = (1 + np.tanh(logit / 2)) / 2
    return chance
