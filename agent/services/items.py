"""Each SKU as the policies and the guard see it: today's price, costs, offers and limits."""

from collections import Counter, defaultdict
from collections.abc import Collection
from datetime import datetime, timedelta
from decimal import Decimal

from sqlalchemy import ColumnElement, Connection, func, or_, select

from agent.services import offers
from agent.shop import ASSUMED_FEE_RATE, Shop
from agent.store.database import Record, among, records
from agent.store.tables import RESTORES, Purpose, WriteState, costs, pauses, skus, skus_with_costs, writes
from connectors.records import Promotion, PromotionKind
from policies.economics import ZERO, Costs
from policies.limits import Item

LARGEST_SHARE = Decimal("0.99")
HELD_OUT = "It is left alone on purpose, to measure what pricepilot earns you."


def load_items(db: Connection, shop: Shop, around: Collection[str] | None = None) -> list[Item]:
    """The shop's listed SKUs, or only those `around` some: they, their variations and their pack families."""
    own = costs.c["cost", "confirmed_cost", "order_fee", "base_sku", "pack_size", "min_price", "max_price"]
    query = select(skus, *own, costs.c.fee_rate.label("own_fee_rate"), costs.c.category.label("own_category"))
    query = (
        query.select_from(skus_with_costs).where(skus.c.shop == shop.id, skus.c.listed).order_by(skus.c.sku)
    )
    rows = records(db, query if around is None else query.where(_related(db, shop, around)))

    families = {row.base_sku for row in rows}
    sku_pauses = select(pauses.c.sku, pauses.c.reason).filter_by(shop=shop.id)
    paused = {sku: f"It is paused: {reason}" for sku, reason in db.execute(sku_pauses)}
    changes_today, stepped = _recent_changes(db, shop, None if around is None else [row.sku for row in rows])
    promotions = _promotions_by_sku(db, shop, {row.sku for row in rows})
    step = shop.limits.price_step

    def item(row: Record) -> Item:
        own_steps = (base for at, base in stepped[row.sku] if not row.person_at or at > row.person_at)
        return Item(
            row.sku,
            row.base_price,
            _costs(shop, row, promotions[row.sku]),
            live_price=None if row.price == row.base_price else row.price,
            anchor=row.anchor,
            step_from=next(own_steps, None),
            confirmed_cost=row.confirmed_cost,
            product=row.product,
            category=row.own_category or row.category,
            family=row.base_sku or (row.sku if row.sku in families else None),
            pack_size=row.pack_size or 1,
            min_price=row.min_price,
            max_price=_ceiling(row, step),
            stock=row.stock,
            changes_today=changes_today[row.sku],
            locked=row.locked,
            no_rise=_joins_soon(shop, promotions[row.sku], "days_rise_is_penalised", set(PromotionKind)),
            no_cut=_joins_soon(shop, promotions[row.sku], "days_low_price_caps_flash", {PromotionKind.FLASH}),
            hold=paused.get(row.sku) or row.hold or (HELD_OUT if row.held_out else None),
        )

    return [item(row) for row in rows]


def is_discounted(row: Record) -> bool:
    return row.list_price is not None and row.base_price < row.list_price


def _related(db: Connection, shop: Shop, around: Collection[str]) -> ColumnElement[bool]:
    family = func.coalesce(costs.c.base_sku, skus.c.sku)
    query = select(skus.c.product, family).select_from(skus_with_costs)
    groups = db.execute(query.where(skus.c.shop == shop.id, among(db, skus.c.sku, around))).all()
    products = {product for product, _ in groups if product is not None}
    return or_(among(db, skus.c.product, products), among(db, family, {base for _, base in groups}))


def _recent_changes(
    db: Connection, shop: Shop, only: Collection[str] | None
) -> tuple[Counter[str], dict[str, list[tuple[datetime, Decimal]]]]:
    """Changes made today, and each step of this block with the base price before it, oldest first."""
    block_start = shop.midnight(shop.today - timedelta(shop.limits.block_days - 1))
    query = select(*writes.c["sku", "purpose", "settled_at", "previous_base"]).order_by(writes.c.settled_at)
    query = query.filter_by(shop=shop.id, state=WriteState.LIVE).where(writes.c.settled_at >= block_start)
    if only is not None:
        query = query.where(among(db, writes.c.sku, only))
    today, midnight = Counter[str](), shop.midnight(shop.today)
    steps: dict[str, list[tuple[datetime, Decimal]]] = defaultdict(list)
    for sku, purpose, settled_at, previous_base in db.execute(query):
        today[sku] += purpose not in RESTORES and settled_at >= midnight
        if purpose == Purpose.PRICE:
            steps[sku].append((settled_at, previous_base))
        elif purpose == Purpose.ROLLBACK:
            steps[sku].clear()
    return today, steps


def _promotions_by_sku(db: Connection, shop: Shop, listed: set[str]) -> dict[str, list[Promotion]]:
    found: dict[str, list[Promotion]] = defaultdict(list)
    for promotion in offers.load(db, shop, shop.now):
        for sku in listed if promotion.skus is None else listed & promotion.skus:
            found[sku].append(promotion)
    return found


def _costs(shop: Shop, row: Record, promotions: list[Promotion]) -> Costs | None:
    if row.cost is None:
        return None
    stated = shop.settings.fee_rate if row.own_fee_rate is None else row.own_fee_rate
    fee_rates = [rate for rate in (stated, row.fee_rate) if rate is not None]
    voucher = max(row.voucher_rate or ZERO, offers.voucher_share(promotions, row.base_price, shop.now))
    return Costs(
        row.cost,
        fee_rate=max(fee_rates, default=ASSUMED_FEE_RATE if shop.marketplace else ZERO),
        subsidy=row.subsidy or ZERO,
        order_fee=shop.settings.order_fee if row.order_fee is None else row.order_fee,
        gift_cost=row.gift_cost or ZERO,
        return_rate=row.return_rate or ZERO,
        discount_share=min(voucher, LARGEST_SHARE),
        discounts=offers.discounts(promotions, row.base_price),
    )


def _ceiling(row: Record, step: Decimal) -> Decimal | None:
    """A discount price has to stay under the struck-out one."""
    under_list = max(row.list_price - step, row.base_price) if is_discounted(row) else None
    return min((price for price in (row.max_price, under_list) if price is not None), default=None)


def _joins_soon(shop: Shop, promotions: list[Promotion], rule: str, kinds: set[PromotionKind]) -> bool:
    if not promotions or not shop.by_api:
        return False
    horizon = shop.now + timedelta(shop.state.rules[rule])
    return any(
        each.kind in kinds and each.skus is not None and shop.now < each.starts_at <= horizon
        for each in promotions
    )
