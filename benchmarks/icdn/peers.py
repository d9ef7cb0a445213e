"""Ridge, LightGBM and directed OLS on a weekly panel with `x_deal` and `x_feature`."""

from datetime import date

import numpy as np
import polars as pl
from lightgbm import LGBMRegressor
from sklearn.linear_model import RidgeCV

SERIES, STORE_WEEK = ["shop", "sku"], ["shop", "date"]
PROMOTIONS = ["x_deal", "x_feature"]


def with_features(panel: pl.DataFrame) -> pl.DataFrame:
    """Logs, their last values and 13-week means, and every brand's log price as `rival <sku>`."""
    rows = panel.sort(*SERIES, "date").with_columns(y=pl.col("units").log(), u=pl.col("price").log())
    earlier = pl.col("y", "u").shift(1)
    rows = rows.with_columns(
        earlier.over(SERIES).name.prefix("last_"),
        earlier.rolling_mean(13, min_samples=1).over(SERIES).name.prefix("mean_"),
        fourth_y=pl.col("y").shift(4).over(SERIES),
        week=(pl.col("date") - pl.col("date").min()).dt.total_days() // 7,
    )
    prices = rows.select(*STORE_WEEK, "u", name="rival " + pl.col("sku")).pivot("name", index=STORE_WEEK)
    return rows.join(prices, on=STORE_WEEK).drop_nulls("last_y")


def _inputs(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select("^rival .*$", *PROMOTIONS, "last_y", "last_u", "mean_y", "mean_u")


def ridge(panel: pl.DataFrame, start: date) -> pl.DataFrame:
    """One for each brand."""
    forecasts = []
    for rows in with_features(panel).partition_by("sku"):
        past, later = rows.filter(pl.col("date") < start), rows.filter(pl.col("date") >= start)
        model = RidgeCV().fit(_inputs(past).to_numpy(), past["y"].to_numpy())
        forecasts.append(later.select("units", median=np.exp(model.predict(_inputs(later).to_numpy()))))
    return pl.concat(forecasts)


def lightgbm(panel: pl.DataFrame, start: date) -> pl.DataFrame:
    rows = with_features(panel)
    own = rows.select("u", pl.col("sku").rank("dense"), cut=pl.col("u") - pl.col("mean_u"))
    x, past = own.hstack(_inputs(rows)).to_numpy(), (rows["date"] < start).to_numpy()
    model = LGBMRegressor(n_estimators=400, learning_rate=0.03, colsample_bytree=0.6, n_jobs=1, verbose=-1)
    model.fit(x[past], rows["y"].to_numpy()[past], categorical_feature=[1])
    return rows.filter(~past).select("units", median=np.exp(model.booster_.predict(x[~past])))


def directed_ols(panel: pl.DataFrame, draws: list[list[date]]) -> np.ndarray:
    """[draw, series] own elasticities: one regression for each store and ordered pair, averaged over pairs.

    Lags come from the real calendar; a draw only says how often each week counts.
    """
    rows = with_features(panel).with_columns(
        fourth_missing=pl.col("fourth_y").is_null(),
        fourth_y=pl.col("fourth_y").fill_null(0),
        store_deals=pl.col("x_deal").mean().over(STORE_WEEK),
        store_last_y=pl.col("last_y").mean().over(STORE_WEEK),
    )
    angles = [2 * np.pi * pl.col("week") / period for period in (52, 13)]
    seasons = [
        wave.alias(f"season {n}") for n, wave in enumerate([*map(np.sin, angles), *map(np.cos, angles)])
    ]
    controls = [*PROMOTIONS, "last_y", "^fourth_.*$", "^store_.*$", pl.col("week") / 52, pl.lit(1), *seasons]
    times = pl.DataFrame({"date": rows["date"].unique()})
    times = times.with_columns(count=np.array([[draw.count(day) for draw in draws] for day in times["date"]]))
    estimates = []
    for series in rows.join(times, on="date").partition_by(SERIES):
        shared = series.select("u", *controls).cast(pl.Float64).to_numpy()
        rivals = series.select("^rival .*$").drop(f"rival {series['sku'][0]}").to_numpy().T
        x = np.stack([np.column_stack([shared, rival]) for rival in rivals])
        weighted = series["count"].to_numpy().T[:, None, None, :] * x.mT
        slopes = np.linalg.solve(
            weighted @ x + 1e-8 * np.eye(x.shape[-1]), weighted @ series.select("y").to_numpy()
        )
        estimates.append(slopes[:, :, 0, 0].mean(1))
    return np.column_stack(estimates)
