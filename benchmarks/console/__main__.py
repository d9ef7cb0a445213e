"""python -m benchmarks.console [routes|commands|queue] [--keep FOLDER]"""

import argparse
import logging
import shutil
import tempfile
from pathlib import Path

from agent.logs import configure_logs
from agent.tuning import tune_process
from benchmarks.console import stores
from benchmarks.console.commands import time_commands
from benchmarks.console.queue import time_queue
from benchmarks.console.routes import time_routes
from benchmarks.fleet.shops import show

TIMERS = {"routes": time_routes, "commands": time_commands}


def main() -> None:
    tune_process()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=(*TIMERS, "queue"), default="routes")
    parser.add_argument(
        "--keep", type=Path, help="build the installations here once, and reuse them that day"
    )
    options = parser.parse_args()
    configure_logs(logging.ERROR)

    with tempfile.TemporaryDirectory() as scratch:
        if options.part == "queue":
            time_queue(Path(scratch))
            return
        columns = []
        for name, size in (("small", stores.SMALL), ("large", stores.LARGE)):
            built = (options.keep or Path(scratch)) / name
            if not built.exists():
                stores.build(built, size)
            columns.append(TIMERS[options.part](shutil.copytree(built, Path(scratch) / f"{name}-in-use")))
    small, large = columns
    rows = [
        (name, *map(round, (small[name].usual, each.usual, each.first, each.cpu)))
        for name, each in large.items()
    ]
    show(("ms", "small", "large", "large, first time", "large, CPU"), sorted(rows, key=lambda row: -row[2]))


if __name__ == "__main__":
    main()
