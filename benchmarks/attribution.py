"""The ad carry-over and trend model on series with planted truth: `python -m benchmarks.attribution`."""

import argparse
import time
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from models.attribution.fitting import attribute
from models.attribution.result import MOST_R_HAT, Verdict

START = date(2025, 1, 1)
LAGS = 14
# How the second driver is set; the first is always random, and the model is told nothing about either.
HABITS = ("flights", "chases sales", "senses demand", "leads by 18 days", "leads by 3 days")

_PUBLISHED_FEDFUNDS = "-10.4 (-11.4 to -9.4)"


@dataclass(frozen=True)
class Planted:
    table: pl.DataFrame  # date, sales, random, other
    effect: float  # of `random`
    peak_lag: int  # of `random`
    changes: list[date]


def plant(seed: int, habit: str, days: int = 365) -> Planted:
    """Daily sales with a weekly rhythm, persistent noise, and up to three breaks in level and slope."""
    rng = np.random.default_rng([seed, HABITS.index(habit)])
    day, lag = np.arange(days), np.arange(LAGS + 1)
    cuts = np.sort(rng.permutation([0.25, 0.5, 0.75])[: rng.integers(4)] * days).astype(int)
    cuts += rng.integers(-days // 16, days // 16, len(cuts))
    trend = 1000 + rng.normal(0, 0.2) * day
    for cut in cuts:
        trend += (day >= cut) * (
            rng.choice([-1, 1]) * rng.uniform(120, 250) + rng.normal(0, 0.4) * (day - cut)
        )
    noise = np.convolve(rng.normal(0, 30, days + 60), rng.uniform(0.3, 0.7) ** np.arange(31), "valid")
    demand = trend + noise[:days] + 30 * np.sin(2 * np.pi * day / 7)

    peak, effect = int(rng.integers(11)), rng.uniform(1.5, 3)
    weights = np.exp(-np.abs(lag - peak) / np.where(lag < peak, 1, rng.uniform(1, 3)))
    random = rng.gamma(2, 50, days)
    sales = demand + effect * np.convolve(random, weights / weights.sum())[:days]
    other = 200 + rng.normal(0, 30, days)
    if habit == "flights":
        other += 100 * np.repeat(rng.integers(2, size=days), rng.integers(5, 20, days))[:days]
    elif habit == "senses demand":
        other += 0.5 * (demand - demand.mean())
    elif habit.startswith("leads"):
        other += noise[int(habit.split()[2]) :][:days]
    for today in day:
        if habit == "chases sales" and today:
            other[today] += 0.3 * (sales[max(today - 3, 0) : today].mean() - 1400)
        recent = other[today::-1][: LAGS + 1]
        sales[today] += 0.5 * recent @ 0.5 ** lag[: len(recent)]
    dates = [START + timedelta(int(n)) for n in day]
    table = pl.DataFrame({"date": dates, "sales": sales, "random": random, "other": other})
    return Planted(table, effect, peak, [dates[cut] for cut in cuts])


def score(seed: int, habit: str) -> dict[str, object]:
    truth, held_out = plant(seed, habit), 14
    known = pl.when(pl.int_range(pl.len()) < pl.len() - held_out).then("sales")
    start = time.perf_counter()
    result = attribute(truth.table.with_columns(known), "sales", ["random", "other"], LAGS, seed=seed)
    seconds = time.perf_counter() - start
    random, other = result.effects().iter_rows(named=True)
    found = result.change_points()["date"].to_list()
    later, ahead = truth.table["sales"].tail(held_out), result.forecast()

    def near(day: date, others: list[date]) -> bool:
        return any(abs((day - other).days) <= 7 for other in others)

    return {
        "second driver": habit,
        "peak within 2": abs(random["peak_lag"] - truth.peak_lag) <= 2,
        "effect error": abs(random["effect"] / truth.effect - 1),
        "converged": max(random["r_hat"], other["r_hat"]) < MOST_R_HAT,
        "effect covered": random["lower"] <= truth.effect <= random["upper"],
        "forecast covered": later.is_between(ahead["lower"], ahead["upper"]).mean(),
        "false changes": sum(not near(day, truth.changes) for day in found),
        "random confounded": random["verdict"] == Verdict.CONFOUNDED,
        "second confounded": other["verdict"] == Verdict.CONFOUNDED,
        "planted": len(truth.changes),
        "found within 7": sum(near(day, found) for day in truth.changes),
        "seconds": seconds,
    }


def fred_table(path: Path) -> pl.DataFrame:
    """As published: all series standardised, the drivers then differenced, the last four months held out."""
    table = pl.read_csv(path, try_parse_dates=True, infer_schema_length=None)
    numbers = pl.exclude("date")
    table = table.with_columns((numbers - numbers.mean()) / numbers.std())
    held_out = pl.when(pl.int_range(pl.len()) < pl.len() - 4).then("UNRATE")
    return table.with_columns(pl.exclude("date", "UNRATE").diff(), held_out)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.attribution", description=__doc__)
    parser.add_argument("--runs", type=int, default=20, help="series for each habit of the second driver")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--fred", type=Path, help="FRED-MD's date, UNRATE, CPIAUCSL, FEDFUNDS and INVEST")
    options = parser.parse_args()
    pl.Config(tbl_formatting="MARKDOWN", tbl_cols=-1, tbl_width_chars=200, float_precision=3)

    seeds = range(options.first_seed, options.first_seed + options.runs)
    runs = pl.DataFrame([score(seed, habit) for habit in HABITS for seed in seeds])
    counts = ["planted", "found within 7"]
    summary = runs.group_by("second driver", maintain_order=True).agg(
        pl.exclude(*counts, "seconds").mean(), pl.col(counts).sum(), pl.col("seconds").median()
    )
    print(summary, f"\nFirst call, with compiling: {runs['seconds'][0]:.1f} s")
    if options.fred:
        result = attribute(
            fred_table(options.fred), "UNRATE", ["CPIAUCSL", "FEDFUNDS", "INVEST"], 24, horizon=4
        )
        print(result.effects().select("driver", "effect", "lower", "upper", "verdict", "r_hat"))
        print(f"Published for FEDFUNDS: {_PUBLISHED_FEDFUNDS}")


if __name__ == "__main__":
    main()
