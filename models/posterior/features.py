"""Panel columns to the regressors that the terms name. Fits and forecasts share this code."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from models.curves import Codes, Floats, bundle_terms
from models.panel import Grid, Mask, Table, carry_forward, row_median
from models.posterior.terms import BUNDLE, DRIFT_AGES

Features = dict[str, Table]

# Mean delays in days. The rank lag is a learned mix of the first three.
LAG_DAYS = {"lag": 6.5, "lag_faster": 3.0, "lag_slower": 14.0, "reference": 28.0}
DEAL_DEPTHS = (0.12, 0.18)
AD_CARRY_DAYS = 3.0
LAUNCH_DAYS = 21.0
RECENT_DAYS = 365
ORDINARY_DAYS = 28
# A mistyped price must not outweigh a year of real ones.
MAX_LOG_CHANGE = 1.2
MAX_STANDARD_SCORE = 6.0


@dataclass(frozen=True)
class Context:
    """What history fixes about each series, so that later rows get the same regressors."""

    usual_price: Floats
    lowest_price: Floats
    highest_price: Floats
    units_per_period: Floats
    launch_period: Floats
    group: dict[str, Codes]  # by substitution term
    weight: dict[str, Floats]  # share of the group's sales
    centre: dict[str, Floats]
    scale: dict[str, float]
    ad_lag_weights: tuple[float, ...]
    recent: dict[str, Floats]  # recent means of the regressors that an ordinary period has too
    carried: dict[str, Table]  # filters' states after the last period

    @property
    def other_controls(self) -> list[str]:
        return [name for name in self.scale if name.startswith("x_")]


def positive_log(values: Table) -> Table:
    return np.log(np.where(values > 0, values, np.float32(np.nan)))


def log_prices(grid: Grid) -> Table:
    """NaN where unknown. Orders say nothing about the price on a day without one."""
    price = positive_log(grid.column("price"))
    if grid.has("price_source"):
        price[(grid.values(pl.col("price_source") == "orders") > 0) & (grid.column("units", 1) == 0)] = np.nan
    return price


def learn_context(grid: Grid, ad_lag_weights: Sequence[float] = ()) -> Context:
    price = log_prices(grid)
    base = price - grid.column("perturbation")
    regular = np.where((grid.column("campaign") > 0) | (grid.column("flash") > 0), np.nan, base)
    recent = slice(-max(RECENT_DAYS // grid.period_days, 1), None)
    usual = row_median(regular[:, recent])
    announced = positive_log(grid.series["price"].cast(pl.Float32).to_numpy())[:, None]
    for fallback in (regular, base, announced):
        unknown = np.isnan(usual)
        usual[unknown] = row_median(fallback[unknown])
    volume = grid.column("units")[:, recent].sum(1, dtype=float) / np.maximum(
        grid.observed[:, recent].sum(1), 1
    )

    first = np.where(grid.observed.any(1), grid.observed.argmax(1), grid.periods)
    launched_late = first * grid.period_days > 2 * LAUNCH_DAYS
    group = {"category_price": grid.groups("shop", "category"), "sibling_price": listings(grid)}
    sales = volume + 1e-3
    weight = {name: sales / np.bincount(codes, sales)[codes] for name, codes in group.items()}

    centre, scale = {}, {}
    for name in [name for name in grid.rows.columns if name.startswith("x_") and grid.has(name)]:
        values = grid.column(name, np.nan).astype(float)
        centre[name] = _row_mean(values)
        scale[name] = float(np.sqrt(np.nanmean((values - centre[name][:, None]) ** 2))) or 1.0
    if grid.has("competitor_price"):
        centre["competitor_price"] = _row_mean(positive_log(grid.column("competitor_price")))
    spend = grid.column("ad_spend")
    scale["ad_spend"] = float(np.median(spend[spend > 0])) / 2 if (spend > 0).any() else 1.0
    return Context(
        usual_price=_as_price(usual),
        lowest_price=_as_price(np.fmin.reduce(price, axis=1)),
        highest_price=_as_price(np.fmax.reduce(price, axis=1)),
        units_per_period=volume,
        launch_period=np.where(launched_late, first + grid.first_period, -np.inf),
        group=group,
        weight=weight,
        centre=centre,
        scale=scale,
        ad_lag_weights=tuple(ad_lag_weights),
        recent={},
        carried={},
    )


def listings(grid: Grid) -> Codes:
    """Codes that join the variations of one listing in one shop."""
    if "product" not in grid.series.columns:
        return np.arange(grid.shape[0])
    alone = grid.series["product"].is_null().to_numpy()
    codes = np.where(alone, -1 - np.arange(len(alone)), grid.groups("shop", "product"))
    return np.unique(codes, return_inverse=True)[1]


def _as_price(log_price: Table) -> Floats:
    """Rounded to the digits that single precision keeps, so that 129 comes back as 129."""
    return pl.Series(np.exp(log_price.astype(float))).round_sig_figs(6).to_numpy()


def _row_mean(values: Floats | Table) -> Floats:
    mean: Floats = np.nansum(values, axis=1, dtype=float) / np.maximum((~np.isnan(values)).sum(axis=1), 1)
    return mean


class _Filters:
    """Operations over time that resume from stored states and note their new ones."""

    def __init__(self, carried: dict[str, Table], period_days: int) -> None:
        self.carried = dict(carried)
        self.period_days = period_days

    def held(self, name: str, values: Table) -> Table:
        """Gaps take the last known value, or else the first one, or else zero."""
        if name in self.carried:
            values = np.hstack([self.carried[name], values])
        filled = carry_forward(values)
        filled = np.where(np.isnan(filled), np.nan_to_num(_first_known(values)), filled)
        skip = int(name in self.carried)
        self.carried[name] = filled[:, -1:].copy()
        return filled[:, skip:]

    def lagged(self, name: str, values: Table, days: float) -> Table:
        """The exponentially weighted mean of earlier periods."""
        keep = (
            max(1 - self.period_days / days, 0.0)
            if self.period_days == 1
            else np.exp(-self.period_days / days)
        )
        mean = np.hstack([self.carried.get(name, values[:, :1]), np.float32(1 - keep) * values])
        reach = 1
        while reach < mean.shape[1] and keep**reach > 1e-6:
            mean[:, reach:] += np.float32(keep**reach) * mean[:, :-reach]
            reach *= 2
        self.carried[name] = mean[:, -1:].copy()
        return mean[:, :-1]

    def weighted(self, name: str, values: Table, weights: Sequence[float]) -> Table:
        """The sum over lags 0, 1, ... with these weights."""
        lags = len(weights)
        padded = np.hstack([self.carried.get(name, np.zeros((len(values), lags), np.float32)), values])
        self.carried[name] = padded[:, -lags:].copy()
        total = np.zeros_like(values)
        for lag, weight in enumerate(weights):
            total += np.float32(weight) * padded[:, lags - lag : padded.shape[1] - lag]
        return total


def _first_known(values: Table) -> Table:
    return np.take_along_axis(values, (~np.isnan(values)).argmax(axis=1)[:, None], axis=1)


def build_features(grid: Grid, context: Context) -> tuple[Features, Context]:
    """The regressors that the grid's columns support, and the context to continue from."""
    filters = _Filters(context.carried, grid.period_days)
    features = _controls(grid, context, filters)
    features |= _prices(grid, context, filters, promoted=(features["campaign"] > 0) | (features["flash"] > 0))
    last_weeks = slice(-max(ORDINARY_DAYS // grid.period_days, 1), None)
    recent = {name: features[name][:, last_weeks].astype(float).mean(1) for name in ("ads", "ads_carried")}
    return features, replace(context, recent=recent, carried=filters.carried)


def drift_features(price: Table, period_days: int) -> Features:
    """Price times age: today's slope is the plain one, and older days may have had another."""
    age = np.arange(price.shape[1], dtype=np.float32)[::-1] * period_days
    ramps = {name: np.clip((age - young) / (old - young), 0, 1) for name, (young, old) in DRIFT_AGES.items()}
    return {name: price * ramp for name, ramp in (ramps | {"own_drift": age / 365}).items()}


def _prices(grid: Grid, context: Context, filters: _Filters, promoted: Mask) -> Features:
    nudge = grid.column("perturbation")
    change = log_prices(grid) - np.log(context.usual_price).astype(np.float32)[:, None]
    chosen = np.clip(change - nudge, -MAX_LOG_CHANGE, MAX_LOG_CHANGE)
    regular = filters.held("regular", np.where(promoted, np.float32(np.nan), chosen))
    chosen = np.where(np.isnan(chosen), regular, chosen)
    price = chosen + nudge
    features = {
        "price": price,
        "bias": chosen,
        "promotion_bias": chosen - regular,
        "bend": price * price / 2,
        "bend_bias": chosen * chosen / 2,
    }
    for suffix, values in (("", price), ("_bias", chosen)):
        lags = {name: filters.lagged(name + suffix, values, days) for name, days in LAG_DAYS.items()}
        for name in ("lag_faster", "lag_slower"):
            lags[name] = lags[name] - lags["lag"]
        features |= {name + suffix: lagged for name, lagged in lags.items()}
    # A sudden deep cut usually comes with a push that nobody recorded, such as a flash sale.
    shallow, deep = DEAL_DEPTHS
    features["unmarked_deal"] = (
        np.clip((features["lag_bias"] - chosen - shallow) / (deep - shallow), 0, 1) * ~promoted
    )
    period = grid.first_period + np.arange(grid.periods)
    on_sale = np.where(period >= context.launch_period[:, None], price, 0)
    for name, group in context.group.items():
        if group.max() + 1 < len(group):
            weight = context.weight[name].astype(np.float32)
            totals = csr_array((weight, (group, np.arange(len(group))))) @ on_sale
            features[name] = totals[group] - weight[:, None] * on_sale
    return features


def _controls(grid: Grid, context: Context, filters: _Filters) -> Features:
    features = {
        "campaign": grid.column("campaign"),
        "flash": grid.column("flash"),
        "voucher": np.log1p(-np.clip(grid.column("voucher"), 0, 0.9)),
        "restocked": filters.lagged(
            "restocked", (grid.column("in_stock", 1) == 0).astype(np.float32), LAG_DAYS["lag"]
        ),
    }
    late = np.isfinite(context.launch_period)
    age = (grid.first_period + np.arange(grid.periods) - context.launch_period[late, None]) * grid.period_days
    features["launch"] = np.zeros(grid.shape, np.float32)
    features["launch"][late] = np.exp(-np.maximum(age, 0) / LAUNCH_DAYS)

    size = grid.column("bundle_min_qty")
    offered = size >= 2
    terms = bundle_terms(size[offered], np.clip(grid.column("bundle_discount")[offered], 0, 0.9))
    for name, values in zip(BUNDLE, terms.T, strict=True):
        features[name] = np.zeros(grid.shape, np.float32)
        features[name][offered] = values

    spend = np.maximum(grid.column("ad_spend"), 0) / np.float32(context.scale["ad_spend"])
    if context.ad_lag_weights:
        carried = filters.weighted("ads", spend, context.ad_lag_weights)
    else:
        carried = filters.lagged("ads", spend, AD_CARRY_DAYS)
    features |= {"ads": np.log1p(spend), "ads_carried": np.log1p(carried)}

    if grid.has("stock"):
        # The period before: the same day's stock may already reflect its sales.
        features["low_stock"] = filters.lagged(
            "stock", np.exp(-grid.column("stock", 99).clip(0, 99) / 3), 0.5
        )
    if "competitor_price" in context.centre:
        change = positive_log(grid.column("competitor_price")) - context.centre["competitor_price"][:, None]
        change = np.clip(change, -MAX_LOG_CHANGE, MAX_LOG_CHANGE).astype(np.float32)
        features["competitor_price"] = filters.held("competitor_price", change)
    for name in context.other_controls:
        score = (grid.column(name, np.nan) - context.centre[name][:, None]) / context.scale[name]
        features[name] = np.nan_to_num(score.clip(-MAX_STANDARD_SCORE, MAX_STANDARD_SCORE)).astype(np.float32)
    return features
