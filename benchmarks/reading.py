"""Times reading order lines, and building their panel, against a bare Polars read and group-by.

Simulated lines are also written and read as a workbook, against Polars' own functions for that.

python -m benchmarks.reading [--lines N]
python -m benchmarks.reading FILE --map order_id=InvoiceNo --map sku=StockCode ...
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from agent.cli.inputs import read_options
from connectors.files.combining import combine
from connectors.files.reading import read_file
from connectors.files.writing import write_table


def wholesale_lines(count: int) -> pl.DataFrame:
    """A year of a shop with a long tail, quantity tiers, a second price list and credit notes."""
    random = np.random.default_rng(0)
    skus = max(count // 130, 2)
    order = np.arange(count) // 20
    sku = (skus * random.random(count) ** 2).astype(int)
    quantity = random.choice([1, 2, 6, 12, 48, -1], count, p=[0.3, 0.2, 0.2, 0.18, 0.1, 0.02])
    price = (
        random.lognormal(1, 0.8, skus)[sku] * np.where(quantity >= 48, 0.85, 1) * np.where(order % 4, 1, 2)
    )
    minutes = order * 365 * 1440 // (order[-1] + 1)
    return pl.DataFrame(
        {
            "order_id": order + 500_000,
            "sku": sku + 10_000,
            "description": "A NAME OF ABOUT THE USUAL LENGTH",
            "quantity": quantity,
            "date": np.datetime64("2025-01-01", "ms") + minutes.astype("timedelta64[m]"),
            "unit_price": price.round(2) + 0.01,
        }
    ).with_columns(pl.col("date").dt.to_string("%Y-%m-%d %H:%M:%S"))


def compare(path: Path, mappings: list[str], repeats: int, out: Path) -> None:
    options = read_options(mappings)
    order, sku, date, quantity, price = (
        options.columns.get(name, name) for name in ("order_id", "sku", "date", "quantity", "unit_price")
    )

    def bare() -> object:
        lines = pl.read_csv(path, schema_overrides={order: pl.String, sku: pl.String})
        days = lines.group_by(sku, pl.col(date).str.to_datetime().dt.date())
        return days.agg(pl.sum(quantity), pl.median(price))

    jobs: dict[str, Callable[[], object]] = {
        "Polars read and group-by": bare,
        "read": lambda: read_file(path, options),
        "read and build the panel": lambda: combine([read_file(path, options)]),
        "read, build and write": lambda: write_table(combine([read_file(path, options)]).panel, out),
    }
    race(jobs, repeats)


def compare_workbooks(lines: pl.DataFrame, repeats: int, out: Path) -> None:
    print(f"\nA workbook of {lines.height:,} lines")
    race(
        {"Polars write_excel": lambda: lines.write_excel(out), "write": lambda: write_table(lines, out)},
        repeats,
    )
    lines.write_excel(out)
    race({"Polars read_excel": lambda: pl.read_excel(out), "read": lambda: read_file(out)}, repeats)


def race(jobs: dict[str, Callable[[], object]], repeats: int) -> None:
    """Ratios are to the first job."""
    best = {name: np.full(2, np.inf) for name in jobs}
    for _ in range(repeats):  # in turn, so that a busy moment slows all alike
        for name, job in jobs.items():
            start = np.array([time.perf_counter(), time.process_time()])
            job()
            best[name] = np.minimum(best[name], np.array([time.perf_counter(), time.process_time()]) - start)
    print(f"{'best of ' + str(repeats):28}{'wall s':>8}{'ratio':>7}{'CPU s':>8}{'ratio':>7}")
    for name, seconds in best.items():
        ratios = seconds / next(iter(best.values()))
        print(f"{name:28}{seconds[0]:8.3f}{ratios[0]:7.2f}{seconds[1]:8.3f}{ratios[1]:7.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", nargs="?", type=Path, help="a CSV of order lines; without it, simulated ones")
    parser.add_argument("--map", action="append", default=[])
    parser.add_argument("--lines", type=int, default=500_000)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = arguments.file or Path(folder, "lines.csv.gz")
        if not arguments.file:
            write_table(wholesale_lines(arguments.lines), path)
        compare(path, arguments.map, arguments.repeats, Path(folder, "panel.csv"))
        if not arguments.file:
            compare_workbooks(
                wholesale_lines(arguments.lines // 10), arguments.repeats, Path(folder, "lines.xlsx")
            )


if __name__ == "__main__":
    main()
