"""From a dated table to an `Attribution`."""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from models.attribution import audit
from models.attribution.changes import find_changes
from models.attribution.result import MOST_R_HAT, Attribution, Band
from models.attribution.sampler import sample
from models.attribution.series import prepare
from models.errors import FitFailed

_UNSETTLED = " Two runs of the sampler disagree on its size, so trust the interval less."


def attribute(
    table: pl.DataFrame,
    outcome: str,
    drivers: Sequence[str],
    lags: int,
    *,
    randomised: Collection[str] = (),
    controls: Sequence[str] = (),
    horizon: int = 14,
    seed: int = 0,
) -> Attribution:
    """Explain `outcome` by trend regimes and by each driver's values from 0 to `lags` periods earlier.

    `table` has a `date` column and one row for each date. `controls` act in their own period only.
    """
    series = prepare(table, outcome, drivers, controls, lags, horizon)
    rows, scale = series.observed, series.outcome_sd
    # The matrices are small: extra BLAS threads only spin, and triple the time on a busy machine.
    with threadpool_limits(1, "blas"):
        draws, r_hat = sample(series, seed)
    effect = draws.curves.sum(-1)
    if not all(np.isfinite(values).all() for values in (*draws, r_hat)):
        raise FitFailed(f"The model of {outcome} did not converge.")

    lagged, by_lag = series.lagged[:rows], draws.curves
    parts = np.einsum("rdl,dl->dr", lagged, by_lag.mean(0))
    driven = parts.sum(0)
    control = draws.control[:, :rows].mean(0)
    known = np.column_stack([np.ones(rows), series.time[:rows], series.controls[:rows]])
    baseline, shock = series.outcome - driven - control, draws.shock.mean(0)
    follows = np.array(
        [audit.follows(lagged[:, n, 0], baseline, driven - part, known) for n, part in enumerate(parts)]
    )
    anticipates = np.array([audit.anticipates(values, shock, known) for values in lagged.swapaxes(0, 1)])
    judged = list(map(audit.judge, follows, anticipates, [name in randomised for name in drivers]))

    from_zero = (lagged + (series.driver_mean / series.driver_sd)[:, None]) * scale
    trend = series.outcome_mean + scale * draws.trend[:, :rows]
    dates = np.array(series.dates, "datetime64[D]")
    return Attribution(
        outcome=outcome,
        drivers=tuple(drivers),
        period_days=series.step_days,
        dates=dates[:rows],
        actual=series.outcome_mean + scale * series.outcome,
        fitted=trend.mean(0) + scale * (driven + control),
        level=Band.of(trend),
        effect=Band.of(effect * scale / series.driver_sd),
        weights=Band.of(draws.curves / effect[..., None]),
        contribution=np.einsum("rdl,dl->rd", from_zero, by_lag.mean(0)),
        total_contribution=Band.of((by_lag * from_zero.sum(0)).sum(-1)),
        verdicts=tuple(verdict.value for verdict, _ in judged),
        reasons=tuple(
            reason + ("" if agreed else _UNSETTLED)
            for (_, reason), agreed in zip(judged, r_hat < MOST_R_HAT, strict=True)
        ),
        follows_p=follows,
        anticipates_p=anticipates,
        changes=find_changes(draws.begins, trend, dates[:rows]),
        later_dates=dates[rows:],
        later=Band.of(series.outcome_mean + scale * draws.forecast),
        r_hat=r_hat,
    )
