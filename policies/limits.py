"""A shop's limits, and the facts about each SKU that they are checked against."""

from dataclasses import dataclass, replace
from decimal import Decimal
from enum import StrEnum

from policies.economics import ZERO, Costs, doubt_cost, plain, require_amounts, require_shares


class Limit(StrEnum):
    """What can bound a price or refuse a write."""

    VALID_PRICE = "valid price"
    PERSON = "changed by a person"
    PAUSE = "pause"
    LOCK = "promotion lock"
    PROMOTION = "coming promotion"
    COST = "trusted cost"
    MARGIN = "margin floor"
    MINIMUM = "minimum price"
    MAXIMUM = "maximum price"
    STEP = "step size"
    NUDGE = "nudge size"
    DRIFT = "total drift"
    CHANGES = "changes per day"
    ROUNDING = "price steps and endings"
    VARIATIONS = "ratio between variations"
    PACK_ORDER = "pack order"
    SEEN = "prices seen so far"


@dataclass(frozen=True)
class Limits:
    min_margin: Decimal = ZERO  # share of the seller's price, after the worst stack of offers
    max_step: Decimal = Decimal("0.05")  # of the base price, within `block_days`
    max_drift: Decimal = Decimal("0.2")  # of the live price, around its anchor
    max_changes_per_day: int = 2
    max_nudge: Decimal = Decimal("0.1")
    price_step: Decimal = Decimal("0.01")
    endings: tuple[Decimal, ...] = ()  # 9 allows 129; 0.9 allows 12.90; 900 allows 12,900
    max_variation_ratio: Decimal | None = None
    block_days: int = 3
    currency_sign: str = ""

    def __post_init__(self) -> None:
        require_shares(
            min_margin=self.min_margin,
            max_step=self.max_step,
            max_drift=self.max_drift,
            max_nudge=self.max_nudge,
        )
        require_amounts(price_step=self.price_step, max_variation_ratio=self.max_variation_ratio)
        for name in ("price_step", "block_days", "max_changes_per_day"):
            if getattr(self, name) <= 0:
                raise ValueError(f"{name} must be above 0, not {getattr(self, name)}")
        if self.max_variation_ratio is not None and self.max_variation_ratio < 1:
            raise ValueError(f"max_variation_ratio must be at least 1, not {self.max_variation_ratio}")
        for ending in self.endings:
            require_amounts(ending=ending)
            if ending % self.price_step or self.ending_cycle % self.price_step:
                raise ValueError(f"the ending {ending} can't be kept in price steps of {self.price_step}")

    @property
    def ending_cycle(self) -> Decimal:
        """The distance between two prices with the same ending."""
        if not any(self.endings):
            return self.price_step
        return Decimal(10) ** (max(self.endings).adjusted() + 1)

    def money(self, amount: Decimal) -> str:
        """An amount for a sentence.

        >>> Limits(currency_sign="฿").money(Decimal("-1290.5"))
        '-฿1,290.50'
        """
        size = abs(amount)
        digits = f"{size:,.2f}" if size % 1 and size == round(size, 2) else plain(size)
        return f"{'-' * (amount < 0)}{self.currency_sign}{digits}"


@dataclass(frozen=True, slots=True)
class Item:
    """One SKU as it stands now. Prices are the buyer's, before vouchers."""

    sku: str
    price: Decimal  # the base price: any nudge removed
    costs: Costs | None = None
    live_price: Decimal | None = None  # what the marketplace shows, where that is not `price`
    anchor: Decimal | None = None  # drift is measured from here
    step_from: Decimal | None = None  # the base price a block of days ago
    confirmed_cost: Decimal | None = None  # the last cost that a person accepted
    product: str | None = None
    category: str | None = None
    family: str | None = None  # the base item of a pack family
    pack_size: int = 1
    min_price: Decimal | None = None  # this and the next bound the seller's price, subsidy included
    max_price: Decimal | None = None
    stock: int | None = None
    changes_today: int = 0
    locked: bool = False
    no_rise: bool = False  # a rise would be penalised before a promotion
    no_cut: bool = False  # a low price would cap a flash sale
    hold: str | None = None  # why the agent must leave this SKU alone

    def __post_init__(self) -> None:
        require_amounts(price=self.price, min_price=self.min_price, max_price=self.max_price)
        if not self.price or self.pack_size < 1:
            raise ValueError(f"{self.sku} needs a price above 0 and a pack size of at least 1")

    @property
    def live(self) -> Decimal:
        return self.live_price or self.price

    @property
    def subsidy(self) -> Decimal:
        return self.costs.subsidy if self.costs else ZERO

    @property
    def cost_doubt(self) -> str | None:
        """Why no price may rest on this SKU's cost."""
        if self.costs is None:
            return "No cost is known."
        return doubt_cost(self.costs.unit_cost, self.price + self.subsidy, self.confirmed_cost)

    def at_rest(self) -> "Item":
        """This item with its base price live and no change made today."""
        return (
            replace(self, live_price=None, changes_today=0) if self.live_price or self.changes_today else self
        )
