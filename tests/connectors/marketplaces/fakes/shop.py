"""The shop behind a fake marketplace: the simulated market, plus whatever a test adds by hand."""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import count
from operator import attrgetter
from zoneinfo import ZoneInfo

from connectors.records import Status
from connectors.simulated import SimulatedConnector, end_of_history

DAY = 86_400
ZONE = ZoneInfo("Asia/Bangkok")
BUYER_DETAILS = {"name": "Somchai Jaidee", "phone": "0812345678", "address": "99 Sukhumvit Road"}
REFUND_DELAY = 3 * DAY
_FIRST_OFFER = 800_000


class Clock:
    def __init__(self, now):
        self.now = now

    def __call__(self):
        return self.now

    def advance(self, **duration):
        self.now += timedelta(**duration)


@dataclass
class Discount:
    price: Decimal
    start: int | None
    end: int | None
    limit: int = 5  # units for each buyer

    def runs_at(self, now):
        return (self.start or 0) <= now < (self.end or now + 1)


@dataclass(eq=False)
class Variant:
    product: int
    id: int
    code: str
    name: str
    list_price: Decimal
    variation: str = ""
    category: str = "Kitchen"
    stock: int = 40
    discount: Discount | None = None
    flash_price: Decimal | None = None
    on_sale: bool = True
    deleted: bool = False
    hidden_lock: bool = False  # refuses writes, though nothing that can be read says so

    def discounted(self, now):
        return bool(self.discount and self.discount.runs_at(now))

    def regular_price(self, now):
        return self.discount.price if self.discounted(now) else self.list_price

    def price(self, now):
        return self.flash_price or self.regular_price(now)


@dataclass(slots=True)
class Sale:
    variant: Variant
    quantity: int
    price: Decimal
    fees: Decimal = Decimal(0)
    voucher: Decimal = Decimal(0)
    bundle_discount: Decimal = Decimal(0)
    subsidy: Decimal = Decimal(0)
    cancelled: int = 0
    returned: int = 0
    code: str | None = None  # when ordered, if the listing's has changed since

    @property
    def seller_sku(self):
        return self.variant.code if self.code is None else self.code


@dataclass(slots=True, eq=False)
class Order:
    id: int
    created: int
    updated: int
    sales: list[Sale]
    status: Status = Status.PLACED  # never RETURNED: a refund leaves the order as it is
    buyer: str = "buyer-1"
    settled: int | None = None
    refunded: int | None = None
    extra: dict = field(default_factory=dict)


def split(total, units):
    """Whole satang for each unit, adding up to the total."""
    each = (total / units).quantize(Decimal("0.01"))
    return [total - each * (units - 1), *[each] * (units - 1)]


class Shop:
    """Every other product of the simulated market sells through a standing discount."""

    def __init__(self, scenario=None, seed=0):
        self.clock = Clock(end_of_history(scenario) if scenario else datetime(2026, 3, 1, 2, tzinfo=UTC))
        self.market = scenario and SimulatedConnector(scenario, seed, self.clock)
        self.opened = self.clock() - timedelta(scenario.days if scenario else 400)
        self.variants, self.products, self.orders = {}, defaultdict(list), {}
        self.promotions, self.price_writes = [], []
        self._ids, self._simulated, self._product_ids = count(1), {}, {}
        self.category_ids, self._by_code, self._traffic, self._sorted = {}, {}, {}, {}
        self._caught_up = self.opened
        self.catch_up()

    @property
    def now(self):
        return int(self.clock().timestamp())

    def add_variant(self, code, list_price, beside=None, **traits):
        product = beside.product if beside else 5_000_000 + next(self._ids)
        name = traits.pop("name", beside.name if beside else f"Product {product}")
        variant = Variant(product, 9_000_000 + next(self._ids), code, name, Decimal(list_price), **traits)
        self.variants[variant.id] = self._by_code[code] = variant
        self.category_ids.setdefault(variant.category, 100 + len(self.category_ids))
        self.products[product].append(variant)
        return variant

    def standing_discount(self, price):
        start = (self.now - 20 * DAY) // 3600 * 3600 + 900
        return Discount(Decimal(price), start, start + 170 * DAY)

    def add_order(self, *sales, age=3600, **traits):
        order = Order(700_000_000 + next(self._ids), self.now - age, self.now - age, list(sales), **traits)
        self.orders[order.id] = order
        self._sorted.clear()
        return order

    def change(self, order, at=None, **changes):
        for name, value in {"updated": at or self.now, **changes}.items():
            setattr(order, name, value)
        for moment in {"updated", *changes}:
            self._sorted.pop(moment, None)

    def between(self, moment, start, end):
        """Orders whose `moment` lies in [start, end), earliest first. Settlements to come stay hidden."""
        key = attrgetter(moment)
        if moment not in self._sorted:
            self._sorted[moment] = sorted(filter(key, self.orders.values()), key=key)
        orders = self._sorted[moment]
        if moment in ("settled", "refunded"):
            end = min(end, self.now)
        return orders[bisect_left(orders, start, key=key) : bisect_left(orders, end, key=key)]

    def live_products(self):
        return {product: variants for product, variants in self.products.items() if not variants[0].deleted}

    def edited(self, variants):
        """When a product was last changed: a different second for each."""
        return int(self.opened.timestamp()) + variants[0].product % 1_000_000

    def members(self, promotion):
        return [self._by_code[code] for code in sorted(promotion.skus or ()) if code in self._by_code]

    def offer(self, id_):
        return self.promotions[int(id_) - _FIRST_OFFER]

    def offers(self, kind):
        """With their numeric IDs."""
        return [
            (_FIRST_OFFER + index, offer) for index, offer in enumerate(self.promotions) if offer.kind == kind
        ]

    def price_changed(self, variant):
        price = variant.regular_price(self.now)
        self.price_writes.append((variant.code, price))
        if variant.code in self._simulated:
            self.market.write_prices({variant.code: Decimal(round(price))})

    def traffic(self, day):
        """Product -> (impressions, ad spend)."""
        if day not in self._traffic and self.market and day < self.clock().astimezone(ZONE).date():
            totals = defaultdict(lambda: [0, Decimal(0)])
            for _, sku, impressions, spend in self.market.traffic(day, day).iter_rows():
                if sku in self._simulated:
                    totals[self._simulated[sku].product][0] += impressions
                    totals[self._simulated[sku].product][1] += round(spend or 0, 2)
            self._traffic[day] = dict(totals)
        return self._traffic.get(day, {})

    def catch_up(self):
        if self.market and self.clock() > self._caught_up:
            self._list()
            self._sell(self.market.order_changes(self._caught_up, self.clock()))
            known = {offer.id for offer in self.promotions}
            self.promotions += [
                offer for offer in self.market.promotions(self._caught_up) if offer.id not in known
            ]
            self._caught_up = self.clock()

    def _list(self):
        for listing in self.market.listings():
            variant = self._simulated.get(listing.sku) or self._launch(listing)
            variant.stock, variant.flash_price = (
                listing.stock,
                Decimal(round(listing.price)) if listing.locked else None,
            )

    def _launch(self, listing):
        sibling = self._product_ids.get(listing.product)
        price = Decimal(round(listing.price / Decimal("0.8") if listing.locked else listing.price))
        discounted = bool(sibling.discount) if sibling else len(self._product_ids) % 2
        variant = self.add_variant(
            listing.sku,
            max(round(listing.list_price), price + 10) if discounted else price,
            sibling,
            name=listing.name,
            variation=listing.variation_name or "",
            category=listing.category,
            discount=self.standing_discount(price) if discounted else None,
        )
        self._product_ids[listing.product] = self._simulated[listing.sku] = variant
        return variant

    def _sell(self, lines):
        changed = {}
        for line in lines.iter_rows(named=True):
            if (order := changed.get(line["order_id"])) is None:
                created, updated = (
                    int(line[at].replace(tzinfo=ZONE).timestamp()) for at in ("ordered_at", "updated_at")
                )
                order = changed[line["order_id"]] = Order(
                    int(line["order_id"]), created, updated, [], buyer=line["buyer_key"]
                )
                if line["status"] in (Status.COMPLETED, Status.RETURNED):
                    order.status, order.settled = Status.COMPLETED, updated
                    order.refunded = updated + REFUND_DELAY if line["status"] == Status.RETURNED else None
                else:
                    order.status = Status(line["status"])
            amounts = (
                round(line[name], 2) for name in ("price", "fees", "seller_voucher", "bundle_discount")
            )
            order.sales.append(
                Sale(
                    self._simulated[line["sku"]],
                    line["quantity"],
                    *amounts,
                    returned=line["returned_quantity"],
                )
            )
        self.orders |= {order.id: order for order in changed.values()}
        self._sorted.clear()

    def units_sold(self, refunded_by=None):
        """(order, SKU) -> (units not cancelled, units refunded): what a faithful copy must show."""
        return {
            (str(order.id), sale.variant.code): (
                0 if order.status is Status.CANCELLED else sale.quantity - sale.cancelled,
                sale.returned if order.refunded and order.refunded < (refunded_by or self.now) else 0,
            )
            for order in self.orders.values()
            for sale in order.sales
        }
