"""A shop's vouchers, bundles, flash sales and campaigns, as synced or as entered by hand."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Connection, delete, select, update

from agent.shop import Shop
from agent.store.database import among, upsert
from agent.store.tables import promotions
from connectors.records import Promotion, PromotionKind, Tier
from policies.economics import ZERO, Discount

_JSON = TypeAdapter(Promotion)


def load(db: Connection, shop: Shop, ending_after: datetime) -> list[Promotion]:
    query = select(promotions).filter_by(shop=shop.id).where(promotions.c.ends_at > ending_after)
    return [
        _JSON.validate_python({**row.offer, "id": row.id, "starts_at": row.starts_at, "ends_at": row.ends_at})
        for row in db.execute(query.order_by(promotions.c.starts_at, promotions.c.id))
    ]


def save(db: Connection, shop: Shop, offers: Iterable[Promotion], by_hand: bool) -> None:
    rows: dict[str, dict[str, Any]] = {
        offer.id: {
            "shop": shop.id,
            "id": offer.id,
            "by_hand": by_hand,
            "starts_at": offer.starts_at,
            "ends_at": offer.ends_at,
            "offer": _JSON.dump_python(offer, mode="json", include={"kind", "skus", "tiers"}),
        }
        for offer in offers
    }
    upsert(db, promotions, list(rows.values()))


def end(db: Connection, shop: Shop, ids: Iterable[str]) -> None:
    """Those that have not begun are forgotten; the rest stay in the history."""
    chosen = (promotions.c.shop == shop.id, among(db, promotions.c.id, ids), promotions.c.ends_at > shop.now)
    db.execute(delete(promotions).where(*chosen, promotions.c.starts_at >= shop.now))
    db.execute(update(promotions).where(*chosen).values(ends_at=shop.now))


def replace_synced(db: Connection, shop: Shop, offers: Sequence[Promotion]) -> None:
    """An unfinished offer that the marketplace no longer lists was cancelled."""
    unfinished = select(promotions.c.id).filter_by(shop=shop.id, by_hand=False)
    stored = set(db.scalars(unfinished.where(promotions.c.ends_at > shop.now)))
    end(db, shop, stored - {offer.id for offer in offers})
    save(db, shop, offers, by_hand=False)


def discounts(offers: Iterable[Promotion], price: Decimal) -> tuple[Discount, ...]:
    """One SKU's seller-paid offers, in order of their start. Any that run at the same time may stack."""
    free_from: list[datetime] = []
    found: list[Discount] = []
    for offer in offers:
        if offer.kind in (PromotionKind.VOUCHER, PromotionKind.BUNDLE):
            lane = next((at for at, end in enumerate(free_from) if end <= offer.starts_at), len(free_from))
            free_from[lane : lane + 1] = [offer.ends_at]
            found += [_discount(tier, price, str(lane)) for tier in offer.tiers]
    return tuple(found)


def voucher_share(offers: Iterable[Promotion], price: Decimal, now: datetime) -> Decimal:
    """What the best live voucher takes off an order of one unit."""
    shares = (
        _discount(tier, price, "").worst_share(price)
        for offer in offers
        if offer.kind is PromotionKind.VOUCHER and offer.starts_at <= now
        for tier in offer.tiers
        if tier.min_quantity == 1 and tier.min_spend <= price
    )
    return max(shares, default=ZERO)


def _discount(tier: Tier, price: Decimal, group: str) -> Discount:
    amount = tier.amount or ZERO
    if tier.fixed_price is not None:
        amount = max(ZERO, price * tier.min_quantity - tier.fixed_price)
    return Discount(tier.rate or ZERO, amount, tier.cap, tier.min_spend, tier.min_quantity, group)
