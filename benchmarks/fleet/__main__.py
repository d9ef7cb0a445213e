"""`python -m benchmarks.fleet TASK`. Needs `pricepilot[dask]`."""

import argparse
import logging
import os

from agent.logs import configure_logs
from agent.tuning import tune_process


def main() -> None:
    tune_process()  # as the daemon does, and before NumPy loads
    from benchmarks.fleet import kills, scale, soak, speed

    parser = argparse.ArgumentParser(prog="python -m benchmarks.fleet", description=__doc__)
    tasks = parser.add_subparsers(required=True)

    def task(run: object, about: str, **defaults: int | list[int] | None) -> None:
        options = tasks.add_parser(run.__name__, help=about)
        options.set_defaults(run=run)
        for name, value in defaults.items():
            kind = (
                {"type": int, "nargs": "+" if isinstance(value, list) else None} if value is not None else {}
            )
            options.add_argument(
                f"--{name.replace('_', '-')}", default=value, help=f"default: {value}", **kind
            )

    task(scale.shops, "a day of a small and of a large fleet", counts=[20, 200], skus=400)
    task(scale.workers, "one Dask worker against two; needs two idle cores", fits=40, rounds=5, skus=400)
    task(
        kills.kills, "kills at random points; a --store-url must be empty", count=100, seed=0, store_url=None
    )
    task(soak.soak, "a simulated year", days=365, skus=400, window=120)
    task(speed.commands, "every command, at these numbers of SKUs", sizes=[50, 3000])
    task(speed.stages, "every stage of a cycle, at these numbers of SKUs", sizes=[50, 400, 3000])
    options = vars(parser.parse_args())
    if any(name.upper().startswith("PRICEPILOT_") for name in os.environ):
        parser.error("unset the PRICEPILOT_ variables, which could send simulated shops to a real store")
    configure_logs(logging.ERROR)
    if found := options.pop("run")(**options):
        print(f"No fault found. Kills by stage: {dict(found)}")


if __name__ == "__main__":
    main()
