"""The posterior that a fit returns and the store keeps."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from statistics import NormalDist
from typing import Self

import numpy as np
import polars as pl

from models import storage
from models.curves import Codes, DemandCurves, Floats
from models.panel import EPOCH, Grid, with_shop
from models.posterior.draws import draw_curves
from models.posterior.equation import Equation
from models.posterior.features import Context
from models.posterior.forecast import forecast_columns
from models.posterior.terms import SETTLED

FORMAT = 1
Z_90 = NormalDist().inv_cdf(0.95)
SOURCES = ("experiment_share", "history_share", "prior_share")
PRIOR_LED_SHARE = 0.85
EXPERIMENT_LED_SHARE = 0.2


@dataclass(frozen=True)
class FitReport:
    passes: int
    warm: bool
    rows: int


@dataclass(frozen=True)
class Posterior:
    shops: tuple[str, ...]  # of each series, as are skus and categories
    skus: tuple[str, ...]
    categories: tuple[str, ...]
    last_day: int
    period_days: int
    context: Context
    price_weights: Floats
    equations: dict[str, Equation]  # purchases, take_up, and exposure where traffic is known
    shares: Floats  # [series, source]
    surprise: Floats  # how far each series' own price response lies from its peers', in sds
    report: FitReport

    def to_bytes(self) -> bytes:
        return storage.to_bytes(self, FORMAT)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return storage.from_bytes(cls, data, FORMAT)

    @property
    def last_date(self) -> date:
        return EPOCH + timedelta(self.last_day)

    @cached_property
    def series(self) -> pl.DataFrame:
        return pl.DataFrame(
            {"shop": self.shops, "sku": self.skus}, schema={"shop": pl.String, "sku": pl.String}
        )

    def places(self, rows: pl.DataFrame) -> Codes:
        """Each row's series in this posterior, or -1."""
        keys = self._named(rows).select("shop", "sku")
        found = keys.join(self.series.with_row_index(), on=["shop", "sku"], how="left", maintain_order="left")
        return found["index"].cast(pl.Int64).fill_null(-1).to_numpy()

    def elasticities(self) -> pl.DataFrame:
        """The total own-price elasticity at each SKU's usual price, with its 90% interval."""
        purchases = self.equations["purchases"]
        mean, variance = purchases.mean(*SETTLED), purchases.variance(*SETTLED)
        parts = {}
        if "exposure" in self.equations:
            exposure, passed_on = self.equations["exposure"], purchases.mean("impressions")
            parts = {
                "conversion_elasticity": mean,
                "exposure_elasticity": passed_on * exposure.mean(*SETTLED),
            }
            mean = mean + parts["exposure_elasticity"]
            variance += passed_on**2 * exposure.variance(*SETTLED)
        sd = np.sqrt(variance)
        experiment, history, prior = self.shares.T
        unmoved = ~(self.context.highest_price > self.context.lowest_price)
        borrowed, tested = prior > PRIOR_LED_SHARE * (prior + history), experiment > EXPERIMENT_LED_SHARE
        cases = {
            "prior-led: its price never moved": unmoved,
            "similar SKUs, checked by experiments": borrowed & tested,
            "prior-led: too little evidence of its own": borrowed,
            "its own history, checked by experiments": tested,
        }
        evidence = np.select(list(cases.values()), list(cases), "its own history and similar SKUs")
        columns = {
            "elasticity": mean,
            "lower": mean - Z_90 * sd,
            "upper": mean + Z_90 * sd,
            **parts,
            "sd": sd,
            "category": pl.Series(self.categories, dtype=pl.String).replace("", None),
            "usual_price": pl.Series(self.context.usual_price, nan_to_null=True),
            "units_per_period": self.context.units_per_period,
            **dict(zip(SOURCES, np.abs(self.shares.T).round(2), strict=True)),
            "evidence": evidence,
        }
        return self.series.hstack(pl.DataFrame(columns))

    def curves(self, draws: int, seed: int = 0, shop: str | None = None) -> DemandCurves:
        """Joint draws for one shop, or one row at the posterior mean for `draws=0`."""
        if shop is None and self.shops[0] != self.shops[-1]:
            raise ValueError("This posterior covers several shops: name one.")
        series = np.flatnonzero(np.array(self.shops) == (self.shops[0] if shop is None else shop))
        skus = [self.skus[position] for position in series]
        return draw_curves(self.equations, self.context, series, skus, draws, seed)

    def forecast(self, rows: pl.DataFrame) -> pl.DataFrame:
        """`rows` with mean, dispersion, nudge_slope, take_up, median, lower and upper.

        These are null for a SKU that the fit never saw, and for a date that it already covers.
        """
        first = self.last_date + timedelta(self.period_days)
        numbered = self._named(rows).with_row_index("row")
        grid = Grid.over(numbered, self.series, first, max([first, *rows["date"].unique()]), self.period_days)
        columns = forecast_columns(grid, self.equations, self.context, self.price_weights)
        found = pl.DataFrame({"row": grid.rows["row"], **columns})
        aligned = numbered.select("row").join(found, on="row", how="left", maintain_order="left")
        return rows.with_columns(aligned.drop("row"))

    def _named(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Rows that name no shop belong to the only one."""
        return with_shop(rows if "shop" in rows.columns else rows.with_columns(shop=pl.lit(self.shops[0])))
