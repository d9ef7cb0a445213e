"""How soon `health()` notices that every elasticity has moved by 1.0, and how often it cries wolf.

python -m benchmarks.policy.drift [--shops 20] [--every 7]

The simulated seller sets the prices and nudges every SKU. Each shop runs 180 quiet days; copies of it taken
along the way have their elasticities moved, down and up in turn, and run 28 days more.
"""

import argparse
import copy
from dataclasses import replace

from benchmarks.policy.sellers import Ours
from connectors.simulated import SCENARIOS, Market, simulate

QUIET_DAYS, DEADLINE = 180, 28
CHANGE_DAYS = (0, 56, 112)


def watch(market: Market, ours: Ours, days: int, every: int) -> bool:
    """Whether the alarm was ever on. It stands for 14 days, so a weekly look misses none."""
    alarmed = False
    for day in range(1, days + 1):
        market.step()
        if day % every == 0 or day == days:
            ours.observe(market)
            alarmed |= ours.pricer.health().drifting
    return alarmed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shops", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--every", type=int, choices=range(1, 8), default=7, help="days between updates")
    parser.add_argument("--scenario", choices=SCENARIOS, default="confounded")
    options = parser.parse_args()

    false_alarms, caught = [], []
    for seed in range(options.first_seed, options.first_seed + options.shops):
        market = simulate(replace(SCENARIOS[options.scenario], days=300), seed)
        ours, alarmed = Ours(market), False
        ours.observe(market)
        for start, end in zip(CHANGE_DAYS, (*CHANGE_DAYS[1:], QUIET_DAYS), strict=True):
            changed, watcher = copy.deepcopy((market, ours))
            changed.shift_elasticities((-1.0) ** (len(caught) + 1))
            caught.append(watch(changed, watcher, DEADLINE, options.every))
            alarmed |= watch(market, ours, end - start, options.every)
        false_alarms.append(alarmed)
        print(
            f"after shop {seed}: {sum(caught)} of {len(caught)} changes caught within {DEADLINE} days; "
            f"{sum(false_alarms)} of {len(false_alarms)} shops had a false alarm in {QUIET_DAYS} days",
            flush=True,
        )


if __name__ == "__main__":
    main()
