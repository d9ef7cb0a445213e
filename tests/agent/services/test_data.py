from datetime import UTC, datetime
from decimal import Decimal

import polars as pl
import pytest

from agent.services import catalogue, costs, estimates, history, identity, import_log, imports, offers, shops
from agent.services.items import load_items
from agent.shop import ASSUMED_FEE_RATE
from agent.store import tables
from connectors.errors import InputError
from connectors.records import Promotion, PromotionKind, Tier
from policies.economics import Costs
from tests.agent.world import ANA, SHOP, World, plain_lines, upload


def panel(world):
    with world.agent.reading(SHOP) as (db, shop):
        return history.load_history(db, shop).panel


def item(world, sku):
    with world.agent.reading(SHOP) as (db, shop):
        return next(each for each in load_items(db, shop, [sku]) if each.sku == sku)


@pytest.fixture
def lines(file_shop):
    return plain_lines(file_shop.market)


def test_repeated_overlapping_and_older_files_change_nothing(file_shop, lines):
    before = panel(file_shop)
    assert file_shop.add(lines).repeated
    assert not file_shop.add(lines.tail(900).with_columns(status=pl.lit("placed"))).repeated
    assert panel(file_shop).equals(before)


def test_a_preview_stores_nothing(file_shop, lines):
    summary = imports.preview(file_shop.agent, SHOP, upload(lines.head(30)))
    assert (summary.kind, summary.rows, summary.id) == ("orders", 30, None)
    assert len(import_log.listing(file_shop.agent, SHOP)) == 2


def test_undo_takes_back_the_rows_and_all_that_was_learned(file_shop, lines):
    before, fit = panel(file_shop), estimates.fit_of(file_shop.agent, SHOP)
    prices = {row.sku: (row.price, row.anchor) for row in file_shop.rows(tables.skus)}
    later = lines.filter(pl.col("date").dt.date() > pl.max("date").dt.date() - pl.duration(days=5))
    later = later.with_columns(pl.col("date") + pl.duration(days=5), order_id="x" + pl.col("order_id"))
    wrong = file_shop.add(later.with_columns(pl.col("unit_price") + 9))
    assert wrong.note is None
    file_shop.cycle()
    assert file_shop.state.health["scored_days"] > 0
    imports.undo(file_shop.agent, SHOP, wrong.id, ANA)
    assert panel(file_shop).equals(before) and file_shop.queue() == []
    assert estimates.fit_of(file_shop.agent, SHOP).posterior.to_bytes() == fit.posterior.to_bytes()
    file_shop.cycle()
    assert {row.sku: (row.price, row.anchor) for row in file_shop.rows(tables.skus)} == prices
    assert file_shop.queue()
    assert file_shop.state.health["scored_days"] == 0


def test_another_shops_file_counts_only_once_released(file_shop, lines):
    before = panel(file_shop)
    held = file_shop.add(lines.with_columns(sku="other" + pl.col("sku"), order_id="x" + pl.col("order_id")))
    assert (
        "never sold" in held.note and "held import" in file_shop.notices and panel(file_shop).equals(before)
    )
    imports.release(file_shop.agent, SHOP, held.id, ANA)
    assert panel(file_shop)["units"].sum() == 2 * before["units"].sum()


def test_a_shop_takes_its_currency_from_its_first_file_and_never_mixes_two(empty, shared):
    shops.create_shop(empty.agent, SHOP, ANA)
    first = imports.import_file(empty.agent, SHOP, shared / "exports/shopee-vn.xlsx", ANA)
    shop = empty.agent.shop(SHOP)
    assert (shop.currency, shop.marketplace, shop.zone.key) == ("VND", "shopee", "Asia/Ho_Chi_Minh")
    other = imports.import_file(empty.agent, SHOP, shared / "exports/shopee-id.xlsx", ANA)
    with pytest.raises(InputError, match="IDR"):
        imports.release(empty.agent, SHOP, other.id, ANA)
    imports.undo(empty.agent, SHOP, first.id, ANA)
    assert empty.agent.shop(SHOP).currency is None


def test_a_cost_typed_100_times_too_low_waits_however_often_it_is_imported(file_shop):
    best = file_shop.queue()[0]
    for name in ("sku", "SKU"):
        file_shop.add({name: [best.sku], "cost": [best.unit_cost / 100]})
        file_shop.cycle()
        assert best.sku not in {row.sku for row in file_shop.queue()} and "doubtful cost" in file_shop.notices
    assert costs.confirm(file_shop.agent, SHOP, ANA) == [best.sku]
    file_shop.cycle()
    assert costs.doubtful(file_shop.agent, SHOP) == {} and best.sku in {row.sku for row in file_shop.queue()}


def test_a_sheet_keeps_what_it_leaves_blank_and_can_be_undone(file_shop):
    best = file_shop.queue()[0]
    costs.set_cost(file_shop.agent, SHOP, best.sku, ANA, min_price=Decimal(1))
    sheet = file_shop.add({"sku": [best.sku], "cost": [best.unit_cost + 1]})
    assert (file_shop.sku(best.sku).cost, file_shop.sku(best.sku).min_price) == (best.unit_cost + 1, 1)
    imports.undo(file_shop.agent, SHOP, sheet.id, ANA)
    assert (file_shop.sku(best.sku).cost, file_shop.sku(best.sku).min_price) == (best.unit_cost, 1)
    with pytest.raises(InputError, match="above max_price"):
        costs.set_cost(file_shop.agent, SHOP, best.sku, ANA, max_price=Decimal("0.5"))


def test_undoing_a_sheet_takes_its_costs_out_of_later_edits(file_shop):
    best = file_shop.queue()[0]
    sheet = file_shop.add({"sku": [best.sku], "cost": [best.unit_cost - 1], "order_fee": [3]})
    costs.set_cost(file_shop.agent, SHOP, best.sku, ANA, min_price=Decimal(1))
    costs.set_cost(file_shop.agent, SHOP, best.sku, ANA, order_fee=Decimal(2))
    imports.undo(file_shop.agent, SHOP, sheet.id, ANA)
    now = item(file_shop, best.sku)
    assert (now.costs.unit_cost, now.min_price, now.costs.order_fee) == (best.unit_cost, 1, 2)


def test_a_packs_cost_follows_its_base_item_unless_it_has_its_own(empty):
    def stored():
        with empty.agent.reading(SHOP) as (db, shop):
            return {cost.sku: cost.cost for cost in costs.load(db, shop)}

    shops.create_shop(empty.agent, SHOP, ANA, currency="THB")
    empty.add({"sku": ["A"], "cost": [10]})
    empty.add({"sku": ["A5", "BOX"], "cost": [None, 70], "base_sku": "A", "pack_size": 5})
    dearer = empty.add({"sku": ["A"], "cost": [12]})
    assert stored() == {"A": 12, "A5": 60, "BOX": 70}
    imports.undo(empty.agent, SHOP, dearer.id, ANA)
    with pytest.raises(InputError, match="in CNY, and this shop's are in THB"):
        empty.add({"sku": ["A"], "cost (CNY)": [2]})
    assert stored() == {"A": 10, "A5": 50, "BOX": 70}


def test_a_stray_date_in_the_future_holds_a_file_but_a_product_unsold_for_weeks_does_not(file_shop, lines):
    first = lines.sort("date").head(1).with_columns(order_id=pl.lit("new"), sku=pl.lit("rare"))
    imports.release(file_shop.agent, SHOP, file_shop.add(first).id, ANA)
    assert file_shop.add(first.with_columns(date=lines["date"].max())).note is None
    typo = lines.tail(1).with_columns(pl.col("date").dt.offset_by("36y"))
    assert "in the future" in file_shop.add(pl.concat([lines.tail(9), typo])).note


def test_a_sku_without_a_cost_has_an_elasticity_but_no_suggestion(file_shop):
    sku = file_shop.queue()[0].sku
    costs.set_cost(file_shop.agent, SHOP, sku, ANA, cost=None)
    file_shop.cycle()
    assert [(row.sku, row.withheld) for row in catalogue.sku_rows(file_shop.agent, SHOP, "no_cost")] == [
        (sku, "no cost")
    ]
    assert sku in estimates.fit_of(file_shop.agent, SHOP).posterior.skus
    assert sku not in {row.sku for row in file_shop.queue()}


def test_an_unknown_marketplace_fee_is_never_taken_for_none(file_shop):
    sku = file_shop.queue()[0].sku
    costs.set_cost(file_shop.agent, SHOP, sku, ANA, fee_rate=None)
    shops.update_shop(file_shop.agent, SHOP, ANA, marketplace="tiktok")
    assert item(file_shop, sku).costs.fee_rate == ASSUMED_FEE_RATE and "no fee" in file_shop.notices
    shops.update_shop(file_shop.agent, SHOP, ANA, fee_rate=Decimal("0.95"))
    assert "leaves -" in file_shop.sku(sku).breach


def test_vouchers_stack_only_where_they_run_together():
    def voucher(first, last, rate):
        times = (datetime(2026, 1, day, tzinfo=UTC) for day in (first, last))
        return Promotion("", PromotionKind.VOUCHER, *times, tiers=(Tier(rate=Decimal(rate)),))

    found = offers.discounts([voucher(1, 9, "0.1"), voucher(2, 3, "0.2"), voucher(4, 5, "0.3")], Decimal(100))
    assert Costs(Decimal(0), discounts=found).worst_margin(Decimal(100)) == 60


def test_merged_skus_pool_their_sales_until_the_alias_is_removed(file_shop):
    before = panel(file_shop)
    old, new = before["sku"].unique().sort().head(2)
    identity.merge(file_shop.agent, SHOP, ANA, old, new)
    file_shop.cycle()
    merged = panel(file_shop)
    assert old not in merged["sku"] and merged["units"].sum() == before["units"].sum()
    assert old not in {row.sku for row in file_shop.queue()}
    identity.remove_alias(file_shop.agent, SHOP, ANA, identity.list_aliases(file_shop.agent, SHOP)[0].id)
    assert panel(file_shop).equals(before)


def test_settings_fixed_in_the_config_file_are_not_changed_at_run_time(tmp_path):
    agent = World(tmp_path, by_api=False, shops={SHOP: {"limits": {"max_step": Decimal("0.02")}}}).agent
    shops.ensure_shops(agent)
    with pytest.raises(InputError, match="config file"):
        shops.update_shop(agent, SHOP, ANA, limits={"max_step": Decimal("0.1")})
    with pytest.raises(InputError, match="larger than max_drift"):
        shops.update_shop(agent, SHOP, ANA, limits={"max_drift": Decimal("0.01")})
    assert shops.update_shop(agent, SHOP, ANA, limits={"min_margin": "0.1"}).limits.min_margin == Decimal(
        "0.1"
    )
