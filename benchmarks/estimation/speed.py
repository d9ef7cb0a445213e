"""Time from panel to elasticities, and how it grows with the shop."""

import multiprocessing
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks.estimation.methods import METHODS
from connectors.simulated import SCENARIOS, simulate

_REPEATS = 3
_SLOW_SECONDS = 5


def compare(skus: int, methods: Sequence[str]) -> pl.DataFrame:
    """Each peer is also given as a multiple of MA-HCEM's cold fit and of its daily update."""
    from models.mahcem import fit

    panel = _panel(skus)
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "panel.csv")
        panel.write_csv(source)
        command = [
            Path(sys.executable).with_name("pricepilot"),
            "fit",
            source,
            "--out",
            source.with_stem("out"),
        ]
        whole = _seconds(lambda: subprocess.run(command, check=True, capture_output=True))
    first = _seconds(partial(METHODS["mahcem"], panel))
    cold = _steady(partial(METHODS["mahcem"], panel))
    yesterday = fit(panel.filter(pl.col("date") < pl.col("date").max()))
    update = _steady(lambda: fit(panel, previous=yesterday).elasticities())
    rows = [("mahcem: whole command", whole), ("mahcem: first call", first)]
    rows += [("mahcem: cold fit", cold), ("mahcem: daily update", update)]
    for method in methods:
        rows.append((f"{method}: first call", _seconds(partial(METHODS[method], panel))))
        rows.append((f"{method}: refit", _steady(partial(METHODS[method], panel))))
    table = pl.DataFrame(rows, schema=["step", "seconds"], orient="row")
    return table.with_columns(over_cold_fit=pl.col("seconds") / cold, over_update=pl.col("seconds") / update)


def scale(sizes: Sequence[int]) -> pl.DataFrame:
    """Each size in a process of its own, which holds only the panel and the fit."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for skus in sizes:
            source = Path(folder, f"{skus}.parquet")
            _panel(skus).write_parquet(source)
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                rows.append((skus, *pool.apply(_fit_file, (source,))))
    table = pl.DataFrame(rows, schema=["skus", "first_call", "seconds", "peak_gib"], orient="row")
    return table.with_columns(over_smallest=pl.col("seconds") / pl.col("seconds").first())


def _panel(skus: int) -> pl.DataFrame:
    return simulate(replace(SCENARIOS["confounded"], skus=skus), seed=0).panel()


def _fit_file(source: Path) -> tuple[float, float, float]:
    fit = partial(METHODS["mahcem"], pl.read_parquet(source))
    first, steady = _seconds(fit), _steady(fit)
    # ru_maxrss would start from the parent's peak. Linux only.
    (peak_kib,) = re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())
    return first, steady, int(peak_kib) / 2**20


def _seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _steady(work: Callable[[], Any]) -> float:
    """The best of a few runs, or a single run of slow work."""
    times = [_seconds(work)]
    while len(times) < _REPEATS and times[0] < _SLOW_SECONDS:
        times.append(_seconds(work))
    return min(times)
