from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import polars as pl
import pytest

from agent.services import audit, costs, exports, pauses, planners, rollback, suggestions
from agent.services.suggestions import Filter
from agent.store import tables
from benchmarks.console.made_up import add_shops
from connectors.errors import InputError
from connectors.files.table import Upload
from tests.agent.world import ANA, BO, SHOP, plain_lines
from tests.connectors.files.samples import workbook


def export(world):
    return dict(exports.export_prices(world.agent, SHOP, ANA).prices.select("sku", "price").rows())


def sell(world, sku, price):
    """An export from two days later in which the SKU sold at this price."""
    world.clock.skip(days=2)
    lines = plain_lines(world.market).tail(200).with_columns(date=world.agent.shop(SHOP).today)
    world.add(lines.with_columns(order_id="later" + lines["order_id"], sku=pl.lit(sku), unit_price=price))
    world.cycle()


def test_the_queue_is_ranked_paged_and_searchable(api_shop):
    rows = api_shop.queue()
    assert [row.gain for row in rows] == sorted((row.gain for row in rows), reverse=True)
    pages = [suggestions.queue(api_shop.agent, Filter(), page, size=2) for page in (1, 2)]
    assert pages[0].more and [row.id for page in pages for row in page.rows] == [row.id for row in rows[:4]]
    assert suggestions.matching(api_shop.agent, Filter(search=rows[1].sku.lower())) == [rows[1].id]
    assert suggestions.matching(api_shop.agent, Filter(search="%")) == []
    assert suggestions.matching(api_shop.agent, Filter(shops=["other", "another"])) == []
    (total,) = suggestions.totals(api_shop.agent, [row.id for row in rows])
    assert total.gain == pytest.approx(sum(row.gain for row in rows))
    assert suggestions.searchable("Áo ĐẸP น้ำ") == "ao dep " + suggestions.searchable("น้ำ")


def test_advice_keeps_its_ids_while_nothing_changes(api_shop):
    before = [(row.id, row.price) for row in api_shop.queue()]
    api_shop.cycle()
    assert [(row.id, row.price) for row in api_shop.queue()] == before


def test_people_acting_at_once_cause_one_write_each(api_shop):
    ids = [row.id for row in api_shop.queue()]
    with ThreadPoolExecutor(4) as threads:
        outcomes = list(
            threads.map(lambda actor: suggestions.approve(api_shop.agent, ids, actor), [ANA, BO] * 2)
        )
    assert sorted(id_ for outcome in outcomes for id_ in outcome.done) == sorted(ids)
    assert len(api_shop.rows(tables.writes)) == len(api_shop.audited("approved")) == len(ids)
    assert "already approved" in suggestions.reject(api_shop.agent, ids[:1], BO).refused[ids[0]]


@pytest.mark.parametrize("per_transaction", [1, 5, 100])
def test_many_shops_are_decided_once_each_however_they_are_batched(empty, monkeypatch, per_transaction):
    monkeypatch.setattr(suggestions, "PER_TRANSACTION", per_transaction)
    add_shops(empty.agent, count=4, skus=3, suggestions=12)
    rows = empty.queue()
    too_dear, rejected, approved = rows[0], rows[1:5], rows[5:]
    ids = [row.id for row in rows]
    assert sorted(suggestions.reject(empty.agent, ids[1:5], BO, "no").done) == sorted(ids[1:5])
    outcome = suggestions.approve(empty.agent, ids, ANA, {too_dear.id: too_dear.price * 2})
    assert outcome.refused.keys() == set(ids[:5]) and [row.id for row in empty.queue()] == [too_dear.id]
    written = {
        (write.suggestion_id, write.shop, write.sku, write.price) for write in empty.rows(tables.writes)
    }
    assert written == {(row.id, row.shop, row.sku, row.price) for row in approved}
    for action, decided in (("approved", approved), ("rejected", rejected)):
        told = sorted((entry.shop, entry.sku) for entry in empty.audited(action))
        assert told == sorted((row.shop, row.sku) for row in decided)


def test_an_operators_log_pages_through_their_shops_and_the_pauses_of_all(empty):
    add_shops(empty.agent, count=2, skus=1, suggestions=1)
    pauses.pause(empty.agent, ANA)
    for shop in ("shop-000", "shop-001"):
        pauses.pause(empty.agent, ANA, shop)
    newest = audit.entries(empty.agent, ["shop-000"], limit=2)
    older = audit.entries(empty.agent, ["shop-000"], before=newest[-1].id)
    told = [(entry.shop, entry.action) for entry in newest + older]
    assert told == [("shop-000", "paused"), (None, "paused"), ("shop-000", "shop created")]


def test_another_shops_suggestion_looks_absent(api_shop):
    id_ = api_shop.queue()[0].id
    outcome = suggestions.approve(api_shop.agent, [id_, 10**9], BO, shops=["other"])
    assert outcome.done == [] and outcome.refused[id_] == outcome.refused[10**9]


@pytest.mark.parametrize("edit", ["2", "0.1", "0", "-1", "NaN", "1e30", "1.00001"])
def test_an_edited_price_has_to_pass_the_limits(api_shop, edit):
    best = api_shop.queue()[0]
    outcome = suggestions.approve(
        api_shop.agent, [best.id], ANA, {best.id: best.current_price * Decimal(edit)}
    )
    assert best.id in outcome.refused and api_shop.fate(best).state == "pending"


def test_an_edited_price_is_the_one_written(api_shop):
    best = api_shop.queue()[0]
    suggestions.approve(api_shop.agent, [best.id], ANA, {best.id: best.current_price + 1})
    api_shop.write()
    assert api_shop.market.sent == [{best.sku: best.current_price + 1}]


def test_a_rejected_sku_rests(api_shop):
    best = api_shop.queue()[0]
    suggestions.reject(api_shop.agent, [best.id], ANA, "a gift item")
    api_shop.cycle()
    assert (
        best.sku not in {row.sku for row in api_shop.queue()}
        and "rejected" in api_shop.sku(best.sku).withheld
    )


def test_suggestions_go_void_with_age_or_a_new_price_or_cost(api_shop):
    approved, (repriced, recosted, old, *_) = api_shop.approve_best(), api_shop.queue()
    pauses.pause(api_shop.agent, ANA)
    api_shop.set_by_person(repriced.sku, repriced.current_price + 1)
    api_shop.cycle()
    for each in (recosted, approved):
        costs.set_cost(api_shop.agent, SHOP, each.sku, ANA, cost=each.unit_cost + 1)
    assert "price has changed" in api_shop.fate(repriced).note and "cost" in api_shop.fate(recosted).note
    assert api_shop.fate(approved).write_state == "void"
    api_shop.clock.skip(days=7)
    assert (
        api_shop.queue() == []
        and "void" in suggestions.approve(api_shop.agent, [old.id], ANA).refused[old.id]
    )


def test_an_exported_price_is_live_only_once_confirmed(file_shop):
    best = file_shop.approve_best()
    assert exports.confirm_live(file_shop.agent, SHOP, ANA) == 0
    assert export(file_shop) == export(file_shop) == {best.sku: best.price}
    file_shop.cycle()
    assert file_shop.sku(best.sku).price == best.current_price and "confirm" in file_shop.notices
    assert exports.confirm_live(file_shop.agent, SHOP, ANA) == 1
    costs.set_cost(file_shop.agent, SHOP, best.sku, ANA, max_price=10**6)
    file_shop.cycle()  # the older sales in the store still show the old price
    assert file_shop.sku(best.sku).price == best.price and export(file_shop) == {}


def test_later_sales_confirm_an_exported_price(file_shop):
    best = file_shop.approve_best()
    export(file_shop)
    sell(file_shop, best.sku, best.price)
    assert file_shop.fate(best).write_state == "live" and file_shop.sku(best.sku).anchor == best.current_price


def test_old_data_warns_but_only_a_persons_pause_stops_an_export(file_shop):
    file_shop.clock.skip(days=3000)
    file_shop.cycle()
    best = file_shop.approve_best()
    pauses.pause(file_shop.agent, ANA, SHOP, reason="stocktaking")
    assert exports.export_prices(file_shop.agent, SHOP, ANA).held_back == {best.sku: "stocktaking"}
    pauses.resume(file_shop.agent, ANA, SHOP)
    result = exports.export_prices(file_shop.agent, SHOP, ANA)
    assert result.prices["sku"].to_list() == [best.sku] and "days ago" in result.warnings[0]


def test_rollback_by_file_also_undoes_an_export_that_was_never_confirmed(file_shop):
    best = file_shop.approve_best()
    export(file_shop)
    rollback.roll_back(file_shop.agent, SHOP, ANA)
    assert export(file_shop) == {best.sku: best.current_price}


def test_nudges_go_out_and_come_back_by_file(file_shop):
    base = {row.sku: row.price for row in file_shop.rows(tables.skus)}
    file_shop.start_experiment()
    nudges = export(file_shop)
    assert exports.confirm_live(file_shop.agent, SHOP, ANA) == len(nudges) > 6
    file_shop.clock.skip(days=3)
    assert export(file_shop) == {sku: base[sku] for sku in nudges}


def test_what_if_agrees_with_the_queue(api_shop):
    best = api_shop.queue()[0]
    result = planners.what_if(api_shop.agent, SHOP, {best.sku: best.price})
    assert result.gain.mean == pytest.approx(best.gain, rel=0.1) and result.lines[0].breach is None
    with pytest.raises(InputError, match="above 0"):
        planners.what_if(api_shop.agent, SHOP, {best.sku: Decimal(0)})


def test_a_template_gets_list_prices_only_and_what_it_lacks_stays_unsent(file_shop):
    plain, discounted, absent = (file_shop.approve_best() for _ in range(3))
    rows = [
        ["Product ID", "sku.skuId", "SpecialPrice", "SpecialPrice End", "*Price", "SellerSKU"],
        [11, 21, None, None, int(plain.current_price), plain.sku],
        [12, 22, None, None, int(discounted.current_price) * 2, discounted.sku],
    ]
    result = exports.export_prices(file_shop.agent, SHOP, ANA, Upload("t.xlsx", workbook(template=rows)))
    assert result.template.written[plain.sku] == "list price" != result.template.written.get(discounted.sku)
    assert absent.sku in result.held_back
    assert (file_shop.fate(plain).write_state, file_shop.fate(absent).write_state) == ("sent", "pending")
