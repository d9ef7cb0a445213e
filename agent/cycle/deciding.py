"""From the posterior to the queue. In closed loop the agent approves its own advice, once a block."""

from collections.abc import Mapping
from dataclasses import fields, replace
from datetime import timedelta

import numpy as np
from sqlalchemy import Connection, insert, select

from agent.context import Agent
from agent.cycle import holds
from agent.services import audit, estimates, experiments, pauses, review, suggestions
from agent.services.items import load_items
from agent.shop import Shop
from agent.store import tables as t
from agent.store.database import mapping, update_each
from models.posterior import Posterior
from policies.advice import Suggestion, Withheld, advise
from policies.guard import check_live
from policies.limits import Item
from policies.rules import POLICIES

COPIED = [field.name for field in fields(Suggestion) if field.name in t.suggestions.c]
BETWEEN_BLOCKS = "in closed loop, which sets prices once a block"
SEARCHED = 600  # characters; PostgreSQL indexes no row of over 2,700 bytes
LOOP_THRIFT = 0.25  # nobody has to approve a change, so smaller gains are worth taking


def decide(agent: Agent, shop_id: str) -> None:
    with agent.reading(shop_id) as (db, shop):
        if (fit := estimates.latest(db, shop)) is None:
            return
        items = holds.apply(load_items(db, shop), holds.busy(db, shop) | holds.rejected(db, shop))
        looped = {item.sku for item in items if shop.in_closed_loop(item.category)}
        items = holds.apply(
            items, {sku: why for sku, why in holds.respected(db, shop).items() if sku in looped}
        )
        block = experiments.block_start(shop, experiments.running(db, shop))
        stopped = bool(pauses.shop_pauses(db, shop))

    # One seed for good keeps advice steady from day to day; the loop explores with a new one each block.
    advised = {item.sku for item in items} - looped
    for_people, withheld = _advise(
        agent, fit.posterior, shop, items, advised, shop.state.seed, shop.settings.min_gain
    )
    new_block = bool(looped) and block != shop.state.loop_block and not stopped and not shop.state.fit_error
    due = looped if new_block else set() if stopped else looped & check_live(items, shop.limits).keys()
    seed = int(np.random.default_rng([shop.state.seed, block.toordinal()]).integers(2**31))
    own, own_withheld = _advise(
        agent, fit.posterior, shop, items, due, seed, shop.settings.min_gain * LOOP_THRIFT
    )

    by_sku = {item.sku: item for item in items}
    with agent.changing(shop_id) as (db, fresh):
        if fresh.state.revision != shop.state.revision:
            return  # the next cycle is due already, and knows more
        ids = _queue(db, fresh, for_people + own, by_sku)
        _note_withheld(db, fresh, withheld | own_withheld, looped - due, by_sku)
        review.recheck(db, fresh)
        approved = {ids[each.sku]: each.sku for each in own if each.sku in ids}
        approved = {id_: sku for id_, sku in approved.items() if fresh.in_closed_loop(by_sku[sku].category)}
        suggestions.approve_within(db, fresh, approved, audit.AGENT, {}, suggestions.Outcome())
        if new_block:
            fresh.save(db, loop_block=block)


def _advise(
    agent: Agent,
    posterior: Posterior,
    shop: Shop,
    items: list[Item],
    only: set[str],
    seed: int,
    min_gain: float,
) -> tuple[list[Suggestion], dict[str, Withheld]]:
    if not only:
        return [], {}
    scoped = [item.at_rest() if item.sku in only else replace(item, hold="Not now.") for item in items]
    curves, policy = estimates.curves_of(agent, shop, posterior, seed), POLICIES[shop.settings.policy]
    advice = advise(curves, scoped, shop.limits, policy, seed, min_gain, posterior.period_days)
    return advice.suggestions, {sku: why for sku, why in advice.withheld.items() if sku in only}


def _queue(db: Connection, shop: Shop, made: list[Suggestion], items: Mapping[str, Item]) -> dict[str, int]:
    """A suggestion keeps its id only while it keeps its price, so nobody approves a price they didn't see."""
    busy = holds.busy(db, shop) | holds.rejected(db, shop)
    new = {each.sku: each for each in made if each.sku not in busy}
    pending = select(t.suggestions).filter_by(shop=shop.id, state=t.SuggestionState.PENDING)
    ids, replaced = {}, {}
    for row in db.execute(pending).all():
        each = new.get(row.sku)
        same = each and (each.current_price, each.price, each.unit_cost) == (
            row.current_price,
            row.price,
            row.unit_cost,
        )
        if same and row.expires_at > shop.now:
            ids[row.sku] = row.id
        else:
            replaced[row.id] = "Newer advice took its place." if each else "It is no longer advised."
    review.void_suggestions(db, shop, replaced)

    names = mapping(db, select(*t.skus.c["sku", "name"]).filter_by(shop=shop.id))

    def figures(each: Suggestion) -> dict[str, object]:
        name = names[each.sku]
        return {key: getattr(each, key) for key in COPIED} | {
            "bound_by": each.limit,
            "rank": -each.gain / shop.market.per_dollar,
            "name": name,
            "category": items[each.sku].category,
            "search_text": suggestions.searchable(f"{each.sku} {name or ''}")[:SEARCHED],
        }

    update_each(db, t.suggestions, [{"id": id_, **figures(new[sku])} for sku, id_ in ids.items()])
    expires_at = shop.midnight(shop.today + timedelta(shop.settings.suggestion_days))
    shared = {
        "shop": shop.id,
        "state": t.SuggestionState.PENDING,
        "made_on": shop.today,
        "expires_at": expires_at,
    }
    if rows := [shared | figures(each) for sku, each in new.items() if sku not in ids]:
        ids |= dict(
            db.execute(insert(t.suggestions).returning(t.suggestions.c.sku, t.suggestions.c.id), rows).all()
        )
    return ids


def _note_withheld(
    db: Connection, shop: Shop, withheld: Mapping[str, Withheld], resting: set[str], items: Mapping[str, Item]
) -> None:
    def why(item: Item) -> str | None:
        if item.cost_doubt:
            return Withheld.DOUBTFUL_COST if item.costs else Withheld.NO_COST
        return item.hold or withheld.get(item.sku) or (BETWEEN_BLOCKS if item.sku in resting else None)

    before = mapping(db, select(*t.skus.c["sku", "withheld"]).filter_by(shop=shop.id))
    rows = [{"shop": shop.id, "sku": sku, "withheld": why(item)} for sku, item in items.items()]
    update_each(
        db, t.skus, [row for row, sku in zip(rows, items, strict=True) if row["withheld"] != before[sku]]
    )
