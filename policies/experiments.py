"""Standing plans of small random price changes, and each block's assignment."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import numpy as np

from models.curves import DemandCurves, Floats
from models.posterior.result import Z_90
from policies.band import keep_pack_order, live_band
from policies.draws import draw_groups, uniform
from policies.gate import SCORED_DAYS, STANDARD_ERROR
from policies.guard import Breach, Write, WriteKind, check_writes
from policies.limits import Item, Limits
from policies.monitoring import MEMORY
from policies.rounding import PriceGrid
from policies.shelf import Shelf, column

SIZES_TRIED = 9
LOPSIDED = 0.25  # the most that rounding may shift a pair's centre, as a share of the nudge
BLOCK_INFLATION = 1.15  # of variance: days in one block err together


@dataclass(frozen=True)
class Plan:
    """Listings next to each other in `skus` are paired: in each block one goes up and the other down."""

    skus: tuple[str, ...]
    starts: date
    ends: date
    seed: int
    smallest: float = 0.03  # in log price; each nudge is the largest that its limits leave room for
    largest: float = 0.05

    def __post_init__(self) -> None:
        if self.ends < self.starts:
            raise ValueError(f"the plan ends on {self.ends}, before it starts on {self.starts}")
        if not 0 < self.smallest <= self.largest <= 0.25:
            raise ValueError("nudge sizes must be above 0 and at most 25%, the smaller one first")


@dataclass(frozen=True, slots=True)
class Nudge:
    sku: str
    base: Decimal
    price: Decimal
    perturbation: float  # log price minus its expectation, after rounding


@dataclass(frozen=True)
class Assignment:
    block: int
    nudges: list[Nudge]
    skipped: dict[str, str]


@dataclass(frozen=True)
class Preview:
    skus: int
    skipped: dict[str, str]
    cost: float  # profit given up over the whole plan, against steady prices
    cost_share: float
    standard_error: float  # of the shop's elasticity, from this plan alone
    days_to_gate: int | None
    summary: str


def draft_plan(
    curves: DemandCurves,
    items: Sequence[Item],
    starts: date,
    ends: date,
    seed: int,
    skus: Collection[str] | None = None,
    smallest: float = 0.03,
    largest: float = 0.05,
) -> Plan:
    """A plan that pairs listings of one category and like sales, so that shared swings cancel."""
    sales = dict(zip(curves.skus, np.nan_to_num(curves.base_units.mean(0)).tolist(), strict=True))
    wanted = {item.sku for item in items} if skus is None else set(skus)
    if unknown := wanted - {item.sku for item in items}:
        raise ValueError(f"the shop lists no SKU {min(unknown)!r}")
    ranked = sorted(items, key=lambda item: (item.category or "", -sales.get(item.sku, 0), item.sku))
    return Plan(
        tuple(item.sku for item in ranked if item.sku in wanted), starts, ends, seed, smallest, largest
    )


def assign(plan: Plan, items: Sequence[Item], limits: Limits, day: date) -> Assignment:
    """The nudges of the block that holds `day`. Call it once base prices are settled.

    >>> from policies.economics import Costs
    >>> items = [Item(sku, Decimal(200), Costs(Decimal(90))) for sku in ("cup", "mug")]
    >>> plan = Plan(("cup", "mug"), date(2026, 1, 1), date(2026, 3, 1), seed=1)
    >>> nudges = assign(plan, items, Limits(price_step=Decimal(1)), date(2026, 1, 5)).nudges
    >>> sorted(int(nudge.price) for nudge in nudges)
    [191, 210]
    """
    block = (day - plan.starts).days // limits.block_days
    if not plan.starts <= day <= plan.ends:
        return Assignment(block, [], {})
    (sides, skipped), rises = both_sides(plan, items, limits), tosses(plan, items, block)
    return Assignment(block, [up if rises[up.sku] else down for down, up in sides], skipped)


def tosses(plan: Plan, items: Sequence[Item], block: int) -> dict[str, bool]:
    """Whether each of the plan's SKUs goes up in that block."""
    group_of = draw_groups(items)
    order = list(dict.fromkeys(group_of.get(sku, sku) for sku in plan.skus))
    rises = {
        group: (uniform(plan.seed, block, place // 2) < 0.5) == (place % 2 == 0)
        for place, group in enumerate(order)
    }
    return {sku: rises[group_of.get(sku, sku)] for sku in plan.skus}


def both_sides(
    plan: Plan, items: Sequence[Item], limits: Limits
) -> tuple[list[tuple[Nudge, Nudge]], dict[str, str]]:
    """The two nudges that a draw chooses between for each SKU, and why other SKUs have none."""
    pairs, skipped = _price_pairs(plan, items, limits)
    sides = []
    for item in items:
        if item.sku in pairs:
            low, high = pairs[item.sku]
            size = math.log(high / low) / 2
            sides.append((Nudge(item.sku, item.price, low, -size), Nudge(item.sku, item.price, high, size)))
    return sides, skipped


def preview(
    plan: Plan, curves: DemandCurves, items: Sequence[Item], limits: Limits, period_days: int = 1
) -> Preview:
    """What a plan should cost and teach, at today's prices."""
    pairs, skipped = _price_pairs(plan, items, limits)
    shelf, days = Shelf(curves, items, period_days), (plan.ends - plan.starts).days + 1
    low, high = np.array([pairs.get(sku, (np.nan, np.nan)) for sku in curves.skus], float).reshape(-1, 2).T
    loss = (shelf.profit(np.sqrt(low * high)) - (shelf.profit(low) + shelf.profit(high)) / 2).mean(0)
    daily_cost, profit = max(0.0, float(np.nansum(loss))), float(np.nansum(shelf.profit_now.mean(0)))
    units = shelf.demand(shelf.price).mean(0)
    per_sku = (np.log(high / low) / 2) ** 2 * units / (1 + units / curves.dispersion)
    information = float(np.nansum(per_sku)) / BLOCK_INFLATION
    if information <= 0:
        return Preview(len(pairs), skipped, 0, 0, math.inf, None, "No SKU with sales can be nudged.")

    needed = math.ceil(1 / (STANDARD_ERROR**2 * information))
    standard_error, share = (information * days) ** -0.5, daily_cost / profit if profit > 0 else 0
    summary = (
        f"Nudging {len(pairs):,} SKUs for {days} days should cost about "
        f"{limits.money(Decimal(round(daily_cost * days)))} ({share:.1%} of profit). It should pin down "
        f"what a 1% rise costs the shop in sales to ±{Z_90 * standard_error:.1f}%. "
        "That corrects what sales history says about every SKU; it says little about one slow SKU alone. "
    )
    wait = max(needed, SCORED_DAYS) if needed <= MEMORY else None
    if wait is not None:
        summary += f"Closed loop needs about {wait} days of it."
    else:
        size = plan.largest * math.sqrt(needed / MEMORY)
        summary += f"That is not enough evidence for closed loop, which needs nudges of about {size:.0%}."
    return Preview(len(pairs), skipped, daily_cost * days, share, standard_error, wait, summary)


def _obstacle(item: Item) -> str | None:
    if item.locked:
        return "A promotion has locked the price."
    if item.no_rise or item.no_cut:
        return "It is about to join a promotion."
    if item.stock is not None and item.stock <= 0:
        return "It is out of stock."
    return item.hold or item.cost_doubt


def _price_pairs(
    plan: Plan, items: Sequence[Item], limits: Limits
) -> tuple[dict[str, tuple[Decimal, Decimal]], dict[str, str]]:
    """Each SKU's low and high price, and why others have none.

    Both sides must pass the guard before the coin is tossed; clipping one afterwards would bias the nudge.
    """
    planned, grid = set(plan.skus), PriceGrid(limits)
    skipped = dict.fromkeys(planned - {item.sku for item in items}, "It is no longer listed.")
    skipped |= {item.sku: why for item in items if item.sku in planned and (why := _obstacle(item))}
    sides = _widest_sides(plan, items, limits)
    keep_pack_order(sides, items, grid)
    pairs = {}
    for item, (low, high) in zip(items, sides.T.tolist(), strict=True):
        if item.sku in planned and item.sku not in skipped:
            if low < float(item.price) < high:
                pairs[item.sku] = (grid.money(low), grid.money(high))
            else:
                skipped[item.sku] = "Limits and rounding leave no room on both sides of the price."

    # Judge from base prices, so that the last block's draw can't decide who takes part in this one.
    at_rest = [item.at_rest() for item in items]
    base = {item.sku: item.price for item in items}
    while True:
        refused: dict[str, Breach] = {}
        for side in (0, 1):
            writes = [Write(sku, pair[side], WriteKind.NUDGE, base[sku]) for sku, pair in pairs.items()]
            refused |= check_writes(writes, at_rest, limits)
        if not refused:
            return pairs, skipped
        skipped |= {sku: breach.detail for sku, breach in refused.items()}
        pairs = {sku: pair for sku, pair in pairs.items() if sku not in refused}


def _widest_sides(plan: Plan, items: Sequence[Item], limits: Limits) -> Floats:
    """[low or high, sku]; NaN where no pair of the plan's size fits."""
    grid, band = PriceGrid(limits), live_band(items, limits)
    price = column(items, lambda item: item.price)
    largest = min(plan.largest, math.log1p(limits.max_nudge))
    room = np.fmin(np.fmin(band.high / price, price / np.maximum(band.low, 1e-12)), math.exp(largest))
    family_room: dict[str | None, float] = defaultdict(lambda: math.inf)
    for item, own in zip(items, room.tolist(), strict=True):
        family_room[item.family] = min(family_room[item.family], own)
    room = np.where([item.family is None for item in items], room, [family_room[i.family] for i in items])

    sides = np.full((2, len(items)), np.nan)
    for size in np.linspace(plan.smallest, largest, SIZES_TRIED):
        reach = np.minimum(math.exp(size), room)
        high = grid.down(price * reach)
        with np.errstate(all="ignore"):
            low = np.maximum(grid.nearest(price**2 / high), grid.up(price / room))
            up, down = np.log(high / price), np.log(price / low)
            fits = (up + down >= 2 * plan.smallest - 1e-9) & (np.abs(up - down) <= LOPSIDED * (up + down))
        sides = np.where(fits, [low, high], sides)
    return sides
