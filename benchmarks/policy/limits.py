"""Hostile shops, judged by a second reading of the limits in exact fractions.

python -m benchmarks.policy.limits [--cases 100000]
"""

import argparse
import math
import random
from collections import Counter
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from fractions import Fraction
from itertools import permutations

import numpy as np

from models.curves import BundleResponse, DemandCurves, Neighbours
from policies.advice import advise
from policies.economics import Costs, Discount
from policies.experiments import Plan, assign
from policies.guard import Write, WriteKind, check_writes
from policies.limits import Item, Limits
from policies.rules import POLICIES

SKUS, DRAWS = 50, 16
DAY = date(2026, 1, 1)
GRIDS = [("0.01", ()), ("0.01", ("0.9", "0.99")), ("1", ()), ("1", ("9",)), ("100", ("900",)), ("1000", ())]


def run(cases: int, seed: int = 0) -> Counter[str]:
    """A case is one SKU. It meets the policy, an experiment, and a price picked with no regard for limits."""
    rng, tally = random.Random(seed), Counter[str]()
    for shop in range(cases // SKUS):
        limits = _limits(rng)
        items, mistyped = _items(rng, limits)
        advice = advise(_curves(items, shop), items, limits, rng.choice(list(POLICIES.values())), shop)
        nudges = assign(Plan(tuple(item.sku for item in items), DAY, DAY, shop), items, limits, DAY).nudges
        wild = [Write(item.sku, _wild_price(rng, item, limits), WriteKind.PRICE, item.live) for item in items]
        refused = check_writes(wild, items, limits)
        nudged = [Write(each.sku, each.price, WriteKind.NUDGE, each.base) for each in nudges]
        late = check_writes(nudged, items, limits)
        for source, prices in {
            "suggestions": {each.sku: each.price for each in advice.suggestions},
            "nudges": {write.sku: write.price for write in nudged if write.sku not in late},
            "wild prices let through": {write.sku: write.price for write in wild if write.sku not in refused},
        }.items():
            tally[source] += len(prices)
            tally.update(f"PASSED {limit}" for limit in _passed(prices, items, limits, source == "nudges"))
            tally.update("PASSED mistyped cost" for sku in prices if sku in mistyped)
        tally.update(cases=len(items), **{"wild prices refused": len(refused)})
    return tally


def _limits(rng: random.Random) -> Limits:
    step, endings = rng.choice(GRIDS)
    return Limits(
        min_margin=_share(rng, 0, 0, 5, 15),
        max_step=_share(rng, 2, 5, 5, 15),
        max_drift=_share(rng, 5, 20, 20, 40),
        price_step=Decimal(step),
        endings=tuple(map(Decimal, endings)),
        max_variation_ratio=rng.choice([None, Decimal("1.5"), Decimal(5)]),
    )


def _share(rng: random.Random, *percents: int) -> Decimal:
    return Decimal(rng.choice(percents)) / 100


def _items(rng: random.Random, limits: Limits) -> tuple[list[Item], set[str]]:
    items: list[Item] = []
    mistyped = set()

    def sometimes(value: Decimal | int | str, chance: float = 0.1) -> Decimal | int | str | None:
        return value if rng.random() < chance else None

    for index in range(SKUS):
        price = limits.ending_cycle * rng.choice([9, 40, 130, 999, 4321]) + sum(limits.endings[:1])
        family, size = f"family {index}", 1
        if items and rng.random() < 0.2:
            family, size = items[-1].family, items[-1].pack_size * 2
            price = items[-1].price * 2 + limits.price_step * rng.randint(-3, 1)
        cost = price * rng.randint(20, 95) / 100
        confirmed = sometimes(cost, 0.5)
        if rng.random() < 0.05:
            cost = cost * rng.choice([Decimal("0.01"), 100])
            mistyped.add(str(index))
        offers = [
            Discount(rate=_share(rng, 5, 10, 50), cap=sometimes(price / 20, 0.5), group=rng.choice("ab")),
            Discount(amount=price * _share(rng, 5, 30), min_spend=price * rng.randint(0, 3), group="b"),
            Discount(rate=_share(rng, 10), min_quantity=2, group="c"),
        ]
        costs = Costs(
            cost,
            fee_rate=_share(rng, 0, 8, 20),
            subsidy=price * _share(rng, 0, 0, 10),
            order_fee=price * _share(rng, 0, 2),
            gift_cost=price * _share(rng, 0, 0, 3),
            return_rate=_share(rng, 0, 4),
            discounts=tuple(offer for offer in offers if rng.random() < 0.25),
        )
        items.append(
            Item(
                str(index),
                price,
                costs if rng.random() > 0.03 else None,
                anchor=price * rng.randint(82, 122) / 100,
                step_from=sometimes(price * rng.randint(95, 105) / 100),
                confirmed_cost=confirmed,
                product=f"listing {index // 2 if index % 6 < 2 else -index}",
                family=family,
                pack_size=size,
                min_price=sometimes(price * rng.randint(90, 103) / 100),
                max_price=sometimes(price * rng.randint(97, 110) / 100),
                stock=sometimes(rng.randint(0, 9)),
                changes_today=rng.choice([0] * 8 + [1, 2]),
                locked=rng.random() < 0.03,
                no_rise=rng.random() < 0.03,
                no_cut=rng.random() < 0.03,
                hold=sometimes("Paused.", 0.03),
            )
        )
    return items, mistyped


def _curves(items: list[Item], seed: int) -> DemandCurves:
    """Absurd elasticities, with a tenth of SKUs (and every twentieth shop) NaN or infinite."""
    rng, price = np.random.default_rng(seed), np.array([float(item.price) for item in items])
    shape = (DRAWS, SKUS)
    elasticity = rng.choice([-40, -6, -2.5, -1, 0, 3], SKUS) + rng.normal(size=shape)
    broken = rng.random(SKUS) < (0.1 if seed % 20 else 1)
    elasticity[:, broken] = rng.choice([np.nan, np.inf, -np.inf], broken.sum())
    zeros, terms = np.zeros(shape), np.zeros((*shape, 3))
    return DemandCurves(
        *(tuple(item.sku for item in items), price, price * 0.5, price * 2, np.full(SKUS, 5.0)),
        *(rng.lognormal(0, 2, shape), elasticity, rng.normal(-1, 2, shape), zeros - 1, zeros, zeros),
        bundle=BundleResponse(terms, terms),
        neighbours=(Neighbours(np.arange(SKUS) // 10, np.full(SKUS, 0.1), zeros + 0.3),),
    )


def _wild_price(rng: random.Random, item: Item, limits: Limits) -> Decimal:
    if rng.random() < 0.05:
        return Decimal(rng.choice(["NaN", "Infinity", "-1", "0", "1e30", "0.0001"]))
    price = item.price * rng.randint(850, 1150) / 1000
    return price if rng.random() < 0.1 else price - price % limits.ending_cycle + sum(limits.endings[:1])


def _headroom(price: Decimal, costs: Costs, limits: Limits) -> Fraction:
    paid, off = Fraction(price), dict[str, Fraction]()
    for offer in costs.discounts:
        basket = max(paid * offer.min_quantity, Fraction(offer.min_spend))
        saving = basket * Fraction(offer.rate)
        saving = Fraction(offer.amount) + (saving if offer.cap is None else min(saving, Fraction(offer.cap)))
        off[offer.group] = max(off.get(offer.group, Fraction(0)), saving * paid / basket)
    takings = max(0, paid - sum(off.values())) + Fraction(costs.subsidy)
    left = takings * Fraction(1 - costs.fee_rate) * Fraction(1 - costs.return_rate)
    left -= Fraction(costs.unit_cost + costs.gift_cost + costs.order_fee)
    return left - Fraction(limits.min_margin * (price + costs.subsidy))


def _passed(prices: dict[str, Decimal], items: list[Item], limits: Limits, nudged: bool) -> Iterator[str]:
    changed = [item for item in items if prices.get(item.sku, item.price) != item.price]
    for item in changed:
        price = prices[item.sku]
        if item.costs is None or not price.is_finite():
            yield "no cost or no price"
            continue
        start = item.price if nudged else item.step_from or item.price
        just_under = max(item.price, price - limits.ending_cycle)
        first_over_floor = price > item.price and _headroom(just_under, item.costs, limits) < 0
        step = limits.max_nudge if nudged else limits.max_step
        kept = {
            "floor": _headroom(price, item.costs, limits) >= 0,
            "own range": (item.min_price or 0) <= price + item.costs.subsidy <= (item.max_price or math.inf),
            "step": abs(price - start) <= step * start or first_over_floor,
            "drift": abs(price - item.anchor) <= limits.max_drift * item.anchor,
            "changes": item.changes_today < limits.max_changes_per_day,
            "currency step": price > 0 and price % limits.price_step == 0,
            "ending": not limits.endings or price % limits.ending_cycle in limits.endings,
            "pause or lock": not (item.hold or item.locked),
            "promotion": not (item.no_rise if price > item.price else item.no_cut),
        }
        yield from (limit for limit, holds in kept.items() if not holds)
    after = {item.sku: item.price for item in items} | prices
    for low, high in permutations(items, 2):
        if low.product == high.product and limits.max_variation_ratio:
            allowed = max(Fraction(limits.max_variation_ratio), Fraction(high.price) / Fraction(low.price))
            if Fraction(after[high.sku]) > allowed * Fraction(after[low.sku]):
                yield "variation ratio"
        if low.family == high.family and low.pack_size < high.pack_size:
            was_dearer = high.price * low.pack_size > low.price * high.pack_size
            if not was_dearer and after[high.sku] * low.pack_size > after[low.sku] * high.pack_size:
                yield "pack order"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=100_000)
    tally = run(parser.parse_args().cases)
    for name, count in tally.items():
        print(f"{name:26}{count:9,}")
    print(f"{'limits passed':26}{sum(count for name, count in tally.items() if 'PASSED' in name):9,}")


if __name__ == "__main__":
    main()
