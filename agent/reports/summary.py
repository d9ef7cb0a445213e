"""A few lines in a seller's words about a table of elasticities or forecasts."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from models.curves import Floats

RISE = 0.05
PRIOR_LED = pl.col("evidence").str.starts_with("prior-led")


def units_change(elasticity: str) -> pl.Expr:
    """The share by which units move when the price goes up by RISE."""
    return (1 + RISE) ** pl.col(elasticity) - 1


@dataclass(frozen=True)
class Overview:
    skus: int
    shops: int
    elasticity: float  # the median SKU's
    loss: float  # share of its units that a RISE costs
    sensitive: int  # surely beyond -1: a cut raises revenue
    insensitive: int  # surely short of -1: a rise raises revenue
    prior_led: int

    @classmethod
    def of(cls, elasticities: pl.DataFrame) -> "Overview":
        return cls(
            **elasticities.select(
                skus=pl.len(),
                shops=pl.col("shop").n_unique(),
                elasticity=pl.col("elasticity").median(),
                loss=-units_change("elasticity").median(),
                sensitive=(pl.col("upper") < -1).sum(),
                insensitive=(pl.col("lower") > -1).sum(),
                prior_led=PRIOR_LED.sum(),
            ).row(0, named=True)
        )

    @property
    def scope(self) -> str:
        skus = f"{self.skus:,} SKU{'s' * (self.skus != 1)}"
        return f"{skus} across {self.shops:,} shops" if self.shops > 1 else skus


def describe_elasticities(elasticities: pl.DataFrame) -> str:
    view = Overview.of(elasticities)
    unsure = view.skus - view.sensitive - view.insensitive
    effect = f"{'loses' if view.loss >= 0 else 'gains'} {abs(view.loss):.1%}"
    return (
        f"{view.scope}. The typical elasticity is {view.elasticity:.2f}: "
        f"a {RISE:.0%} higher price {effect} of units.\n"
        f"A higher price lowers revenue for {view.sensitive:,}, raises it for {view.insensitive:,}, "
        f"and could do either for {unsure:,}.\n"
        f"Estimates that mostly follow similar SKUs, for lack of their own evidence: {view.prior_led:,}."
    )


def describe_forecasts(forecasts: pl.DataFrame) -> str:
    made = f"{len(forecasts):,} forecasts, {forecasts['date'].min()!s} to {forecasts['date'].max()!s}."
    scored = forecasts.select("units", "mean", "median", "lower", "upper").cast(pl.Float64).drop_nulls()
    units, mean, median, lower, upper = scored.to_numpy().T
    if not units.sum():
        return f"{made} No sales were recorded then, so there is nothing to score them on."
    lines = [
        f"{made} In all, {mean.sum():,.0f} units were forecast and {units.sum():,.0f} sold.",
        f"The median forecast missed by {np.abs(median - units).mean():.2f} units a row, "
        f"where {units.mean():.2f} sold.",
        f"Sales fell inside the 90% range {np.mean((lower <= units) & (units <= upper)):.0%} of the time.",
    ]
    if units.all():
        lines.append(f"RMSE of log units: {log_rmse(units, median):.3f}.")
    return "\n".join(lines)


def log_rmse(units: Floats, forecast: Floats) -> float:
    """For panels where every row sold something, so that a forecast below one unit counts as one."""
    return float(np.sqrt(np.mean(np.log(np.maximum(forecast, 1) / units) ** 2)))
