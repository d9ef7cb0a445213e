"""Whether the quick routes reach the answer of the slow ones."""

from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from connectors.simulated import SCENARIOS, simulate

WARM_UPDATES = 100


def with_nuts(cases: Iterable[str], seeds: Iterable[int], skus: int) -> pl.DataFrame:
    from models.mahcem.reference import compare_with_nuts

    rows = []
    for case in cases:
        for seed in seeds:
            panel = simulate(replace(SCENARIOS[case], skus=skus, days=120, experiment_days=60), seed).panel()
            both = compare_with_nuts(panel, draws=2000).rename(
                {"nuts_elasticity": "exact", "nuts_sd": "exact_sd"}
            )
            rows.append(_gaps(both, case, seed).with_columns(fewest_draws=both["effective_draws"].min()))
    return pl.concat(rows)


def after_warm_updates(cases: Iterable[str], seeds: Iterable[int], skus: int) -> pl.DataFrame:
    from models.mahcem import fit

    rows = []
    for case in cases:
        for seed in seeds:
            market = simulate(replace(SCENARIOS[case], skus=skus, turnover=0.3), seed)
            posterior = fit(market.panel())
            for _ in range(WARM_UPDATES):
                market.step()
                posterior = fit(market.panel(), posterior)
            cold = fit(market.panel()).elasticities()
            both = posterior.elasticities().with_columns(exact=cold["elasticity"], exact_sd=cold["sd"])
            rows.append(_gaps(both, case, seed))
    return pl.concat(rows)


def _gaps(both: pl.DataFrame, case: str, seed: int) -> pl.DataFrame:
    gap = ((pl.col("elasticity") - pl.col("exact")) / pl.col("exact_sd")).abs()
    ratio = pl.col("sd") / pl.col("exact_sd")
    return both.select(
        case=pl.lit(case),
        seed=seed,
        mean_gap_in_sds=gap.mean(),
        largest_gap=gap.max(),
        lowest_sd_ratio=ratio.min(),
        highest_sd_ratio=ratio.max(),
    )
