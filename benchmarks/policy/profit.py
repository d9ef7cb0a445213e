"""The share of an oracle's profit gain that each method captures in closed loop.

python -m benchmarks.policy.profit [--shops 8] [--scenario confounded] [--methods pricepilot forest bandit]
"""

import argparse
import copy
from dataclasses import replace

import numpy as np

from benchmarks.policy.sellers import BanditPerSku, ForestPlugIn, Oracle, Ours, Seller, Steady, offers_at
from connectors.simulated import SCENARIOS, Market, simulate
from models.curves import Floats

HISTORY_DAYS, DAYS = 300, 90
METHODS = {"pricepilot": Ours, "forest": ForestPlugIn, "bandit": BanditPerSku}


def play(history: Market, seller: Seller, days: int = DAYS) -> Floats:
    """Each day's expected profit. Sellers learn from noisy sales, but are not judged on their luck."""
    market, profits = copy.deepcopy(history), []
    for day in range(days):
        offers = offers_at(market, *seller.prices(market, day))
        profits.append(market.expected_profit(offers).sum())
        market.step(offers)
    return np.array(profits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shops", type=int, default=8)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--scenario", choices=SCENARIOS, default="confounded")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    options = parser.parse_args()
    methods = {"oracle": Oracle} | {name: METHODS[name] for name in options.methods}

    steady, gains = [], {name: [] for name in methods}
    for seed in range(options.first_seed, options.first_seed + options.shops):
        history = simulate(replace(SCENARIOS[options.scenario], days=HISTORY_DAYS), seed)
        steady.append(play(history, Steady(history)))
        for name, method in methods.items():
            gains[name].append(play(history, method(history)) - steady[-1])
        print(
            f"shop {seed}:",
            {name: f"{gain[-1].sum() / steady[-1].sum():+.1%}" for name, gain in gains.items()},
            flush=True,
        )

    best = np.array(gains["oracle"])
    print(f"{'share of the oracle gain':26}{'90 days':>9}{'last 30':>9}{'worst shop':>12}")
    for name, gain in gains.items():
        shares = np.sum(gain, axis=1) / best.sum(1)
        late = np.array(gain)[:, -30:].sum(1) / best[:, -30:].sum(1)
        print(f"{name:26}{shares.mean():9.0%}{late.mean():9.0%}{shares.min():12.0%}")


if __name__ == "__main__":
    main()
