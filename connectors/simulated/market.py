"""A simulated shop, one day at a time."""

from dataclasses import dataclass, fields, replace
from datetime import date
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from connectors.simulated import oracle
from connectors.simulated.catalogue import FEE_RATE, draw_catalogue
from connectors.simulated.chance import Flags, Floats, Ints, Stream, draws, unit_mean_noise
from connectors.simulated.scenario import Scenario
from connectors.simulated.seller import Calendar, Seller
from connectors.simulated.shoppers import BUNDLE, Conditions, Offers, Shoppers, units_by_kind
from connectors.simulated.world import World

_DAILY_REACH_SD = 0.19
_DAILY_INTENT_SD = 0.2
_USUAL_RANK = 40

Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Day:
    """A day that is over."""

    offers: Offers
    listed: Flags
    purchases: Ints  # [kind, segment, sku]
    columns: Columns  # of the panel, each [sku]


class Market:
    """Two markets with one scenario and seed meet the same demand shocks, whatever prices they set.

    Arrays in and out are [sku], in the order of `skus`, which includes SKUs not listed today.

    >>> market = simulate(Scenario(skus=20, days=30, late_share=0), seed=1)
    >>> market.panel().height, market.today
    (600, datetime.date(2025, 1, 31))
    >>> market.step(market.offers(pl.DataFrame({"sku": ["S00003"], "price": [99.0]})))
    >>> market.panel(first_day=-1)["price"][3]
    99.0
    """

    def __init__(self, scenario: Scenario, seed: int) -> None:
        self.scenario, self.seed = scenario, seed
        self.catalogue = draw_catalogue(scenario, seed)
        self.calendar = Calendar(scenario, self.catalogue, seed)
        self.days: list[Day] = []
        self._shoppers = Shoppers(scenario, self.catalogue)
        self._world, self._seller = World(self.calendar), Seller(self.calendar)
        self._memory = self._shoppers.settled(self.catalogue.usual_price)
        self._open()

    @property
    def skus(self) -> list[str]:
        return self.catalogue.names["sku"].to_list()

    @property
    def today(self) -> date:
        """The day that `step` will play."""
        return self.calendar.date(len(self.days))

    @property
    def regular_price(self) -> Floats:
        """The seller's own price today, before any promotion or nudge."""
        return self._seller.regular_price

    def offers(self, changes: pl.DataFrame | None = None) -> Offers:
        """The seller's plan for today, overridden by a frame of `sku` and any fields of `Offers`."""
        if changes is None:
            return self._plan
        if "price" in changes.columns and "perturbation" not in changes.columns:
            changes = changes.with_columns(perturbation=0.0)
        rows = changes["sku"].replace_strict(self.skus, range(len(self.catalogue))).to_numpy()
        changed = {}
        for name in {field.name for field in fields(Offers)} & set(changes.columns):
            planned, given = getattr(self._plan, name), changes[name].cast(pl.Float64).to_numpy()
            changed[name] = planned.copy()
            changed[name][rows] = np.where(np.isnan(given), planned[rows], given)
        return replace(self._plan, **changed)

    def context(self) -> pl.DataFrame:
        """Today's panel rows as planned, without sales or traffic."""
        return self._frame([self._planned_columns(self._plan)], [self.conditions.listed], len(self.days))

    def step(self, offers: Offers | None = None) -> None:
        """Play today, by default as the seller planned it."""
        offers = offers or self._plan
        self._memory = self._memory.after(self._shoppers.log_change(offers.price))
        rng, size = draws(self.seed, Stream.SALES, len(self.days)), len(self.catalogue)
        reach, intent = (unit_mean_noise(rng, sd, size) for sd in (_DAILY_REACH_SD, _DAILY_INTENT_SD))
        expected = self._shoppers.impressions(offers, self.conditions, self._memory)
        impressions = rng.poisson(expected * reach)
        turnout = intent * impressions / np.where(self.conditions.listed, expected, 1.0)
        purchases = rng.poisson(turnout * self._shoppers.purchases(offers, self.conditions, self._memory))
        units = units_by_kind(offers, purchases).astype(np.int64)
        outcome = {
            "units": units.sum(0),
            "bundle_units": units[BUNDLE].copy(),
            "impressions": impressions,
            "rank": np.ceil(_USUAL_RANK / (self._shoppers.exposure(self._memory) * reach)),
        }
        self.days.append(
            Day(offers, self.conditions.listed, purchases, self._planned_columns(offers) | outcome)
        )
        self._open()

    def panel(self, first_day: int = 0) -> pl.DataFrame:
        """Rows of the days played, from `first_day`, which counts from the end if negative."""
        days = self.days[first_day:]
        first = len(self.days) - len(days)
        return self._frame([day.columns for day in days], [day.listed for day in days], first)

    def truth(self) -> pl.DataFrame:
        """Elasticities at the usual price, for the SKUs listed on the last day played."""
        shop, listed = self.catalogue, self._last_listed
        total = oracle.elasticities(self._shoppers, listed)
        conversion = oracle.elasticities(self._shoppers, listed, rank_follows=False)
        table = shop.names.select(
            "sku",
            "category",
            elasticity=total,
            conversion_elasticity=conversion,
            exposure_elasticity=total - conversion,
            usual_price=shop.usual_price,
            days_listed=len(self.days) - shop.launch_day,
        )
        return table.filter(listed)

    def cross_truth(self) -> pl.DataFrame:
        return oracle.cross_elasticities(self._shoppers, self._last_listed)

    def shift_elasticities(self, amount: float) -> None:
        """From today, add `amount` to every elasticity; negative makes shoppers more sensitive."""
        self._shoppers = oracle.shifted(self._shoppers, self._last_listed, amount)

    def expected_units(self, offers: Offers, *, settled: bool = False) -> Floats:
        """Today's, by SKU. `settled` is as if these prices had stood for months."""
        units: Floats = units_by_kind(offers, self.expected_purchases(offers, settled=settled)).sum(-2)
        return units

    def expected_profit(self, offers: Offers, *, settled: bool = False) -> Floats:
        return self._shoppers.profit(offers, self.expected_purchases(offers, settled=settled))

    def expected_purchases(self, offers: Offers, *, settled: bool = False) -> Floats:
        """[..., kind, segment, sku]"""
        moved = self._memory.after(self._shoppers.log_change(offers.price))
        memory = self._shoppers.settled(offers.price) if settled else moved
        return self._shoppers.purchases(offers, self.conditions, memory)

    def best_prices(self, lower: Floats, upper: Floats, offers: Offers | None = None) -> Floats:
        """An oracle's prices within bounds, under `offers` or with no promotion, with everything in stock."""
        conditions = replace(self.conditions, in_stock=self.conditions.listed)
        offers = offers or Offers.plain(self.regular_price)
        return oracle.best_prices(self._shoppers, offers, conditions, lower, upper)

    @property
    def _last_listed(self) -> Flags:
        return self.catalogue.listed(max(len(self.days) - 1, 0))

    def _open(self) -> None:
        self.conditions: Conditions = self._world.open(len(self.days))
        self._plan = self._seller.plan(len(self.days), self._world.demand)

    def _planned_columns(self, offers: Offers) -> Columns:
        return vars(offers) | {
            "flash": offers.flash.astype(np.int8),
            "in_stock": self.conditions.in_stock.astype(np.int8),
            "campaign": np.full(len(self.catalogue), self.calendar.is_campaign(len(self.days)), np.int8),
            "ad_spend": self._world.ad_spend.copy(),
            "competitor_price": np.round(self.catalogue.usual_price * np.exp(self.conditions.competitor)),
        }

    def _frame(self, days: list[Columns], listed: list[Flags], first_day: int) -> pl.DataFrame:
        shown = np.stack(listed)
        day, row = np.nonzero(shown)
        names = [name for name in days[0] if name not in self.scenario.unrecorded]
        return self.catalogue.names[row].select(
            pl.Series("date", np.datetime64(self.calendar.date(first_day)) + day),
            "sku",
            "product",
            "category",
            *(pl.Series(name, np.stack([columns[name] for columns in days])[shown]) for name in names),
            unit_cost=self.catalogue.unit_cost[row],
            fee_rate=pl.lit(FEE_RATE),
        )


def simulate(scenario: Scenario, seed: int) -> Market:
    """A market at the end of its history, with the seller in charge throughout."""
    market = Market(scenario, seed)
    for _ in range(scenario.days):
        market.step()
    return market
