"""The human seller: a calendar of promotions, and prices that follow demand."""

from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np

from connectors.simulated.catalogue import Catalogue
from connectors.simulated.chance import Flags, Floats, Ints, Stream, draws
from connectors.simulated.scenario import Scenario
from connectors.simulated.shoppers import Offers

VOUCHER_DAYS = 7
BUNDLE_DAYS = 14
FLASH_DISCOUNT = 0.2
_BLOCK_DAYS = 3
_DAYS_BETWEEN_REPRICING = 21


@dataclass(frozen=True)
class Calendar:
    """Promotions of any day, past or scheduled."""

    scenario: Scenario
    catalogue: Catalogue
    seed: int

    def date(self, day: int) -> date:
        return self.scenario.start + timedelta(day)

    def is_campaign(self, day: int) -> bool:
        """Double days such as 9.9, mid-month and payday."""
        today = self.date(day)
        return self.scenario.campaigns and today.day in (today.month, 15, 25)

    def vouchers(self, day: int) -> Floats:
        category = self.catalogue.category
        rng = draws(self.seed, Stream.VOUCHERS, day // VOUCHER_DAYS)
        depth = np.array([0, 0, 0, 0.05, 0.1])[rng.integers(5, size=len(category))]
        return np.where(self.scenario.vouchers, depth[category.code], 0.0)

    def bundles(self, day: int) -> tuple[Ints, Floats]:
        rng, size = draws(self.seed, Stream.BUNDLES, day // BUNDLE_DAYS), len(self.catalogue)
        on = (rng.random(size) < 0.14) & self.scenario.bundles
        return on * rng.integers(2, 4, size), on * rng.integers(1, 4, size) / 20

    def flash(self, day: int) -> Flags:
        chosen = draws(self.seed, Stream.FLASH, day).random(len(self.catalogue)) < 0.008
        return chosen & self.scenario.flash_sales

    def hidden_push(self, day: int) -> Floats:
        """Strength, from 0 to 1.5, of a week's promotion off the marketplace."""
        rng, size = draws(self.seed, Stream.HIDDEN, day // 7), len(self.catalogue)
        return (rng.random(size) < self.scenario.hidden_promotions) * rng.uniform(0.5, 1.5, size)

    def nudges(self, day: int) -> Floats:
        """Randomised log price, shared by a listing's variations for a block of days."""
        scenario, product = self.scenario, self.catalogue.product
        running = scenario.experiment_days > 0 and day >= scenario.days - scenario.experiment_days
        if not running or self.is_campaign(day):
            return np.zeros(len(self.catalogue))
        arm = draws(self.seed, Stream.NUDGES, day // _BLOCK_DAYS).integers(4, size=len(product))
        return np.array([-0.05, -0.03, 0.03, 0.05])[arm][product.code]

    def offers(self, day: int, price: Floats) -> Offers:
        """The day's promotions around `price`, which only a flash sale lowers."""
        flash = self.flash(day)
        sale_price = np.where(flash, np.round(price * (1 - FLASH_DISCOUNT)), price)
        return Offers(sale_price, np.zeros(len(price)), self.vouchers(day), *self.bundles(day), flash)


class Seller:
    """Reprices each SKU every three weeks or so, upwards when it is in demand."""

    def __init__(self, calendar: Calendar) -> None:
        self._calendar = calendar
        self.regular_price = calendar.catalogue.usual_price

    def plan(self, day: int, demand: Floats) -> Offers:
        """Call once for each day, in order. `demand` is each SKU's log demand against its usual level."""
        calendar, shop = self._calendar, self._calendar.catalogue
        rng, size = draws(calendar.seed, Stream.SELLER, day), len(shop)
        reprices = (rng.random(size) < 1 / _DAYS_BETWEEN_REPRICING) | (day == shop.launch_day)
        wish = shop.usual_price * np.exp(calendar.scenario.chasing * demand + rng.normal(0, 0.06, size))
        self.regular_price = np.where(reprices, np.round(wish), self.regular_price)

        joins_campaign = calendar.is_campaign(day) & (rng.random(size) < 0.6)
        cut = joins_campaign * rng.uniform(0.05, 0.15, size) + 0.1 * calendar.hidden_push(day)
        offers = calendar.offers(day, np.round(self.regular_price * np.exp(-cut)))
        price = np.round(offers.price * np.exp(calendar.nudges(day) * ~offers.flash))
        return replace(offers, price=price, perturbation=np.log(price / offers.price))
