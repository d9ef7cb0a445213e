"""ICDN beside its peers, on Dominick's orange juice panel and on simulated shops. Times are CPU seconds."""

import time
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import typer

from agent.cli.inputs import load_panel
from agent.reports.summary import log_rmse
from connectors.files.options import ReadOptions
from connectors.simulated import SCENARIOS, simulate
from models import mahcem
from models.icdn import fitting

START = date(1992, 5, 21)
BLOCK_WEEKS = 4

app = typer.Typer(help=__doc__, add_completion=False)


@app.command()
def forecast(orange_juice: Path, quick: bool = False) -> None:
    """Error one week ahead, and CPU time with compiling. --quick leaves out MA-HCEM, which refits weekly."""
    from benchmarks.icdn import peers

    panel = load_panel([orange_juice], ReadOptions())
    models = {"ICDN": fitting.backtest, "ridge": peers.ridge, "LightGBM": peers.lightgbm}
    for name, backtest in (models if quick else models | {"MA-HCEM": mahcem.backtest}).items():
        began = time.process_time()
        rows = backtest(panel, START)
        seconds, error = time.process_time() - began, log_rmse(*rows.select("units", "median").to_numpy().T)
        print(f"{name:9} RMSE of log units {error:.3f} on {len(rows):,} rows, {seconds:.1f} s", flush=True)


@app.command()
def bootstrap(orange_juice: Path, refits: int = 20) -> None:
    """Own elasticities, and their 95% width over whole refits on 4-week blocks drawn with replacement."""
    from benchmarks.icdn import peers

    panel = load_panel([orange_juice], ReadOptions()).filter(pl.col("date") < START)
    own = fitting.fit(panel).elasticities()
    brands = own.group_by("sku").agg(pl.col("elasticity").median())["elasticity"]
    print(f"Own elasticities: {own['elasticity'].min():.2f} to {own['elasticity'].max():.2f};", end=" ")
    print(f"brand medians {brands.min():.2f} to {brands.max():.2f}", flush=True)

    weeks, rng = panel["date"].unique().sort().to_list(), np.random.default_rng(0)
    blocks = [weeks[first : first + BLOCK_WEEKS] for first in range(0, len(weeks), BLOCK_WEEKS)]
    draws = [
        [day for n in np.sort(rng.choice(len(blocks), len(blocks))) for day in blocks[n]]
        for _ in range(refits)
    ]
    refitted = pl.concat(fitting.fit(_spliced(panel, draw)).elasticities() for draw in draws)
    by_series = refitted.group_by("shop", "sku").agg("elasticity")["elasticity"]
    ours = np.median([np.ptp(np.quantile(values, [0.025, 0.975])) for values in by_series.to_list()])
    theirs = np.median(np.ptp(np.quantile(peers.directed_ols(panel, draws), [0.025, 0.975], axis=0), axis=0))
    print(f"Median width: ICDN {ours:.2f}, directed OLS {theirs:.2f}, ratio {ours / theirs:.2f}")


def _spliced(panel: pl.DataFrame, weeks: list[date]) -> pl.DataFrame:
    """The drawn weeks laid end to end as a new history."""
    order = pl.DataFrame({"date": weeks, "new": [weeks[0] + timedelta(weeks=n) for n in range(len(weeks))]})
    return panel.join(order, on="date").drop("date").rename({"new": "date"})


@app.command()
def truth(scenarios: str = "inelastic,elastic,confounded,clean", seeds: int = 5, skus: int = 400) -> None:
    """Error and coverage of 90% intervals on simulated shops, pooled over seeds."""
    for name in scenarios.split(","):
        own, cross = [], []
        for seed in range(100, 100 + seeds):
            market = simulate(replace(SCENARIOS[name], skus=skus), seed)
            demand = fitting.fit(market.panel())
            own.append(demand.elasticities().join(market.truth().select("sku", truth="elasticity"), on="sku"))
            pairs = market.cross_truth().select("sku", other_sku="other", truth="cross_elasticity")
            cross.append(demand.cross_elasticities().join(pairs, on=["sku", "other_sku"]))
        for kind, tables in {"own": own, "cross": cross}.items():
            true, error = pl.col("truth"), pl.col("elasticity") - pl.col("truth")
            figures = pl.concat(tables).select(
                truth=true.mean(),
                bias=error.mean(),
                rmse=error.pow(2).mean().sqrt(),
                rmse_of_zero=true.pow(2).mean().sqrt(),
                coverage=true.is_between("lower", "upper").mean(),
            )
            print(
                f"{name:11}{kind:6}",
                *(f"{key} {value[0]:.3f}" for key, value in figures.to_dict().items()),
                flush=True,
            )


if __name__ == "__main__":
    app()
