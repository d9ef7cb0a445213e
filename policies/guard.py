"""The last check before a price goes live: exact arithmetic, and nothing taken on trust from a policy."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum

from policies.economics import LARGEST_PRICE, plain
from policies.limits import Item, Limit, Limits


class WriteKind(StrEnum):
    PRICE = "price"  # a new base price
    NUDGE = "nudge"
    RESTORE = "restore"  # a rollback, or the end of a nudge


@dataclass(frozen=True, slots=True)
class Write:
    sku: str
    price: Decimal
    kind: WriteKind
    replaces: Decimal  # the price believed to be live


@dataclass(frozen=True, slots=True)
class Breach:
    limit: Limit
    detail: str


def check_writes(writes: Iterable[Write], items: Sequence[Item], limits: Limits) -> dict[str, Breach]:
    """The writes that must not be made, by SKU. `items` is the whole shop.

    >>> from policies.economics import Costs
    >>> mug = Item("mug", Decimal(100), Costs(Decimal(50)))
    >>> cut = Write("mug", Decimal(90), WriteKind.PRICE, replaces=Decimal(100))
    >>> check_writes([cut], [mug], Limits())["mug"].detail
    '90 is more than 5% from 100, the price before this step.'
    """
    by_sku = {item.sku: item for item in items}
    refused: dict[str, Breach] = {}
    passed: dict[str, Write] = {}
    for write in writes:
        if write.sku not in by_sku:
            refused[write.sku] = Breach(Limit.VALID_PRICE, "The shop lists no such SKU.")
        elif write.sku in passed or write.sku in refused:
            passed.pop(write.sku, None)
            refused[write.sku] = Breach(Limit.VALID_PRICE, "Two prices were given for one SKU.")
        elif breach := next(_own_breaches(write, by_sku[write.sku], limits), None):
            refused[write.sku] = breach
        else:
            passed[write.sku] = write

    listings, families = _grouped(items, "product"), _grouped(items, "family")
    # Refusing one write can leave a sibling's out of line, so look again until nothing changes.
    while True:
        after = {item.sku: passed[item.sku].price if item.sku in passed else item.live for item in items}
        clashes = [clash for group in listings for clash in _variation_breaches(group, after, limits)]
        # Undoing the agent's own change may bring back an order of packs that the seller chose.
        clashes += [
            (sku, breach)
            for group in families
            for sku, breach in _pack_breaches(group, after, limits)
            if sku in passed and passed[sku].kind is not WriteKind.RESTORE
        ]
        if not clashes:
            return refused
        for sku, breach in clashes:
            passed.pop(sku, None)
            refused[sku] = breach


def check_live(items: Iterable[Item], limits: Limits) -> dict[str, Breach]:
    """Live prices that today's costs, fees, vouchers or own limits no longer allow."""
    found = {item.sku: next(_level_breaches(item.live, item, limits), None) for item in items}
    return {sku: breach for sku, breach in found.items() if breach}


def _own_breaches(write: Write, item: Item, limits: Limits) -> Iterator[Breach]:
    """Callers stop at the first breach, so each check may rely on those before it."""
    price, money = write.price, limits.money
    if not all(value.is_finite() and 0 < value < LARGEST_PRICE for value in (price, item.price)):
        yield Breach(Limit.VALID_PRICE, f"{price} is not a price.")
    if write.replaces != item.live:
        yield Breach(Limit.PERSON, f"The price is now {money(item.live)}, not {money(write.replaces)}.")
    if item.locked:
        yield Breach(Limit.LOCK, "A promotion has locked this price.")
    if price % limits.price_step:
        yield Breach(Limit.ROUNDING, f"{money(price)} is not a multiple of {money(limits.price_step)}.")
    if write.kind is WriteKind.RESTORE:
        for breach in _level_breaches(price, item, limits):
            if (price > item.live) == (breach.limit is Limit.MAXIMUM):
                yield breach
        return

    if item.hold:
        yield Breach(Limit.PAUSE, item.hold)
    if doubt := item.cost_doubt:
        yield Breach(Limit.COST, doubt)
    if item.changes_today >= limits.max_changes_per_day:
        yield Breach(Limit.CHANGES, f"Today's {limits.max_changes_per_day} changes have been used.")
    if (item.no_rise and price > item.price) or (item.no_cut and price < item.price):
        yield Breach(Limit.PROMOTION, "This change would be held against a coming promotion.")
    if limits.endings and price % limits.ending_cycle not in limits.endings:
        yield Breach(Limit.ROUNDING, f"{money(price)} does not have an allowed ending.")
    yield from _level_breaches(price, item, limits)
    yield from _too_far(Limit.DRIFT, price, item.anchor or item.price, limits)
    if write.kind is WriteKind.NUDGE:
        yield from _too_far(Limit.NUDGE, price, item.price, limits)
    elif price != item.price and not _just_restores_margin(price, item, limits):
        yield from _too_far(Limit.STEP, price, item.step_from or item.price, limits)


def _level_breaches(price: Decimal, item: Item, limits: Limits) -> Iterator[Breach]:
    money = limits.money
    if item.costs and item.costs.headroom(price, limits.min_margin) < 0:
        left = f"{money(round(item.costs.worst_margin(price), 2))} a unit after costs, fees and offers"
        yield Breach(Limit.MARGIN, f"{money(price)} leaves {left}, which is under the lowest margin.")
    price += item.subsidy
    if item.min_price is not None and price < item.min_price:
        yield Breach(Limit.MINIMUM, f"{money(price)} is under the minimum of {money(item.min_price)}.")
    if item.max_price is not None and price > item.max_price:
        yield Breach(Limit.MAXIMUM, f"{money(price)} is over the maximum of {money(item.max_price)}.")


def _too_far(limit: Limit, price: Decimal, start: Decimal, limits: Limits) -> Iterator[Breach]:
    share, origin = {
        Limit.DRIFT: (limits.max_drift, "the last price that a person set"),
        Limit.NUDGE: (limits.max_nudge, "the price without its nudge"),
        Limit.STEP: (limits.max_step, "the price before this step"),
    }[limit]
    if abs(price - start) > share * start:
        far = f"more than {plain(share * 100)}% from {limits.money(start)}"
        yield Breach(limit, f"{limits.money(price)} is {far}, {origin}.")


def _just_restores_margin(price: Decimal, item: Item, limits: Limits) -> bool:
    """The floor outranks the step size, but only as far as the first price that clears it."""
    below = price - limits.ending_cycle
    return (
        item.costs is not None
        and price > item.price
        and item.costs.headroom(max(below, item.price), limits.min_margin) < 0
    )


def _grouped(items: Sequence[Item], field: str) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        if (key := getattr(item, field)) is not None:
            groups[key].append(item)
    return [group for group in groups.values() if len(group) > 1]


def _variation_breaches(
    listing: list[Item], after: Mapping[str, Decimal], limits: Limits
) -> Iterator[tuple[str, Breach]]:
    if limits.max_variation_ratio is None:
        return
    ratio = limits.max_variation_ratio
    cheapest, dearest = min(after[item.sku] for item in listing), max(after[item.sku] for item in listing)
    for item in listing:
        price = after[item.sku]
        if (price > item.live and price > ratio * cheapest) or (
            price < item.live and price * ratio < dearest
        ):
            yield item.sku, Breach(Limit.VARIATIONS, f"Variations would be over {plain(ratio)} times apart.")


def _pack_breaches(
    family: list[Item], after: Mapping[str, Decimal], limits: Limits
) -> Iterator[tuple[str, Breach]]:
    for small in family:
        for large in family:
            if large.pack_size <= small.pack_size:
                continue
            ceiling = after[small.sku] * large.pack_size / small.pack_size
            if large.price * small.pack_size > small.price * large.pack_size:
                # Dearer per unit already: the gap may stay, give or take rounding, but not grow.
                ceiling = after[small.sku] * large.price / small.price + limits.ending_cycle
            if after[large.sku] > ceiling:
                breach = Breach(Limit.PACK_ORDER, f"{large.sku} would be dearer per unit than {small.sku}.")
                if after[large.sku] > large.live:
                    yield large.sku, breach
                if after[small.sku] < small.live:
                    yield small.sku, breach
