"""The usual ways to estimate elasticities. Each maps a panel to `sku, elasticity, lower, upper` (90%).

All drop stock-outs and get the same controls. None controls for impressions or rank, which price causes.
The least-squares methods explain units over the SKU's mean units, whose slope on log price is the
elasticity; log(1 + units) would shrink it towards zero for slow sellers.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from models.curves import Codes, Floats

Z90 = 1.645
_OVERDISPERSION = 0.25
_FEWEST_OLS_DAYS = 30


@dataclass(frozen=True)
class Design:
    skus: pl.Series
    category: Codes  # [sku]
    traits: Floats  # [sku, trait]: what an elasticity may depend on
    rows: pl.DataFrame  # the panel, plus code, x (centred log price), y and weight
    controls: Floats  # [row, control]

    def column(self, name: str) -> NDArray[Any]:
        return self.rows[name].to_numpy()

    def table(self, estimate: Floats, error: Floats) -> pl.DataFrame:
        ends = {"lower": estimate - Z90 * error, "upper": estimate + Z90 * error}
        return pl.DataFrame({"sku": self.skus, "elasticity": estimate, **ends})


def design(panel: pl.DataFrame) -> Design:
    def centred_log(name: str) -> pl.Expr:
        return pl.col(name).log() - pl.col(name).log().mean().over("sku")

    defaults = {"in_stock": 1, "perturbation": 0.0}
    rows = panel.sort("sku", "date").with_columns(
        *(pl.lit(value).alias(name) for name, value in defaults.items() if name not in panel.columns),
        code=pl.col("sku").rank("dense") - 1,
        # Orders show a price only on days with a sale.
        price=pl.col("price").forward_fill().backward_fill().over("sku"),
    )
    skus = rows.group_by("code").agg(pl.col("sku", "category").first(), pl.col("units", "price").mean())
    skus = skus.sort("code")
    mean = (pl.col("units").sum() + 0.5).over("sku") / pl.len().over("sku")
    rows = rows.filter(pl.col("in_stock").ne_missing(0), pl.col("price").is_not_null())
    rows = rows.with_columns(
        x=centred_log("price"), y=pl.col("units") / mean, weight=1 / (1 / mean + _OVERDISPERSION), mean=mean
    )
    optional = {
        "campaign": [pl.col("campaign")],
        "flash": [pl.col("flash")],
        "voucher": [pl.col("voucher") * 10],
        "bundle_min_qty": [pl.col("bundle_min_qty") / 2, pl.col("bundle_discount") * 10],
        "ad_spend": [pl.col("ad_spend").log1p() / 3],
        "competitor_price": [centred_log("competitor_price") * 10],
    }
    controls = [term for name, terms in optional.items() if name in rows.columns for term in terms]
    controls += [(pl.col("date").dt.weekday() == day).alias(str(day)) for day in range(2, 8)]
    category = skus["category"].rank("dense").to_numpy().astype(np.intp) - 1
    size = skus.select((pl.col("units") + 0.01).log(), pl.col("price").log()).to_numpy()
    traits = np.column_stack([np.eye(category.max() + 1)[category], size - size.mean(0)])
    known = rows.select(controls).cast(pl.Float64).fill_null(0).to_numpy()
    return Design(skus["sku"], category, traits, rows, known)


def per_sku_ols(panel: pl.DataFrame) -> pl.DataFrame:
    """With robust errors. A SKU with too short a history takes its category's median and spread."""
    data = design(panel)
    inputs = np.column_stack([data.column("x"), np.ones(len(data.rows)), data.controls])
    y, code = data.column("y"), data.column("code")
    estimate, error = np.full((2, len(data.skus)), np.nan)
    for rows in np.split(np.arange(len(y)), np.flatnonzero(np.diff(code)) + 1):
        if len(rows) >= _FEWEST_OLS_DAYS and inputs[rows, 0].std() > 0.01:
            solver = np.linalg.pinv(inputs[rows])
            residual = y[rows] - inputs[rows] @ (solver @ y[rows])
            estimate[code[rows[0]]] = solver[0] @ y[rows]
            error[code[rows[0]]] = np.linalg.norm(solver[0] * residual)
    for category in np.unique(data.category):
        known = estimate[(data.category == category) & np.isfinite(estimate)]
        unknown = (data.category == category) & np.isnan(estimate)
        estimate[unknown], error[unknown] = np.median(known), np.std(known)
    return data.table(estimate, error)


def category_ab(panel: pl.DataFrame) -> pl.DataFrame:
    """One slope a category from the nudged days alone, with errors clustered by SKU. Empty with no nudges."""
    data = design(panel)
    z, y, weight = pl.col("z"), pl.col("y"), pl.col("weight")
    nudged = data.rows.filter(pl.col("perturbation") != 0).with_columns(
        z=pl.col("perturbation") - pl.col("perturbation").mean().over("sku"),
        y=(pl.col("units") / pl.col("units").mean().over("sku")).fill_nan(1.0) - 1,
    )
    if nudged.is_empty():
        return data.table(*np.zeros((2, len(data.skus)))).clear()
    sums = nudged.group_by("code").agg(zy=(weight * z * y).sum(), zz=(weight * z * z).sum())
    category, zy, zz = data.category[sums["code"].to_numpy()], sums["zy"].to_numpy(), sums["zz"].to_numpy()
    information = np.bincount(category, zz)
    slope = np.bincount(category, zy) / information
    error = np.sqrt(np.bincount(category, (zy - slope[category] * zz) ** 2)) / information
    return data.table(slope[data.category], error[data.category])


def linear_dml(panel: pl.DataFrame) -> pl.DataFrame:
    from econml.dml import LinearDML

    return _double_ml(panel, LinearDML, fit_cate_intercept=False)


def causal_forest(panel: pl.DataFrame) -> pl.DataFrame:
    from econml.dml import CausalForestDML

    # Large leaves: at the default of 5 rows, estimates from counts this sparse are mostly noise.
    return _double_ml(panel, CausalForestDML, min_samples_leaf=1000)


def _double_ml(panel: pl.DataFrame, estimator: Callable[..., Any], **options: Any) -> pl.DataFrame:
    """LightGBM nuisances, which also see the date and recent sales, since the seller follows demand."""
    from lightgbm import LGBMRegressor

    data = design(panel)
    recent = pl.col("y").shift().rolling_mean(28, min_samples=1).fill_null(1.0).over("sku")
    history = data.rows.select(pl.col("date").to_physical(), recent).to_numpy()
    learner = LGBMRegressor(n_estimators=60, learning_rate=0.15, random_state=0, verbose=-1)
    model = estimator(model_y=learner, model_t=learner, random_state=0, **options)
    model.fit(
        data.column("y"),
        data.column("x"),
        X=data.traits[data.column("code")],
        W=np.column_stack([data.controls, history]),
        sample_weight=data.column("weight"),
    )
    result = model.effect_inference(data.traits)
    return data.table(result.point_estimate, result.stderr)
