"""Predictive distributions of units on periods after the fit."""

import numpy as np
from scipy.special import betainc, expit

from models.curves import Floats
from models.panel import Grid
from models.posterior.equation import Equation
from models.posterior.features import Context, build_features
from models.posterior.price_model import predict_price

QUANTILES = {"median": 0.5, "lower": 0.05, "upper": 0.95}
MAX_LOG_VARIANCE = 3.0


def forecast_columns(
    grid: Grid, equations: dict[str, Equation], context: Context, price_weights: Floats
) -> dict[str, Floats]:
    """For each of the grid's rows, a negative binomial with the predictive mean and variance."""
    features, _ = build_features(grid, context)
    features["predicted_price"] = predict_price(features, price_weights)
    purchases = equations["purchases"]
    nudge_slope = purchases.mean("price")[:, None] + purchases.mean("bend")[:, None] * features["bias"]
    traffic_variance: Floats | float = 0.0
    if "exposure" in equations:
        # The day's impressions are not known before the day, even where the rows hold them.
        exposure, passed_on = equations["exposure"], purchases.mean("impressions")[:, None]
        mean, variance = exposure.predict(features, grid.dates, grid.period_days)
        noise = np.log1p(np.exp(-exposure.shape[0, :, None]) + np.exp(-np.maximum(mean, 0)))
        features["impressions"] = (
            np.logaddexp(mean, np.log(0.5)) - noise / 2 - context.centre["impressions"][:, None]
        )
        traffic_variance = passed_on**2 * (variance + noise)
        nudge_slope += passed_on * exposure.mean("price")[:, None]
    log_mean, variance = purchases.predict(features, grid.dates, grid.period_days)
    variance = np.minimum(variance + traffic_variance, MAX_LOG_VARIANCE)
    count = np.exp(np.clip(log_mean + variance / 2, -20, 20))
    excess = (1 + np.exp(-purchases.shape[0, :, None])) * np.exp(variance) - 1

    extra = np.maximum(grid.column("bundle_min_qty"), 1) - 1
    take_up = expit(equations["take_up"].predict(features, grid.dates, grid.period_days)[0])
    per_purchase = 1 + take_up * extra
    excess += take_up * extra * (extra + 1) / (count * per_purchase**2)
    units = count * per_purchase * (grid.column("in_stock", 1) > 0)

    columns = {
        "mean": units,
        "dispersion": 1 / excess,
        "nudge_slope": nudge_slope,
        "take_up": take_up * (extra > 0),
    }
    columns = {name: values.ravel()[grid.cells] for name, values in columns.items()}
    return columns | {
        name: _quantile(columns["mean"], columns["dispersion"], p) for name, p in QUANTILES.items()
    }


def cumulative(count: Floats, mean: Floats, dispersion: Floats) -> Floats:
    """P(units <= count)"""
    return np.where(
        count < 0, 0.0, betainc(dispersion, np.maximum(count, 0) + 1, dispersion / (dispersion + mean))
    )


def _quantile(mean: Floats, dispersion: Floats, probability: float) -> Floats:
    """By bisection, below the bound that Cantelli's inequality gives."""
    low = np.zeros_like(mean)
    high = np.ceil(mean + np.sqrt((mean + mean**2 / dispersion) * probability / (1 - probability)))
    while len(rows := np.flatnonzero(low < high)):
        middle = (low[rows] + high[rows]) // 2
        enough = cumulative(middle, mean[rows], dispersion[rows]) >= probability
        high[rows[enough]], low[rows[~enough]] = middle[enough], middle[~enough] + 1
    return low
