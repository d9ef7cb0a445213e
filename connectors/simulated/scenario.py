"""What kind of shop to simulate."""

from dataclasses import dataclass, replace
from datetime import date


@dataclass(frozen=True)
class Scenario:
    """The defaults give a hard, ordinary shop: confounded history, then five months of price nudges."""

    skus: int = 400
    days: int = 365  # of history
    start: date = date(2025, 1, 1)
    volume: float = 0.72  # the median SKU's units on an ordinary day
    late_share: float = 0.3  # SKUs launched during the history, a third of them in its last 45 days
    turnover: float = 0.0  # share of SKUs replaced in the year after the history
    variation_share: float = 0.08  # SKUs that join the previous SKU's listing

    elasticity: float = -2.3  # the shop's mean, total
    spread: float = 0.6  # of conversion elasticities, between and within categories together
    exposure_share: float = 0.26  # the part of the elasticity that works through search rank
    buy_rate: float = 0.18  # visitors who buy at the usual price; curves bend more as it rises
    switching: float = 0.2  # buyers who will take a neighbour instead
    reference: float = 0.1  # extra weight on the gap to the price that shoppers remember
    competition: float = 0.25  # weight of the competitor's price against the shop's own
    reseller_share: float = 0.0  # visitors who buy by the case and ignore offers

    chasing: float = 0.075  # log price that the seller adds per unit of log demand
    hidden_promotions: float = 0.0  # share of weeks with a price cut and a push that nobody records
    experiment_days: int = 150  # at the end of the history
    campaigns: bool = True
    ads: bool = True
    vouchers: bool = True
    bundles: bool = True
    flash_sales: bool = True

    unrecorded: tuple[str, ...] = ()  # panel columns that this shop lacks


_DEFAULT = Scenario()
_NO_MECHANISMS = replace(_DEFAULT, vouchers=False, bundles=False, flash_sales=False)

SCENARIOS = {
    "confounded": _DEFAULT,
    "orders-only": replace(_DEFAULT, unrecorded=("impressions", "rank")),
    "no-experiment": replace(_DEFAULT, experiment_days=0),
    "clean": replace(
        _NO_MECHANISMS, elasticity=-2.0, chasing=0.0, exposure_share=0.0, buy_rate=0.02, reference=0.0
    ),
    "hidden-promotions": replace(_DEFAULT, chasing=0.0, hidden_promotions=0.1),
    "small": replace(_DEFAULT, skus=60),
    "inelastic": replace(_DEFAULT, elasticity=-1.0, spread=0.2),
    "elastic": replace(_DEFAULT, elasticity=-4.0, spread=0.3, exposure_share=0.15),
    "unmarked-campaigns": replace(_DEFAULT, unrecorded=("campaign",)),
    "bundle-totals": replace(_DEFAULT, unrecorded=("bundle_units",)),
    "no-confounding": replace(_DEFAULT, chasing=0.0),
    "no-mechanisms": _NO_MECHANISMS,
    "thick": replace(_DEFAULT, volume=40.0, late_share=0.0),
    "wrong-mixture": replace(_DEFAULT, reseller_share=0.05, unrecorded=("bundle_units",)),
}
