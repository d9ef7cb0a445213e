"""The SKUs of a simulated shop and their fixed traits."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from connectors.simulated.chance import Flags, Floats, Ints, Stream, draws
from connectors.simulated.scenario import Scenario

FEE_RATE = 0.12
RETURN_RATE = 0.02
CANCEL_RATE = 0.06
NEVER = 10**9

_SKUS_PER_CATEGORY = 50
_DEPARTMENTS = ("Kitchen", "Beauty", "Snacks", "Stationery", "Pets", "Baby", "Gadgets", "Garden")


@dataclass(frozen=True)
class Groups:
    """Runs of adjacent SKUs."""

    code: Ints  # [sku]
    starts: Ints  # [group]

    @classmethod
    def starting_at(cls, is_first: Flags) -> "Groups":
        return cls(np.cumsum(is_first) - 1, np.flatnonzero(is_first))

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def position(self) -> Ints:
        return np.arange(len(self.code)) - self.starts[self.code]

    def total(self, values: Floats) -> Floats:
        """Each SKU's group total, along the last axis."""
        return np.add.reduceat(values, self.starts, axis=-1)[..., self.code]


@dataclass(frozen=True)
class Catalogue:
    """Arrays are [sku], in the order of `names`."""

    names: pl.DataFrame  # sku, product, category, product_name, variation_name
    category: Groups
    product: Groups
    launch_day: Ints
    retire_day: Ints
    usual_price: Floats
    unit_cost: Floats
    impressions: Floats  # on an ordinary day at the usual price
    visit_rate: Floats  # of impressions
    buy_rate: Floats  # of visits
    price_sensitivity: Floats  # inverse scale of shoppers' log willingness to pay
    rank_sensitivity: Floats
    bundle_taste: Floats
    bundle_sensitivity: Floats
    campaign_lift: Floats
    ad_lift: Floats  # at saturation
    ad_budget: Floats

    def __len__(self) -> int:
        return len(self.names)

    def listed(self, day: int) -> Flags:
        return (self.launch_day <= day) & (day < self.retire_day)


def draw_catalogue(scenario: Scenario, seed: int) -> Catalogue:
    rng = draws(seed, Stream.CATALOGUE)
    replaced = round(scenario.skus * scenario.turnover)
    size = scenario.skus + replaced
    categories = max(3, round(size / _SKUS_PER_CATEGORY))
    category = Groups.starting_at(np.diff(np.sort(rng.integers(categories, size=size)), prepend=-1) > 0)
    product = Groups.starting_at((category.position == 0) | (rng.random(size) >= scenario.variation_share))

    def nested(between: float, within: float) -> Floats:
        return rng.normal(0, between, len(category))[category.code] + rng.normal(0, within, size)

    price = np.round(np.exp(rng.normal(5.8, 0.58, len(product))[product.code] + rng.normal(0, 0.05, size)))
    units = scenario.volume * np.exp(rng.normal(0, 1.25, size))
    impressions = units * 90 * np.exp(rng.normal(0, 0.3, size))
    buy_rate = scenario.buy_rate * rng.uniform(0.5, 1.5, size)
    conversion = -scenario.elasticity * (1 - scenario.exposure_share) + scenario.spread * nested(0.6, 0.8)
    launch_day, retire_day = _lifetimes(rng, scenario, replaced)
    return Catalogue(
        names=_names(category, product),
        category=category,
        product=product,
        launch_day=launch_day,
        retire_day=retire_day,
        usual_price=price.astype(float),
        unit_cost=np.round(price * rng.uniform(0.36, 0.66, size), 2),
        impressions=impressions,
        visit_rate=units / impressions / buy_rate,
        buy_rate=buy_rate,
        price_sensitivity=np.maximum(conversion, 0.25) / (1 - buy_rate),
        rank_sensitivity=-scenario.elasticity * scenario.exposure_share * np.exp(nested(0.3, 0.33) - 0.1),
        bundle_taste=nested(0.25, 0.35) - 2.25,
        bundle_sensitivity=11 * np.exp(nested(0.15, 0.15)),
        campaign_lift=1.7 * np.exp(nested(0.08, 0.08)),
        ad_lift=0.5 * np.exp(nested(0.2, 0.2)),
        ad_budget=18 * units**0.45,
    )


def _lifetimes(rng: np.random.Generator, scenario: Scenario, replaced: int) -> tuple[Ints, Ints]:
    size, days = scenario.skus + replaced, scenario.days
    earliest = np.where(rng.random(size) < 1 / 3, max(days - 45, 0), 0)
    launch = np.where(rng.random(size) < scenario.late_share, rng.integers(earliest, days), 0)
    retire = np.full(size, NEVER)
    shuffled = rng.permutation(size)
    coming, going = shuffled[:replaced], shuffled[replaced : 2 * replaced]
    launch[coming] = days + rng.integers(365, size=len(coming))
    retire[going] = days + rng.integers(365, size=len(going))
    return launch, retire


def _names(category: Groups, product: Groups) -> pl.DataFrame:
    labels = []
    for code in range(len(category)):
        floor, department = divmod(code, len(_DEPARTMENTS))
        labels.append(_DEPARTMENTS[department] + (f" {floor + 1}" if floor else ""))
    codes = pl.DataFrame(
        {
            "category": pl.Series(labels).gather(category.code),
            "listing": product.code,
            "option": product.position,
        }
    )
    return codes.select(
        sku="S" + pl.int_range(pl.len()).cast(pl.String).str.zfill(5),
        product="P" + pl.col("listing").cast(pl.String).str.zfill(5),
        category="category",
        product_name=pl.format("{} item {}", "category", pl.col("listing") + 1),
        variation_name=pl.when(pl.len().over("listing") > 1).then(
            pl.format("Style {}", pl.col("option") + 1)
        ),
    )
