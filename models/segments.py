"""How new, returning and lapsed customers answer a voucher."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import softmax

from models.curves import DemandCurves, Floats
from models.errors import NotEnoughData

SEGMENTS = ("new", "returning", "lapsed")
LAPSED_AFTER_DAYS = 90
FEWEST_DAYS = 28
DIFFERENCE_SD = 1.0  # prior, of a segment's voucher slope around the shop's
TREND_KNOT_DAYS = 30


@dataclass(frozen=True)
class SegmentResponse:
    """Arrays follow `SEGMENTS`."""

    share: Floats  # of recent orders, with no voucher
    difference: Floats  # of each segment's slope on log(1 - voucher) from the shop's
    covariance: Floats

    def slopes(self, curves: DemandCurves, seed: int) -> Floats:
        """Joint draws of the voucher slope, [segment, draw, sku]."""
        rng, draws = np.random.default_rng(seed), len(curves.voucher)
        differences = rng.multivariate_normal(self.difference, self.covariance, draws)
        return curves.voucher + differences.T[..., None]


def label_orders(orders: pl.DataFrame) -> pl.DataFrame:
    """Add `segment` to rows of date and buyer_key, from the time since that buyer's last earlier day."""
    # One sort by hash: a window over a million buyers takes many times as long.
    buyer, gap = pl.col("buyer_key").hash(), pl.col("date").diff().dt.total_days()
    new, returning, lapsed = map(pl.lit, SEGMENTS)
    by_gap = pl.when(gap > LAPSED_AFTER_DAYS).then(lapsed).when(gap > 0).then(returning)
    segment = pl.when(buyer.ne_missing(buyer.shift())).then(new).otherwise(by_gap).forward_fill()
    return orders.drop_nulls(["buyer_key", "date"]).sort(buyer, "date").with_columns(segment=segment)


def fit_segments(orders: pl.DataFrame) -> SegmentResponse:
    """Fit rows of date, buyer_key and voucher (the share on offer to that order, used or not).

    The demand model measures what a voucher does to sales as a whole. This measures how it changes the mix
    of buyers, by a multinomial logit in which whatever lifts every segment alike cancels out.
    """
    labelled = label_orders(orders)
    # Early in the record everyone looks new, and nobody can have lapsed.
    settled = labelled.filter(pl.col("date") > pl.min("date") + pl.duration(days=LAPSED_AFTER_DAYS))
    if settled["date"].n_unique() < FEWEST_DAYS:
        needed = LAPSED_AFTER_DAYS + FEWEST_DAYS
        raise NotEnoughData(f"Customer segments need {needed} days of orders that tell buyers apart.")
    cells = (
        settled.group_by("date", pl.col("voucher").cast(pl.Float64).fill_null(0).round(3))
        .agg((pl.col("segment") == name).sum().alias(name) for name in SEGMENTS)
        .sort("date", "voucher")
    )
    counts, day = cells.select(SEGMENTS).to_numpy().astype(float), cells["date"].to_physical().to_numpy()
    knots = np.linspace(day[0], day[-1], 2 + (day[-1] - day[0]) // TREND_KNOT_DAYS)
    trend = [np.interp(day, knots, unit) for unit in np.eye(len(knots))]
    design = np.column_stack([*trend, np.log1p(-cells["voucher"].to_numpy())])
    prior_precision = np.append(np.full(len(knots), 0.1), DIFFERENCE_SD**-2)
    weights, covariance = _multinomial_logit(design, counts, prior_precision)

    share = softmax(weights[:, -2])
    around_shop = np.eye(len(SEGMENTS)) - share
    slope_covariance = covariance[:, -1, :, -1]
    return SegmentResponse(
        share, around_shop @ weights[:, -1], around_shop @ slope_covariance @ around_shop.T
    )


def _multinomial_logit(design: Floats, counts: Floats, prior_precision: Floats) -> tuple[Floats, Floats]:
    """Weights [class, term] and their Laplace covariance, widened where counts vary more than chance."""
    classes, terms, totals = counts.shape[1], design.shape[1], counts.sum(1, keepdims=True)
    weights, prior = np.zeros((classes, terms)), np.diag(np.tile(prior_precision, classes))
    for _ in range(50):
        shares = softmax(design @ weights.T, axis=1)
        residual = counts - totals * shares
        spread = max(1.0, (residual**2 / (totals * shares)).sum() / (counts.size - len(counts)))
        curvature = (totals * shares)[..., None] * (np.eye(classes) - shares[:, None])
        hessian = np.einsum("nab,ni,nj->aibj", curvature, design, design, optimize=True)
        precision = hessian.reshape(prior.shape) / spread + prior
        step = np.linalg.solve(precision, (residual.T @ design / spread - prior_precision * weights).ravel())
        weights = weights + np.clip(step, -1, 1).reshape(weights.shape)
        if np.abs(step).max() < 1e-6:
            break
    return weights, np.linalg.inv(precision).reshape(classes, terms, classes, terms)
