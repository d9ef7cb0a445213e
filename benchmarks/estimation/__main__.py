"""`python -m benchmarks.estimation [TASK]`. The EconML peers need `pricepilot[peers]`."""

import argparse
from pathlib import Path

import polars as pl

from benchmarks.estimation import accuracy, agreement, speed
from benchmarks.estimation.ablations import ABLATIONS
from benchmarks.estimation.methods import METHODS, PEERS

TASKS = ("accuracy", "ablation", "nuts", "warm", "speed", "scale")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.estimation", description=__doc__)
    parser.add_argument("task", nargs="?", default="accuracy", choices=TASKS)
    parser.add_argument("--methods", nargs="+", default=["mahcem", *PEERS], choices=METHODS)
    parser.add_argument(
        "--scenarios", nargs="+", choices=accuracy.CASES, help="accuracy: all; else confounded"
    )
    parser.add_argument("--seeds", type=int, default=20, help="shops for each scenario")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the peers' estimates")
    parser.add_argument(
        "--skus", nargs="+", type=int, help="nuts: 16; warm and speed: 400; scale: 1000 10000"
    )
    options = parser.parse_args()

    seeds = range(options.first_seed, options.first_seed + options.seeds)
    cases = options.scenarios or (accuracy.CASES if options.task == "accuracy" else ["confounded"])
    if options.task in ("accuracy", "ablation"):
        methods = options.methods if options.task == "accuracy" else ["mahcem", *ABLATIONS]
        table = accuracy.summarise(accuracy.measure(cases, methods, seeds, options.cache))
    elif options.task == "nuts":
        table = agreement.with_nuts(cases, seeds, (options.skus or [16])[0])
    elif options.task == "warm":
        table = agreement.after_warm_updates(cases, seeds, (options.skus or [400])[0])
    elif options.task == "speed":
        table = speed.compare((options.skus or [400])[0], [name for name in options.methods if name in PEERS])
    else:
        table = speed.scale(options.skus or [1000, 10_000])
    style = {"tbl_hide_column_data_types": True, "tbl_hide_dataframe_shape": True, "float_precision": 3}
    with pl.Config(tbl_formatting="MARKDOWN", tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, **style):
        print(table)


if __name__ == "__main__":
    main()
