"""From demand curves, costs and limits to ranked price suggestions."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import StrEnum

import numpy as np

from models.curves import Codes, DemandCurves, Floats
from policies.band import Band, base_band, groups, keep_pack_order
from policies.economics import Costs, plain
from policies.guard import Write, WriteKind, check_live, check_writes
from policies.limits import Item, Limit, Limits
from policies.rounding import PriceGrid
from policies.rules import POLICIES, Policy
from policies.shelf import Flags, Shelf

DRAWS = 128
CANDIDATES = 11
BEYOND_SEEN = 1.1  # a curve is trusted this far past the prices it has seen


class Withheld(StrEnum):
    """Why a SKU has no suggestion."""

    HELD = "paused or held"
    NO_COST = "no cost"
    DOUBTFUL_COST = "cost waits for confirmation"
    LOCKED = "price locked by a promotion"
    OUT_OF_STOCK = "out of stock"
    NO_ESTIMATE = "no demand estimate yet"
    UNDER_FLOOR = "under its margin floor, and the limits allow no price that clears it"
    NO_ROOM = "the limits allow no better price"
    TRIVIAL = "no change is worth making"


@dataclass(frozen=True, slots=True)
class Suggestion:
    sku: str
    current_price: Decimal
    price: Decimal
    unit_cost: Decimal
    gain: float  # to the whole shop, per day, once demand has settled
    gain_lower: float  # 90% interval
    gain_upper: float
    chance_of_loss: float
    units_change: float
    elasticity: float
    reason: str
    limit: Limit | None  # what stopped the price from going further


@dataclass(frozen=True)
class Advice:
    suggestions: list[Suggestion]
    withheld: dict[str, Withheld]


def advise(
    curves: DemandCurves,
    items: Sequence[Item],
    limits: Limits,
    policy: Policy = POLICIES["thompson"],
    seed: int = 0,
    min_gain: float = 0.002,
    period_days: int = 1,
) -> Advice:
    """Suggest the next base prices. A gain under `min_gain` of the SKU's own profit is withheld."""
    withheld = {item.sku: why for item in items if (why := _obstacle(item))}
    # Missing costs and broken posteriors travel as NaN, and are sorted out by `usable`.
    with np.errstate(all="ignore"):
        choice = _Choice(Shelf(curves, items, period_days), limits, set(withheld))
        suggestions = choice.suggestions(choice.pick(policy, seed, min_gain))

    live = {item.sku: item.live for item in items}
    writes = [Write(each.sku, each.price, WriteKind.PRICE, live[each.sku]) for each in suggestions]
    refused = check_writes(writes, items, limits)
    suggestions = sorted((each for each in suggestions if each.sku not in refused), key=lambda s: -s.gain)

    settled = withheld.keys() | {each.sku for each in suggestions}
    rest = [item for item in items if item.sku not in settled]
    breaches = check_live(rest, limits)
    for item in rest:
        index = choice.shelf.position.get(item.sku)
        if index is None or not choice.estimated[index]:
            withheld[item.sku] = Withheld.NO_ESTIMATE
        elif item.sku in breaches and breaches[item.sku].limit is Limit.MARGIN:
            withheld[item.sku] = Withheld.UNDER_FLOOR
        elif item.sku in refused or not choice.movable[index]:
            withheld[item.sku] = Withheld.NO_ROOM
        else:
            withheld[item.sku] = Withheld.TRIVIAL
    return Advice(suggestions, withheld)


def void_reason(
    price_then: Decimal, cost_then: Decimal, made_on: date, item: Item, today: date, lifetime_days: int = 7
) -> str | None:
    """Why a suggestion can no longer be acted on."""
    if (today - made_on).days >= lifetime_days:
        return f"It expired after {lifetime_days} days."
    if item.price != price_then:
        return f"The price has changed from {plain(price_then)} to {plain(item.price)}."
    if item.costs is None or item.costs.unit_cost != cost_then:
        return "The cost has changed."
    return None


def _obstacle(item: Item) -> Withheld | None:
    if item.hold:
        return Withheld.HELD
    if item.cost_doubt:
        return Withheld.DOUBTFUL_COST if item.costs else Withheld.NO_COST
    if item.locked:
        return Withheld.LOCKED
    return Withheld.OUT_OF_STOCK if item.stock is not None and item.stock <= 0 else None


class _Choice:
    """Candidate prices for every SKU and their gains. Candidate 0 is today's price."""

    def __init__(self, shelf: Shelf, limits: Limits, excluded: set[str]) -> None:
        self.shelf, self.limits, self.grid = shelf, limits, PriceGrid(limits)
        self.estimated: Flags = np.asarray(np.isfinite(shelf.gain(shelf.price)).all(0))
        usable = self.estimated & np.array([sku not in excluded for sku in shelf.curves.skus], bool)
        self.band = self._band(limits)
        # A pack family moves as one, by the same share, which keeps its order per unit.
        self.families = [[i for i in family if usable[i]] for family in groups(shelf.items, "family")]
        self.families = [family for family in self.families if len(family) > 1]
        low, high = self.band.low, self.band.high
        for family in self.families:
            price = shelf.price[family]
            low[family] = price * (low[family] / price).max()
            high[family] = price * (high[family] / price).min()
        self.low, self.high = self.grid.up(low), self.grid.down(high)
        self.movable: Flags = usable & (self.low <= self.high)
        self.must_move: Flags = self.movable & ((shelf.price < low - 1e-9) | (shelf.price > high + 1e-9))

        spread = self.grid.nearest(np.linspace(self.low, self.high, CANDIDATES))
        self.prices = np.vstack([shelf.price, np.where(self.movable, spread, shelf.price)])
        keep_pack_order(self.prices, shelf.items, self.grid)
        self.gains: Floats = np.zeros((len(self.prices), *shelf.profit_now.shape))
        for candidate in range(1, len(self.prices)):
            self.gains[candidate] = shelf.gain(self.prices[candidate])
        self.movable &= np.isfinite(self.gains).all((0, 1))
        self.gains[..., ~self.movable] = 0

    def _band(self, limits: Limits) -> Band:
        shelf, band = self.shelf, base_band(self.shelf.items, limits)
        lowest = np.fmin(shelf.curves.lowest_seen, shelf.price) / BEYOND_SEEN
        highest = np.fmax(shelf.curves.highest_seen, shelf.price) * BEYOND_SEEN
        highest = np.fmax(highest, self.grid.up(band.low))
        return Band(band.floors | {Limit.SEEN: lowest}, band.ceilings | {Limit.SEEN: highest})

    def _by_family(self, values: Floats) -> Floats:
        pooled = values.copy() if self.families else values
        for family in self.families:
            pooled[..., family] = values[..., family].sum(-1, keepdims=True)
        return pooled

    def pick(self, policy: Policy, seed: int, min_gain: float) -> Codes:
        """Each SKU's best candidate in one of the policy's views, among those worth making on average."""
        gains = self._by_family(self.gains)
        worthwhile = gains.mean(1) > min_gain * self._by_family(np.abs(self.shelf.profit_now.mean(0)))
        allowed = worthwhile | self.must_move
        allowed[0] = ~self.must_move
        values = policy.values(gains)
        view = values[:, np.random.default_rng(seed).integers(values.shape[1])]
        return np.where(self.movable, np.where(allowed, view, -np.inf).argmax(0), 0)

    def suggestions(self, pick: Codes) -> list[Suggestion]:
        shelf, every = self.shelf, np.arange(len(pick))
        price, gains = self.prices[pick, every], self.gains[pick, :, every].T
        mean, (lower, upper), loss = gains.mean(0), np.quantile(gains, [0.05, 0.95], 0), (gains < 0).mean(0)
        wanted = shelf.demand(shelf.price).mean(0)
        units_change = shelf.demand(price).mean(0) / wanted - 1
        from_neighbours = shelf.spillover.mean(0) * np.log(price / shelf.price)
        elasticity = shelf.elasticity.mean(0)

        made = []
        for at in np.flatnonzero(self.movable & ~np.isclose(price, shelf.price, rtol=1e-12)).tolist():
            item = shelf.items[at]
            assert item is not None and item.costs is not None
            new, rising = self.grid.money(price[at]), bool(price[at] > shelf.price[at])
            limit = self._binding(at, price[at], rising)
            reason = _trade_off(item.price, new, item.costs, self.limits)
            reason += f" and should sell about {abs(units_change[at]):.0%} "
            reason += "more units." if units_change[at] > 0 else "fewer units."
            if self.must_move[at]:
                reason = f"Today's price is outside a limit. {reason}"
            if wanted[at] > shelf.supply[at]:
                reason += " Stock is low, so the units on hand should sell anyway."
            if from_neighbours[at] > abs(mean[at]) / 4:
                reason += " Some of the buyers lost will choose your other listings."
            if item.family is not None:
                reason += " Its packs move together."
            made.append(
                Suggestion(
                    sku=item.sku,
                    current_price=item.price,
                    price=new,
                    unit_cost=item.costs.unit_cost,
                    gain=float(mean[at]),
                    gain_lower=float(lower[at]),
                    gain_upper=float(upper[at]),
                    chance_of_loss=float(loss[at]),
                    units_change=float(units_change[at]),
                    elasticity=float(elasticity[at]),
                    reason=reason,
                    limit=limit,
                )
            )
        return made

    def _binding(self, at: int, price: float, rising: bool) -> Limit | None:
        at_top, at_bottom = price >= self.high[at] - 1e-9, price <= self.low[at] + 1e-9
        if self.must_move[at] and (at_bottom if rising else at_top):
            return self.band.tightest(at, not rising)
        return self.band.tightest(at, rising) if (at_top if rising else at_bottom) else None


def _trade_off(price: Decimal, new: Decimal, costs: Costs, limits: Limits) -> str:
    places = 0 if price >= 1000 else 2
    move = f"A {abs(new / price - 1):.1%} {'rise' if new > price else 'cut'}"
    before, after = (limits.money(round(costs.margin(each), places)) for each in (price, new))
    return f"{move} takes the profit on each unit from {before} to {after}"
