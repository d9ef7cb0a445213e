"""Looking again at live prices and waiting advice after a price, cost, fee, voucher or limit changes."""

from collections.abc import Collection, Mapping

from sqlalchemy import Connection, select

from agent.services import audit, intents
from agent.services.items import load_items
from agent.shop import Shop
from agent.store.database import Record, among, update_each
from agent.store.tables import SuggestionState, WriteState, skus, suggestions, writes
from policies.advice import void_reason
from policies.guard import check_live
from policies.limits import Item


def recheck(db: Connection, shop: Shop, around: Collection[str] | None = None) -> list[Item]:
    """Void what no longer stands and flag live prices that pass a limit. Gives the items it looked at."""
    items = load_items(db, shop, around)
    by_sku = {item.sku: item for item in items}
    scope = None if around is None else {*around, *by_sku}
    _void_outdated(db, shop, by_sku, scope)
    _flag(db, shop, "cost_doubt", cost_doubts(items), scope)
    breaches = {sku: breach.detail for sku, breach in check_live(items, shop.limits).items()}
    new = _flag(db, shop, "breach", breaches, scope)
    audit.record_skus(
        db, shop, audit.AGENT, "live price outside a limit", [(sku, breaches[sku]) for sku in new]
    )
    intents.cut_nudges_short(db, shop, new)
    return items


def cost_doubts(items: list[Item]) -> dict[str, str]:
    return {item.sku: doubt for item in items if item.costs and (doubt := item.cost_doubt)}


def void_suggestions(db: Connection, shop: Shop, reasons: Mapping[int, str]) -> None:
    state = {"state": SuggestionState.VOID, "decided_at": shop.now, "decided_by": audit.AGENT}
    update_each(db, suggestions, [{"id": id_, "note": why, **state} for id_, why in reasons.items()])


def _void_outdated(
    db: Connection, shop: Shop, items: Mapping[str, Item], scope: Collection[str] | None
) -> None:
    def outdated(row: Record) -> str | None:
        if (item := items.get(row.sku)) is None:
            return "The SKU is no longer listed."
        lifetime = shop.settings.suggestion_days
        return void_reason(row.current_price, row.unit_cost, row.made_on, item, shop.today, lifetime)

    made = select(*suggestions.c["id", "sku", "current_price", "unit_cost", "made_on"])
    waiting = made.filter_by(shop=shop.id, state=SuggestionState.PENDING)
    unsent = select(writes).filter_by(shop=shop.id, state=WriteState.PENDING)
    if scope is not None:
        waiting = waiting.where(among(db, suggestions.c.sku, scope))
        unsent = unsent.where(among(db, writes.c.sku, scope))
    void_suggestions(db, shop, {row.id: why for row in db.execute(waiting) if (why := outdated(row))})

    approved = {row.suggestion_id: row for row in db.execute(unsent) if row.suggestion_id}
    rows = db.execute(made.where(among(db, suggestions.c.id, approved)))
    intents.close(db, shop, WriteState.VOID, [(approved[r.id], why) for r in rows if (why := outdated(r))])


def _flag(
    db: Connection, shop: Shop, column: str, now: Mapping[str, str], scope: Collection[str] | None
) -> list[str]:
    """Bring a column of problems up to date, and give the SKUs that had none before."""
    flagged = select(skus.c.sku, skus.c[column]).filter_by(shop=shop.id).where(skus.c[column].is_not(None))
    before = {sku: text for sku, text in db.execute(flagged) if scope is None or sku in scope}
    changed = [sku for sku in now.keys() | before.keys() if now.get(sku) != before.get(sku)]
    update_each(db, skus, [{"shop": shop.id, "sku": sku, column: now.get(sku)} for sku in changed])
    return [sku for sku in now if sku not in before]
