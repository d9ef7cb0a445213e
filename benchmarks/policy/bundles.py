"""True profit from the bundles that each method chooses, against offering none.

python -m benchmarks.policy.bundles [--shops 20] [--scenario confounded]
"""

import argparse
from dataclasses import replace

import numpy as np

from agent.panel_items import money
from connectors.simulated import SCENARIOS, Market, Offers, simulate
from connectors.simulated.catalogue import FEE_RATE
from models.curves import Floats
from models.mahcem import fit
from policies.advice import DRAWS
from policies.economics import Costs
from policies.limits import Item, Limits
from policies.promotions.bundles import plan_bundles


def gains(market: Market) -> dict[str, Floats]:
    """For each method, every SKU's gain as a share of the shop's profit."""
    posterior, plain = fit(market.panel()), Offers.plain(market.regular_price)
    items = [
        Item(sku, money(price), Costs(money(cost), money(FEE_RATE)))
        for sku, price, cost in zip(market.skus, plain.price, market.catalogue.unit_cost, strict=True)
    ]
    chosen = {
        name: {each.sku: (each.min_quantity, each.discount) for each in plan_bundles(curves, items, Limits())}
        for name, curves in (("pricepilot", posterior.curves(DRAWS, 0)), ("plug-in", posterior.curves(0, 0)))
    }
    chosen["2 for 10% off"] = dict.fromkeys(market.skus, (2, 0.1))
    without, result = market.expected_profit(plain, settled=True), {}
    for name, bundles in chosen.items():
        quantity, discount = np.array([bundles.get(sku, (0, 0)) for sku in market.skus]).T
        offers = replace(plain, bundle_min_qty=quantity.astype(int), bundle_discount=discount)
        result[name] = (market.expected_profit(offers, settled=True) - without) / without.sum()
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shops", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--scenario", choices=SCENARIOS, default="confounded")
    options = parser.parse_args()
    scenario, first = replace(SCENARIOS[options.scenario], days=300), options.first_seed
    shops = [gains(simulate(scenario, seed)) for seed in range(first, first + options.shops)]
    print(f"{'':16}{'mean gain':>12}{'worst tenth':>13}{'lost on SKUs that lose':>24}")
    for name in shops[0]:
        by_sku = np.array([shop[name] for shop in shops])
        totals = np.sort(by_sku.sum(1))
        worst, lost = totals[: max(1, len(totals) // 10)].mean(), np.minimum(by_sku, 0).sum(1).mean()
        print(f"{name:16}{totals.mean():12.2%}{worst:13.2%}{lost:24.2%}")


if __name__ == "__main__":
    main()
