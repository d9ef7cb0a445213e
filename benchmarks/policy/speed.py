"""Deciding for a large shop against its daily update, both through `Pricer`.

python -m benchmarks.policy.speed [--skus 10000]
"""

import argparse
import time
from collections.abc import Callable

from agent import Pricer
from connectors.simulated import Scenario, simulate


def timed(name: str, call: Callable[..., object], *arguments: object) -> float:
    wall, cpu = time.perf_counter(), time.process_time()
    call(*arguments)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{name:34}{wall:7.2f} s wall{cpu:7.2f} s CPU", flush=True)
    return cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skus", type=int, default=10_000)
    market, pricer = simulate(Scenario(skus=parser.parse_args().skus), seed=0), Pricer()
    timed("first fit", pricer.observe, market.panel())
    market.step()
    pricer.observe(market.panel(-1))  # loads what scoring needs
    market.step()
    update = timed("daily update", pricer.observe, market.panel(-1))
    decide = timed("decide, first day of a block", pricer.decide, market.today, market.context())
    market.step()
    timed("decide, later day of a block", pricer.decide, market.today, market.context())
    print(f"deciding takes {decide / update:.2f} of the update's CPU time")


if __name__ == "__main__":
    main()
