"""Either model's fit, in the one form that the report draws from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from models.curves import Floats
from models.icdn.result import DemandMap
from models.mahcem.checks import Check, run_checks
from models.posterior import Posterior

_DRAWS = 200
_FAIR_COVERAGE = 0.85


@dataclass(frozen=True)
class MahcemFindings:
    fit: Posterior
    model = "MA-HCEM"

    @cached_property
    def elasticities(self) -> pl.DataFrame:
        return self.fit.elasticities()

    def curves(self, shop: str, prices: dict[str, Floats]) -> dict[str, Floats]:
        """For each SKU, [lower, middle, upper] units at each of its prices."""
        curves = self.fit.curves(_DRAWS, shop=shop)
        grid = np.tile(curves.usual_price, (len(next(iter(prices.values()))), 1))
        places = [curves.skus.index(sku) for sku in prices]
        grid[:, places] = np.column_stack(list(prices.values()))
        units = np.stack([curves.own_units(price)[:, places] for price in grid], axis=-1)
        return dict(zip(prices, np.quantile(units, [0.05, 0.5, 0.95], axis=0).swapaxes(0, 1), strict=True))

    def checks(self, panel: pl.DataFrame) -> list[Check]:
        return run_checks(panel, self.fit)

    def rivals(self, shop: str, sku: str) -> list[str]:
        return []  # it pools substitution by category, and names no single rival


@dataclass(frozen=True)
class IcdnFindings:
    fit: DemandMap
    model = "ICDN, the neural demand surface"

    @cached_property
    def elasticities(self) -> pl.DataFrame:
        return self.fit.elasticities()

    def curves(self, shop: str, prices: dict[str, Floats]) -> dict[str, Floats]:
        return {sku: self.fit.curve(sku, tried, shop) for sku, tried in prices.items()}

    def checks(self, panel: pl.DataFrame) -> list[Check]:
        nudged = (panel["perturbation"] != 0).sum() if "perturbation" in panel.columns else 0
        return [
            Check(
                "Forecasts of weeks it had not seen",
                "pass" if self.fit.coverage >= _FAIR_COVERAGE else "review",
                f"Sales fell inside the forecast's 90% range {self.fit.coverage:.0%} of the time. "
                "For slow sellers it should be somewhat more than 90%.",
            ),
            Check(
                "Cause, not coincidence",
                "review" if nudged else "no evidence",
                f"{nudged:,} randomly nudged prices set the shop's overall sensitivity. Differences between "
                "SKUs, and their effects on each other, still come from history alone."
                if nudged
                else "No price here was set at random, so anything that moved with your prices can pass for "
                "their effect. The ranges allow for some of that. A price experiment would settle it.",
            ),
        ]

    def rivals(self, shop: str, sku: str) -> list[str]:
        """SKUs that clearly lose sales when this one is cheaper."""
        return self.fit.takes_sales_from(sku, shop).filter(pl.col("lower") > 0)["sku"].head(3).to_list()


Findings = MahcemFindings | IcdnFindings
