"""What one sold unit earns the seller."""

from dataclasses import dataclass
from decimal import Decimal

ZERO, ONE = Decimal(0), Decimal(1)
TINY, LARGEST_PRICE = Decimal("1e-12"), Decimal("1e14")

PLAUSIBLE_COST_SHARE = (Decimal("0.03"), Decimal(2))
SHARP_COST_CHANGE = Decimal("1.5")


def require_amounts(**amounts: Decimal | None) -> None:
    for name, amount in amounts.items():
        if amount is not None and not (amount.is_finite() and amount >= 0):
            raise ValueError(f"{name} must be a number of at least 0, not {amount}")


def require_shares(**shares: Decimal) -> None:
    for name, share in shares.items():
        if not (share.is_finite() and 0 <= share < 1):
            raise ValueError(f"{name} must be a share from 0 to under 1 (0.12 for 12%), not {share}")


@dataclass(frozen=True, slots=True)
class Discount:
    """A live or scheduled offer that the seller pays for. Offers of one `group` exclude each other."""

    rate: Decimal = ZERO
    amount: Decimal = ZERO  # off the basket
    cap: Decimal | None = None  # the most that the rate takes off
    min_spend: Decimal = ZERO
    min_quantity: int = 1
    group: str = ""

    def __post_init__(self) -> None:
        require_amounts(rate=self.rate, amount=self.amount, cap=self.cap, min_spend=self.min_spend)

    def worst_share(self, price: Decimal) -> Decimal:
        """The share taken off the smallest basket that qualifies, where it bites hardest."""
        basket = max(price * self.min_quantity, self.min_spend)
        rate = self.rate if self.cap is None else min(self.rate, self.cap / basket)
        return rate + self.amount / basket


@dataclass(frozen=True, slots=True)
class Costs:
    """Everything between the buyer's price and the seller's profit on one unit, as it stands today.

    >>> costs = Costs(Decimal(60), fee_rate=Decimal("0.2"), discounts=(Discount(rate=Decimal("0.25")),))
    >>> print(costs.margin(Decimal(120)), costs.worst_margin(Decimal(120)), round(costs.floor()))
    36.0 12.000 100
    """

    unit_cost: Decimal
    fee_rate: Decimal = ZERO
    subsidy: Decimal = ZERO  # paid by the marketplace on top of the price
    order_fee: Decimal = ZERO
    units_per_order: Decimal = ONE
    gift_cost: Decimal = ZERO  # per paid unit
    return_rate: Decimal = ZERO  # a return is refunded and its goods written off
    discount_share: Decimal = ZERO  # what the seller's offers take off a typical sale
    discounts: tuple[Discount, ...] = ()

    def __post_init__(self) -> None:
        require_amounts(
            unit_cost=self.unit_cost,
            subsidy=self.subsidy,
            order_fee=self.order_fee,
            gift_cost=self.gift_cost,
            units_per_order=self.units_per_order,
        )
        require_shares(
            fee_rate=self.fee_rate, return_rate=self.return_rate, discount_share=self.discount_share
        )
        if self.units_per_order < 1:
            raise ValueError(f"units_per_order must be at least 1, not {self.units_per_order}")

    @property
    def kept(self) -> Decimal:
        """The share of takings left after fees and refunds."""
        return (1 - self.fee_rate) * (1 - self.return_rate)

    def margin(self, price: Decimal) -> Decimal:
        """Profit on a typical unit."""
        takings = price * (1 - self.discount_share) + self.subsidy
        return takings * self.kept - self.unit_cost - self.gift_cost - self.order_fee / self.units_per_order

    def worst_margin(self, price: Decimal) -> Decimal:
        """Profit on a unit ordered alone by a buyer who stacks every offer."""
        deepest: dict[str, Decimal] = {}
        for offer in self.discounts:
            deepest[offer.group] = max(deepest.get(offer.group, ZERO), offer.worst_share(price))
        share = min(ONE, max(sum(deepest.values(), ZERO), self.discount_share))
        takings = price * (1 - share) + self.subsidy
        return takings * self.kept - self.unit_cost - self.gift_cost - self.order_fee

    def headroom(self, price: Decimal, min_margin: Decimal) -> Decimal:
        """How far the worst margin lies above `min_margin`, a share of the seller's price."""
        return self.worst_margin(price) - min_margin * (price + self.subsidy)

    def floor(self, min_margin: Decimal = ZERO) -> Decimal:
        """The price at which headroom is zero; infinite where offers and fees leave nothing at any price."""
        low, low_room = TINY, self.headroom(TINY, min_margin)
        high, high_room = LARGEST_PRICE, self.headroom(LARGEST_PRICE, min_margin)
        if low_room >= 0 or high_room < 0:
            return ZERO if low_room >= 0 else Decimal("Infinity")
        # Headroom is piecewise linear: interpolating ends at once on one piece, and halving gets there.
        for turn in range(200):
            halving = turn % 2
            price = (low * high).sqrt() if halving else low - low_room * (high - low) / (high_room - low_room)
            room = self.headroom(price, min_margin)
            if abs(room) <= TINY * price:
                break
            if room < 0:
                low, low_room = price, room
            else:
                high, high_room = price, room
        return price


def doubt_cost(cost: Decimal, price: Decimal, confirmed: Decimal | None = None) -> str | None:
    """Why `cost` should wait for a person, given the seller's price and the last cost a person accepted.

    >>> doubt_cost(Decimal("0.55"), Decimal(100))
    'A cost of 0.55 is implausible for a price of 100.'
    """
    if cost == confirmed:
        return None
    if confirmed is not None and max(cost, confirmed) > SHARP_COST_CHANGE * min(cost, confirmed):
        return f"The cost changed sharply, from {plain(confirmed)} to {plain(cost)}."
    lowest, highest = PLAUSIBLE_COST_SHARE
    if not lowest * price <= cost <= highest * price:
        return f"A cost of {plain(cost)} is implausible for a price of {plain(price)}."
    return None


def plain(amount: Decimal) -> str:
    """An amount for a sentence, without trailing zeros or an exponent."""
    return f"{amount.normalize():,f}"
