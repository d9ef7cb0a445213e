"""Costs, fees, own limits and vouchers as the seller states them."""

import secrets
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, fields
from datetime import datetime
from decimal import Decimal
from itertools import groupby
from operator import attrgetter
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, model_validator
from sqlalchemy import Connection, delete, func, insert, select, update

from agent.config import Share, validated
from agent.context import Agent
from agent.services import audit, offers, pauses, review
from agent.services.items import load_items
from agent.shop import Shop
from agent.store.database import Record, update_each
from agent.store.tables import costs
from connectors.errors import InputError
from connectors.panel.costs import Cost
from connectors.records import Promotion, PromotionKind, Tier
from policies.economics import LARGEST_PRICE, plain

FIELDS = [field.name for field in fields(Cost)]
Amount = Annotated[Decimal, Field(ge=0, lt=LARGEST_PRICE)]
Price = Annotated[Decimal, Field(gt=0, lt=LARGEST_PRICE)]


class _Checked(BaseModel, extra="forbid"):
    sku: str
    cost: Amount | None = None
    fee_rate: Share | None = None
    order_fee: Amount | None = None
    category: str | None = None
    base_sku: str | None = None
    pack_size: Annotated[int, Field(ge=1, le=1_000_000)] = 1
    min_price: Price | None = None
    max_price: Price | None = None

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.min_price and self.max_price and self.min_price > self.max_price:
            raise ValueError(f"min_price ({self.min_price}) is above max_price ({self.max_price})")
        return self


def set_cost(agent: Agent, shop_id: str, sku: str, actor: str, **changes: Any) -> str | None:
    """Change fields of `Cost`; None clears one. Gives the reason, if the cost now waits for confirmation."""
    with agent.changing(shop_id) as (db, shop):
        pauses.require_skus(db, shop, [sku])
        store(db, shop, {sku: changes})
        said = ", ".join(f"{name} = {value}" for name, value in changes.items())
        audit.record_skus(db, shop, actor, "cost changed", [(sku, said)])
        shop.touch(db)
        review.recheck(db, shop, [sku])
        return _doubts(db, shop, [sku]).get(sku)


def doubtful(agent: Agent, shop_id: str) -> dict[str, str]:
    """Why each implausible or sharply changed cost waits, by SKU."""
    with agent.reading(shop_id) as (db, shop):
        return _doubts(db, shop, None)


def confirm(agent: Agent, shop_id: str, actor: str, only: Sequence[str] = ()) -> list[str]:
    """Accept the doubtful costs of these SKUs, or of all. Gives the SKUs confirmed."""
    with agent.changing(shop_id) as (db, shop):
        pauses.require_skus(db, shop, only)
        doubts = _doubts(db, shop, only or None)
        rows = [row for sku, row in _current(db, shop).items() if sku in doubts]
        update_each(db, costs, [{"id": row.id, "confirmed_cost": row.cost} for row in rows])
        audit.record_skus(db, shop, actor, "cost confirmed", [(row.sku, plain(row.cost)) for row in rows])
        shop.touch(db)
        review.recheck(db, shop, doubts)
    return [row.sku for row in rows]


def add_voucher(
    agent: Agent,
    shop_id: str,
    actor: str,
    tier: Tier,
    ends_at: datetime,
    starts_at: datetime | None = None,
    only: Sequence[str] = (),
) -> Promotion:
    """Tell the margin floor of a live or scheduled voucher that no API reports."""
    amounts = [each for each in (tier.rate, tier.amount, tier.cap, tier.min_spend) if each is not None]
    if (tier.rate is None) == (tier.amount is None) or not all(a.is_finite() and a >= 0 for a in amounts):
        raise InputError("a voucher takes off either a rate or an amount, and no figure may be negative")
    if max(amounts) >= LARGEST_PRICE:
        raise InputError(f"{max(amounts)} is too large for a voucher")
    if tier.rate is not None and tier.rate >= 1:
        raise InputError(f"a voucher's rate is a share of the price, such as 0.1 for 10%, not {tier.rate}")
    with agent.changing(shop_id) as (db, shop):
        pauses.require_skus(db, shop, only)
        if ends_at <= (starts_at := starts_at or shop.now):
            raise InputError("a voucher must end after it starts")
        id_ = f"by-hand-{secrets.token_hex(3)}"
        voucher = Promotion(id_, PromotionKind.VOUCHER, starts_at, ends_at, frozenset(only) or None, (tier,))
        offers.save(db, shop, [voucher], by_hand=True)
        _offers_changed(db, shop, actor, "voucher added", f"{id_}: {tier.rate or tier.amount} off")
    return voucher


def end_offer(agent: Agent, shop_id: str, actor: str, offer_id: str) -> None:
    with agent.changing(shop_id) as (db, shop):
        if offer_id not in {offer.id for offer in offers.load(db, shop, shop.now)}:
            raise InputError(f"{shop_id} has no live or scheduled offer {offer_id!r}")
        offers.end(db, shop, [offer_id])
        _offers_changed(db, shop, actor, "offer ended", offer_id)


def current_offers(agent: Agent, shop_id: str) -> list[Promotion]:
    with agent.reading(shop_id) as (db, shop):
        return offers.load(db, shop, shop.now)


def load(db: Connection, shop: Shop) -> list[Cost]:
    return [Cost(**_fields(row)) for row in _current(db, shop).values()]


def store_sheet(db: Connection, shop: Shop, sheet: Iterable[Cost], import_id: int) -> None:
    """An empty cell leaves what was known, so a sheet of costs alone wipes no limit."""
    blank = asdict(Cost(""))
    stated = {
        cost.sku: {
            k: v for k, v in vars(cost).items() if v != blank[k] or (k == "pack_size" and cost.base_sku)
        }
        for cost in sheet
    }
    store(db, shop, stated, import_id)


def store(
    db: Connection, shop: Shop, changes: Mapping[str, Mapping[str, Any]], import_id: int | None = None
) -> None:
    """Add a version of each SKU's costs. The last one beyond doubt is what the next is compared with."""
    before = _current(db, shop)
    after = {sku: _checked(sku, before.get(sku), changed) for sku, changed in changes.items()}
    after |= _following_packs(before, after, changes)
    recosted = {
        sku for sku in after.keys() & before.keys() if before[sku].cost not in (None, after[sku].cost)
    }
    superseded = recosted - _doubts(db, shop, recosted).keys()
    rows = []
    for sku, checked in after.items():
        old = before.get(sku)
        trusted = old and (old.cost if sku in superseded else old.confirmed_cost)
        rows.append({**vars(checked), "shop": shop.id, "import_id": import_id, "confirmed_cost": trusted})
    update_each(db, costs, [{"id": before[sku].id, "current": False} for sku in after if sku in before])
    if rows:
        db.execute(insert(costs), rows)


def _checked(sku: str, old: Record | None, changed: Mapping[str, Any]) -> _Checked:
    return validated(_Checked, {**(_fields(old) if old else {}), **changed, "sku": sku}, f"SKU {sku} ")


def _following_packs(
    before: Mapping[str, Record], after: Mapping[str, _Checked], changes: Mapping[str, Mapping[str, Any]]
) -> dict[str, _Checked]:
    """A pack with no cost, or with exactly that of its contents, moves with its base item's cost."""
    now: dict[str, Any] = {**before, **after}
    packs = {}
    for sku, pack in now.items():
        changed, old, base = changes.get(sku, {}), before.get(sku), now.get(pack.base_sku)
        if not base or base is pack or base.cost is None or "cost" in changed:
            continue
        old_base = old and before.get(old.base_sku)
        contents = old.pack_size * old_base.cost if old and old_base and old_base.cost is not None else None
        if (sku in after or base.sku in after) and pack.cost in (None, contents):
            packs[sku] = _checked(sku, old, {**changed, "cost": base.cost * pack.pack_size})
    return packs


def drop_import(db: Connection, shop: Shop, import_id: int) -> None:
    update_each(db, costs, list(_edits_without(db, shop, import_id)))
    db.execute(delete(costs).filter_by(import_id=import_id))
    newest = select(func.max(costs.c.id)).filter_by(shop=shop.id).group_by(costs.c.sku)
    stale = costs.c.id.in_(newest.correlate(None)), ~costs.c.current
    db.execute(update(costs).where(*stale).values(current=True))


def _edits_without(db: Connection, shop: Shop, import_id: int) -> Iterator[dict[str, Any]]:
    """An edit by hand copies the figures that it leaves alone. Those of an undone import go back too."""
    edited = select(costs.c.sku).filter_by(shop=shop.id, import_id=None).correlate(None)
    query = (
        select(costs).filter_by(shop=shop.id).where(costs.c.sku.in_(edited)).order_by(*costs.c["sku", "id"])
    )
    for sku, versions in groupby(db.execute(query).all(), attrgetter("sku")):
        earlier: dict[str, Any] = {**vars(Cost(sku)), "confirmed_cost": None}
        brought: dict[str, Any] = {}
        for row in versions:
            figures = {name: getattr(row, name) for name in earlier}
            if row.import_id == import_id:
                brought = {name: value for name, value in figures.items() if value != earlier[name]}
                continue
            brought = {name: v for name, v in brought.items() if row.import_id is None and figures[name] == v}
            earlier = figures | {name: earlier[name] for name in brought}
            if brought:
                _checked(sku, None, {name: earlier[name] for name in FIELDS})
                yield {"id": row.id, **earlier}


def _fields(row: Record) -> dict[str, Any]:
    return {name: getattr(row, name) for name in FIELDS}


def _current(db: Connection, shop: Shop) -> dict[str, Record]:
    return {row.sku: row for row in db.execute(select(costs).filter_by(shop=shop.id, current=True))}


def _doubts(db: Connection, shop: Shop, only: Collection[str] | None) -> dict[str, str]:
    doubts = review.cost_doubts(load_items(db, shop, only))
    return doubts if only is None else {sku: doubts[sku] for sku in only if sku in doubts}


def _offers_changed(db: Connection, shop: Shop, actor: str, action: str, detail: str) -> None:
    audit.record(db, shop, actor, action, detail)
    shop.touch(db)
    review.recheck(db, shop)
