"""What happens to a shop whatever it charges: wandering demand, ads, competitors and stock-outs."""

import numpy as np

from connectors.simulated.chance import Floats, Stream, draws
from connectors.simulated.seller import Calendar
from connectors.simulated.shoppers import Conditions

_WEEKDAY = np.array([1.0, 0.97, 0.96, 0.97, 1.0, 1.04, 1.06])
_PERSISTENCE = 0.99
_WANDER_SD = np.array([[0.3], [0.15], [0.06]])  # interest, intent to buy, the competitor's price
_SEASON_SD = 0.15
_AD_CARRY_OVER = (0.35, 0.3, 0.17, 0.1, 0.05, 0.03)


class World:
    def __init__(self, calendar: Calendar) -> None:
        self._calendar = calendar
        size = len(calendar.catalogue)
        self._wander = np.zeros((len(_WANDER_SD), size))
        self._season = np.zeros(len(calendar.catalogue.category))
        self._recent_ads = np.zeros((len(_AD_CARRY_OVER), size))
        self._sold_out = np.zeros(size, bool)

    @property
    def demand(self) -> Floats:
        """Each SKU's slow-moving log demand, which the seller senses and the panel never shows."""
        level: Floats = self._interest + self._wander[1]
        return level

    @property
    def ad_spend(self) -> Floats:
        spend: Floats = self._recent_ads[0]
        return spend

    @property
    def _interest(self) -> Floats:
        interest: Floats = self._wander[0] + self._season[self._calendar.catalogue.category.code]
        return interest

    def open(self, day: int) -> Conditions:
        """Call once for each day, in order."""
        calendar, shop = self._calendar, self._calendar.catalogue
        rng, size = draws(calendar.seed, Stream.WORLD, day), len(shop)
        kept = _PERSISTENCE if day else 0.0
        fresh = np.sqrt(1 - kept**2)
        self._wander = kept * self._wander + fresh * _WANDER_SD * rng.normal(size=self._wander.shape)
        self._season = kept * self._season + fresh * _SEASON_SD * rng.normal(size=len(self._season))
        self._sold_out = rng.random(size) < np.where(self._sold_out, 0.8, 0.005)

        campaign, listed = calendar.is_campaign(day), shop.listed(day)
        advertised = listed & (rng.random(size) < (0.5 if campaign else 0.15)) & calendar.scenario.ads
        spend = np.round(advertised * shop.ad_budget * rng.gamma(3, 1 / 3, size))
        self._recent_ads = np.vstack([spend, self._recent_ads[:-1]])
        ad_stock = np.dot(_AD_CARRY_OVER, self._recent_ads) / shop.ad_budget

        reach = np.exp(self._interest + rng.normal(0, 0.04) + 0.25 * calendar.hidden_push(day))
        reach *= _WEEKDAY[calendar.date(day).weekday()] * (1 + shop.ad_lift * ad_stock / (1 + ad_stock))
        intent = np.exp(self._wander[1])
        if campaign:
            reach *= shop.campaign_lift * np.exp(rng.normal(0, 0.1))
            intent *= 1.2
        return Conditions(reach, intent, self._wander[2], listed, listed & ~self._sold_out)
