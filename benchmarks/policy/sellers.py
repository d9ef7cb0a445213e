"""Ways to price a simulated shop. Each gives today's base prices and nudges, in the market's SKU order."""

from dataclasses import replace
from typing import Protocol

import numpy as np
import polars as pl

from agent import Pricer
from connectors.simulated import Market, Offers
from connectors.simulated.catalogue import FEE_RATE
from connectors.simulated.seller import FLASH_DISCOUNT, VOUCHER_DAYS
from models.curves import Floats

DRIFT = 0.2
BLOCK_DAYS = 3


class Seller(Protocol):
    def prices(self, market: Market, day: int) -> tuple[Floats, Floats | float]: ...


def offers_at(market: Market, price: Floats, perturbation: Floats | float = 0.0) -> Offers:
    """The shop's planned promotions, around these prices."""
    plan = market.offers()
    price = np.where(plan.flash, np.round(price * (1 - FLASH_DISCOUNT)), price)
    return replace(plan, price=price, perturbation=np.where(plan.flash, 0.0, perturbation))


def starting_prices(market: Market) -> Floats:
    """Each SKU's latest price outside a campaign or flash sale, with its nudge removed."""
    ordinary = market.panel(-14).filter(campaign=0, flash=0)
    last = ordinary.group_by("sku").agg((pl.col("price") / pl.col("perturbation").exp()).round(6).last())
    return market.offers(last).price


class Steady:
    def __init__(self, market: Market) -> None:
        self.start = self.price = starting_prices(market)

    def prices(self, market: Market, day: int) -> tuple[Floats, Floats | float]:
        return self.price, 0.0


class Oracle(Steady):
    """Knows true demand and substitution, has no step limit, and reprices whenever vouchers change."""

    def prices(self, market: Market, day: int) -> tuple[Floats, Floats | float]:
        if day == 0 or len(market.days) % VOUCHER_DAYS == 0:
            ordinary = replace(market.offers(), price=self.price, flash=np.zeros(len(self.price), bool))
            self.price = market.best_prices(self.start * (1 - DRIFT), self.start * (1 + DRIFT), ordinary)
        return self.price, 0.0


class Ours:
    """Base prices move once a block, so it is shown sales once a block, which saves two fits in three."""

    def __init__(self, market: Market) -> None:
        self.pricer = Pricer(seed=market.seed, max_drift=DRIFT)
        self.seen = 0

    def observe(self, market: Market) -> None:
        if self.seen < len(market.days):
            self.pricer.observe(market.panel(self.seen))
            self.seen = len(market.days)

    def prices(self, market: Market, day: int) -> tuple[Floats, Floats | float]:
        if day % BLOCK_DAYS == 0:
            self.observe(market)
        offers = market.offers(self.pricer.decide(market.today, market.context().drop("price")))
        return offers.price, offers.perturbation


class ForestPlugIn(Steady):
    """The markup rule on a causal forest's elasticities, refitted every 45 days. It has no step limit."""

    def prices(self, market: Market, day: int) -> tuple[Floats, Floats | float]:
        from benchmarks.estimation.peers import causal_forest

        if day % 45 == 0:
            fitted = dict(causal_forest(market.panel()).select("sku", "elasticity").iter_rows())
            self.elasticity = np.array([fitted.get(sku, np.nan) for sku in market.skus])
        break_even = market.catalogue.unit_cost / (1 - FEE_RATE) / (1 - market.offers().voucher)
        slope = np.minimum(self.elasticity, -1.001)
        best = np.clip(break_even * slope / (1 + slope), self.start * (1 - DRIFT), self.start * (1 + DRIFT))
        return np.where(np.isnan(best), self.start, best), 0.0


class BanditPerSku(Steady):
    """Gaussian Thompson sampling over five prices for each SKU, with a new arm each block."""

    ARMS = 1 + DRIFT * np.linspace(-1, 1, 5)
    PRIOR_SD = 0.2  # of an arm's profit, relative to the SKU's recent mean

    def __init__(self, market: Market) -> None:
        super().__init__(market)
        self.rng = np.random.default_rng(market.seed)
        recent = np.array([self._profit(market, day) for day in range(-60, 0)])
        self.usual = np.maximum(recent.mean(0), 1e-6)
        self.noise = np.maximum(recent.var(0) / self.usual**2, 0.1)
        self.total, self.count = np.zeros((2, len(self.ARMS), len(self.start)))

    @staticmethod
    def _profit(market: Market, day: int) -> Floats:
        return market.days[day].columns["units"] * (
            market.days[day].offers.price * (1 - market.days[day].offers.voucher) * (1 - FEE_RATE)
            - market.catalogue.unit_cost
        )

    def prices(self, market: Market, day: int) -> tuple[Floats, Floats | float]:
        if day:
            yesterday = market.days[-1].columns
            fair = (yesterday["in_stock"] > 0) & (yesterday["campaign"] + yesterday["flash"] == 0)
            pulled = (np.arange(len(self.ARMS))[:, None] == self.arm) & fair
            self.total += pulled * (self._profit(market, -1) / self.usual - 1)
            self.count += pulled
        if day % BLOCK_DAYS == 0:
            precision = self.PRIOR_SD**-2 + self.count / self.noise
            self.arm = self.rng.normal(self.total / self.noise / precision, precision**-0.5).argmax(0)
        return self.start * self.ARMS[self.arm], 0.0
