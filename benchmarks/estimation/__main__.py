"""`python -m benchmarks.estimation [accuracy|speed|scale]`. The EconML peers need `pricepilot[peers]`."""

import argparse
from pathlib import Path

import polars as pl

from benchmarks.estimation import accuracy, speed
from benchmarks.estimation.methods import METHODS, PEERS


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.estimation", description=__doc__)
    parser.add_argument("task", nargs="?", default="accuracy", choices=["accuracy", "speed", "scale"])
    parser.add_argument("--methods", nargs="+", default=list(METHODS), choices=METHODS)
    parser.add_argument("--scenarios", nargs="+", default=accuracy.CASES, choices=accuracy.CASES)
    parser.add_argument("--seeds", type=int, default=20, help="shops for each scenario")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the peers' estimates")
    parser.add_argument("--skus", nargs="+", type=int, help="speed: 400; scale: 1000 10000")
    options = parser.parse_args()

    if options.task == "accuracy":
        seeds = range(options.first_seed, options.first_seed + options.seeds)
        table = accuracy.summarise(accuracy.measure(options.scenarios, options.methods, seeds, options.cache))
    elif options.task == "speed":
        table = speed.compare((options.skus or [400])[0], [name for name in options.methods if name in PEERS])
    else:
        table = speed.scale(options.skus or [1000, 10_000])
    style = {"tbl_hide_column_data_types": True, "tbl_hide_dataframe_shape": True, "float_precision": 3}
    with pl.Config(tbl_formatting="MARKDOWN", tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, **style):
        print(table)


if __name__ == "__main__":
    main()
