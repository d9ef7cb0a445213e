"""What an ICDN fit leaves behind: tables, what-if and storage, all without JAX."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from models import storage
from models.curves import Codes, Floats, Neighbours
from models.icdn.surface import Prices, Surface, basis
from models.posterior.result import PRIOR_LED_SHARE, Z_90

_FORMAT = 1


@dataclass(frozen=True)
class Memory:
    """What a warm start needs."""

    features: tuple[str, ...]
    vocabulary: tuple[str, ...]
    weights: dict[str, Floats]


@dataclass(frozen=True)
class DemandMap:
    """Every SKU's lasting demand in an ordinary period, as a function of its own and its rivals' prices."""

    columns: dict[str, NDArray[Any]]  # of `series`
    coefficients: dict[str, Floats]  # of `surface`
    knots: Floats  # [series, 2]
    rival: Codes  # [series, slot]; an empty slot points at the series itself
    cross_sd: Floats  # [series, slot]
    last_day: int  # ordinal
    period_days: int
    warm: bool
    coverage: float  # share of held-out sales inside their 90% range
    memory: Memory

    @cached_property
    def series(self) -> pl.DataFrame:
        """A row for each shop and SKU. Arrays follow its order."""
        return pl.DataFrame(self.columns, nan_to_null=True)

    @property
    def surface(self) -> Surface:
        return Surface(**self.coefficients)

    @property
    def last_date(self) -> date:
        return date.fromordinal(self.last_day)

    def elasticities(self) -> pl.DataFrame:
        """`category_elasticity` is the response to all the other prices in the category moving together."""
        rest = self._category().shift(np.ones(len(self.series)))
        return self.series.select(
            *("shop", "sku", "elasticity", "lower", "upper", "sd"),
            category=pl.col("category").replace("", None),
            usual_price="usual_price",
            units_per_period=np.exp(self.surface.level),
            category_elasticity=self.surface.category * rest + self.surface.cross[..., 1].sum(1),
            prior_share="prior_share",
            evidence=pl.when(pl.col("prior_share") > PRIOR_LED_SHARE)
            .then(pl.lit("prior-led: too little evidence of its own"))
            .otherwise(pl.lit("its own history and similar SKUs")),
        )

    def cross_elasticities(self) -> pl.DataFrame:
        """How the units of `sku` follow the price of `other_sku`, for each SKU's closest rivals."""
        own, slot = np.nonzero(self.rival != np.arange(len(self.series))[:, None])
        other = self.rival[own, slot]
        share = self.columns["share"][other]
        effect = self.surface.cross[own, slot, 1] + self.surface.category[own] * share
        margin = Z_90 * np.hypot(self.cross_sd[own, slot], self.columns["category_sd"][own] * share)
        return (
            self.series[own]
            .select("shop", "sku", other_sku=self.series["sku"].gather(other))
            .with_columns(elasticity=effect, lower=effect - margin, upper=effect + margin)
            .sort("shop", "sku", "elasticity", descending=[False, False, True])
        )

    def what_if(self, prices: Mapping[str, float | Decimal], shop: str | None = None) -> pl.DataFrame:
        """Units of the shop's SKUs when these take the given prices and the rest keep their usual ones.

        `lower` and `upper` bound `change`, in units per period, at 90%. `untried` marks a price outside
        those that the SKU has had.
        """
        usual, move = self.columns["usual_price"], np.zeros(len(self.series))
        places = self.places(shop)
        for sku, price in prices.items():
            place = self._place(sku, places)
            if not 0 < float(price) < np.inf:
                raise ValueError(f"The price of {sku} must be above zero, not {price}.")
            move[place] = np.log(float(price) / usual[place])
        index = self._category().shift(move)
        moved = Prices(basis(move, self.knots), basis(move[self.rival], self.knots[self.rival]), index)
        log_units, before = self.surface.log_demand(moved), np.exp(self.surface.level)
        margin = Z_90 * np.sqrt(
            (self.columns["sd"] * move) ** 2
            + (self.columns["category_sd"] * index) ** 2
            + ((self.cross_sd * move[self.rival]) ** 2).sum(1)
        )
        price_now = pl.col("usual_price") * np.exp(move)
        table = self.series.select(
            *("shop", "sku", "usual_price"),
            price=price_now,
            usual_units=before,
            units=np.exp(log_units),
            change=np.exp(log_units) - before,
            lower=np.exp(log_units - margin) - before,
            upper=np.exp(log_units + margin) - before,
            untried=~price_now.is_between(pl.col("lowest_seen") * 0.999, pl.col("highest_seen") * 1.001),
        )
        shown = self.columns["on_sale"] | (move != 0)
        return table[[place for place in places.values() if shown[place]]]

    def curve(self, sku: str, prices: Floats, shop: str | None = None) -> Floats:
        """The SKU's units at each of `prices` while the others keep theirs, as [lower, middle, upper]."""
        place = self._place(sku, self.places(shop))
        move = np.log(prices / self.columns["usual_price"][place])
        rivals = basis(np.zeros(self.rival.shape[1]), self.knots[self.rival[place]])
        surface = Surface(*(part[place, None] for part in self.surface))
        log_units = surface.log_demand(Prices(basis(move, self.knots[place]), rivals, 0.0))
        sd = np.hypot(self.columns["level_sd"][place], self.columns["sd"][place] * move)
        return np.asarray(np.exp(log_units + np.outer([-Z_90, 0, Z_90], sd)))

    def takes_sales_from(self, sku: str, shop: str | None = None, cut: float = 0.1) -> pl.DataFrame:
        """The SKUs that lose sales when `sku` is `cut` cheaper, worst hit first.

        Losses are in units per period; `share_of_gain` is the part of the SKU's extra sales that each pays.
        """
        usual = self.columns["usual_price"][self._place(sku, self.places(shop))]
        return (
            self.what_if({sku: usual * (1 - cut)}, shop)
            .select(
                "sku",
                units_lost=-pl.col("change"),
                lower=-pl.col("upper"),
                upper=-pl.col("lower"),
                share_of_gain=-pl.col("change") / pl.col("change").filter(pl.col("sku") == sku).first(),
            )
            .filter(pl.col("units_lost") > 0)
            .sort("units_lost", descending=True)
        )

    def places(self, shop: str | None = None) -> dict[str, int]:
        """The row of each SKU in `shop`, which may be left out where there is only one."""
        shops = self.series["shop"].unique()
        if (shop is None and len(shops) > 1) or (shop is not None and shop not in shops):
            raise ValueError(f"Name one of these shops: {', '.join(shops.sort())}.")
        rows = self.series.with_row_index().filter(pl.col("shop") == (shops[0] if shop is None else shop))
        return dict(rows.select("sku", "index").iter_rows())

    def _place(self, sku: str, places: dict[str, int]) -> int:
        if sku not in places or self.series["usual_price"][places[sku]] is None:
            raise ValueError(f"No price of {sku} was in the history that this model learned from.")
        return places[sku]

    def _category(self) -> Neighbours:
        return Neighbours(self.columns["group"], self.columns["share"], np.ones(1))

    def to_bytes(self) -> bytes:
        return storage.to_bytes(self, _FORMAT)

    @classmethod
    def from_bytes(cls, data: bytes) -> "DemandMap":
        """Raises ValueError where `data` is damaged."""
        return storage.from_bytes(cls, data, _FORMAT)
