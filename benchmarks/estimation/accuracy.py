"""Error and interval coverage of the total elasticity, pooled over shops."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path

import polars as pl
from rich.console import Console
from rich.progress import track

from benchmarks.estimation.methods import METHODS, PEERS
from connectors.simulated import SCENARIOS, order_lines, simulate

FROM_ORDER_LINES = "order-lines"  # the clean shop, seen only through its orders
CASES = (*SCENARIOS, FROM_ORDER_LINES)

_NEW_SKU_DAYS = 45


def shop(case: str, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A panel and its truth."""
    if case != FROM_ORDER_LINES:
        market = simulate(SCENARIOS[case], seed)
        return market.panel(), market.truth()
    from connectors.panel.build import build_panel

    market = simulate(SCENARIOS["clean"], seed)
    return build_panel(order_lines(market).drop("settled_at", "segment")).panel, market.truth()


def estimate(method: str, panel: pl.DataFrame, label: str, cache: Path | None) -> pl.DataFrame:
    """A peer's result is reused only while the shop's prices and sales are the same."""
    if cache is None or method not in PEERS:
        return METHODS[method](panel)
    digest = hashlib.sha256(panel.select("sku", "date", "price", "units").write_csv().encode()).hexdigest()
    path = cache / f"{method}-{label}-{digest[:12]}.parquet"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".draft")
        METHODS[method](panel).write_parquet(draft)
        draft.replace(path)
    return pl.read_parquet(path)


def measure(
    cases: Sequence[str], methods: Sequence[str], seeds: Iterable[int], cache: Path | None
) -> pl.DataFrame:
    """A row for each case, method, seed and SKU."""
    shops = [(case, seed) for seed in seeds for case in cases]
    results = []
    for case, seed in track(shops, "Fitting", console=Console(stderr=True), transient=True):
        panel, truth = shop(case, seed)
        truth = truth.select("sku", "days_listed", truth="elasticity", case=pl.lit(case), seed=seed)
        for method in methods:
            found = estimate(method, panel, f"{case}-{seed}", cache).select(
                "sku", "elasticity", "lower", "upper"
            )
            results.append(found.join(truth, on="sku").with_columns(method=pl.lit(method)))
    return pl.concat(results, how="vertical_relaxed")


def summarise(results: pl.DataFrame) -> pl.DataFrame:
    error = pl.col("elasticity") - pl.col("truth")
    held = pl.col("truth").is_between("lower", "upper")
    new = pl.col("days_listed") <= _NEW_SKU_DAYS
    return results.group_by("case", "method", maintain_order=True).agg(
        seeds=pl.col("seed").n_unique(),
        rmse=(error**2).mean().sqrt(),
        bias=error.mean(),
        coverage=held.mean(),
        width=(pl.col("upper") - pl.col("lower")).mean(),
        new_sku_rmse=(error**2).filter(new).mean().sqrt(),
        new_sku_coverage=held.filter(new).mean(),
    )
