"""Posterior predictive checks, in a seller's words. Missing evidence never passes."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

import numpy as np
import polars as pl
from scipy.special import ndtri

from models.mahcem.fitting import fit
from models.panel import with_shop
from models.posterior import Posterior
from models.posterior.forecast import cumulative
from models.posterior.result import Z_90

Verdict = Literal["pass", "review", "fail", "no evidence"]

HELD_OUT_DAYS = 28
MIN_ROWS = 100
MAX_NUDGE_ERROR = 1.0  # with a larger standard error, the test could not see a wrong elasticity
TAKE_UP_TOLERANCE = 0.03
COVERAGE_TOLERANCE = 0.02
OUTLIER_SHARE = 0.01


@dataclass(frozen=True)
class Check:
    name: str
    verdict: Verdict
    detail: str


def run_checks(panel: pl.DataFrame, posterior: Posterior) -> list[Check]:
    """All but the check against categories use a fit that has not seen the last four weeks."""
    recent = pl.col("date") > posterior.last_date - timedelta(max(HELD_OUT_DAYS, 4 * posterior.period_days))
    earlier = panel.filter(~recent)
    # With no earlier rows, the full fit forecasts nothing, and the checks find no evidence.
    blind = fit(earlier, posterior) if earlier["date"].n_unique() > 1 else posterior
    rows = with_shop(blind.forecast(panel.filter(recent)))
    rows = rows.with_columns(
        (pl.col(name) if name in rows.columns else pl.lit(None)).cast(pl.Float64).alias(name)
        for name in ("units", "perturbation", "bundle_min_qty", "bundle_units")
    ).filter(pl.col("mean") > 0, pl.col("units") >= 0)
    shared_variance = blind.equations["purchases"].shared_variance("price")
    return [_nudges(rows, shared_variance), _categories(posterior), _take_up(rows), _forecasts(rows)]


def _graded(score: float) -> Verdict:
    return "pass" if abs(score) < 2 else "review" if abs(score) < 3.3 else "fail"


def _ratio(rows: pl.DataFrame, error: pl.Expr, information: pl.Expr) -> tuple[float, float]:
    """Total error over total information, and its variance with each SKU as a cluster."""
    sums = rows.group_by("shop", "sku").agg(error=error.sum(), information=information.sum())
    errors, weights = sums["error"].to_numpy(), sums["information"].to_numpy()
    ratio = errors.sum() / weights.sum()
    return ratio, max(((errors - ratio * weights) ** 2).sum(), weights.sum()) / weights.sum() ** 2


def _nudges(rows: pl.DataFrame, shared_variance: float) -> Check:
    name = "Price experiments agree with the estimates"
    rows = rows.filter(pl.col("perturbation") != 0)
    if rows.is_empty():
        detail = "No price was set at random in the last four weeks, so nothing tests cause and effect."
        return Check(name, "no evidence", detail)
    weight = pl.col("perturbation") / (1 + pl.col("mean") / pl.col("dispersion"))
    error, variance = _ratio(
        rows, weight * (pl.col("units") - pl.col("mean")), weight * pl.col("perturbation") * pl.col("mean")
    )
    sd = np.sqrt(variance + shared_variance)
    if variance > MAX_NUDGE_ERROR**2 and _graded(error / sd) == "pass":
        detail = f"Recent experiments measure only to ±{Z_90 * sd:.1f}. Nudge more SKUs, or by more."
        return Check(name, "no evidence", detail)
    detail = (
        f"In four weeks of experiments that the model had not seen, buyers were {abs(error):.2f} "
        f"{'more' if error < 0 else 'less'} price-sensitive than predicted. Nine times in ten, the gap "
        f"should be under {Z_90 * sd:.2f}."
    )
    return Check(name, _graded(error / sd), detail)


def _categories(posterior: Posterior) -> Check:
    name = "SKUs behave like the rest of their category"
    testable = np.flatnonzero(posterior.context.highest_price > posterior.context.lowest_price)
    if len(testable) < 5:
        return Check(name, "no evidence", "Fewer than five SKUs have sold at more than one price.")
    distance = np.abs(posterior.surprise[testable])
    outliers = testable[np.argsort(-distance)[: (distance > ndtri(1 - OUTLIER_SHARE / 2)).sum()]]
    expected = OUTLIER_SHARE * len(testable)
    detail = (
        f"{len(outliers):,} of {len(testable):,} SKUs stand apart; chance alone gives about {expected:.0f}."
    )
    if len(outliers):
        detail += f" Check the category and prices of {', '.join(posterior.skus[i] for i in outliers[:5])}."
    return Check(name, _graded(max(len(outliers) - expected, 0) / np.sqrt(expected + 1)), detail)


def _take_up(rows: pl.DataFrame) -> Check:
    name = "Bundles are taken as often as predicted"
    bundles = pl.col("bundle_units") / pl.col("bundle_min_qty")
    purchases = pl.col("units") - pl.col("bundle_units") + bundles
    scores, lines = [], []
    for (size,), offered in (
        rows.filter(pl.col("bundle_min_qty") >= 2, purchases > 0)
        .sort("bundle_min_qty")
        .group_by("bundle_min_qty", maintain_order=True)
    ):
        total, taken = offered.select(purchases.sum(), bundles.sum()).row(0)
        if total >= MIN_ROWS / 2:
            error, variance = _ratio(offered, bundles - pl.col("take_up") * purchases, purchases)
            scores.append(abs(error) / np.sqrt(variance + TAKE_UP_TOLERANCE**2))
            lines.append(
                f"Buy {size:.0f}: {taken / total:.0%} took it, {taken / total - error:.0%} predicted."
            )
    if not scores:
        return Check(name, "no evidence", "Too few purchases in the last four weeks had a bundle on offer.")
    return Check(name, _graded(max(scores)), " ".join(lines))


def _forecasts(rows: pl.DataFrame) -> Check:
    name = "Sales forecasts are as sure as they claim"
    if len(rows) < MIN_ROWS:
        return Check(name, "no evidence", "There are too few recent rows, or no history before them.")
    units, mean, dispersion = (rows[column].to_numpy() for column in ("units", "mean", "dispersion"))
    below, upto = (cumulative(count, mean, dispersion) for count in (units - 1, units))
    # The chance that a randomised PIT falls in the central 90%: plain intervals over-cover counts.
    coverage = np.mean((upto.clip(0.05, 0.95) - below.clip(0.05, 0.95)) / np.maximum(upto - below, 1e-12))
    detail = f"{coverage:.0%} of the last four weeks' sales fell inside their 90% forecasts."
    return Check(name, _graded((coverage - 0.9) / np.sqrt(0.09 / len(rows) + COVERAGE_TOLERANCE**2)), detail)
