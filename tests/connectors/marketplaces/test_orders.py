from datetime import datetime, timedelta
from decimal import Decimal

import polars as pl
import pytest

from connectors.errors import NotPermitted, PauseShop, TryLater
from connectors.files.reading import read_file
from connectors.marketplaces.transport import ATTEMPTS
from connectors.panel.lines import buyer_key, merge_lines
from connectors.records import Status
from tests.connectors.marketplaces.fakes import BUYER_SECRET, Copy, serving
from tests.connectors.marketplaces.fakes.server import ApiError, Fault
from tests.connectors.marketplaces.fakes.shop import BUYER_DETAILS, DAY, Sale


@pytest.fixture
def mug(shop):
    return shop.add_variant("MUG", 150, name="Cốc sứ", variation="Đỏ")


@pytest.fixture(autouse=True)
def short_history(shop):
    shop.opened = shop.clock() - timedelta(100)


def sell(shop, variant, units=1, age=3600, fees=0, returned=0, **traits):
    return shop.add_order(
        Sale(variant, units, Decimal(100), Decimal(fees), returned=returned), age=age, **traits
    )


def test_a_line_is_in_shop_time_and_keeps_only_a_hash_of_the_buyer(shop, mug, copy):
    sell(shop, mug, buyer="somchai88")

    (line,) = copy.sync().lines.iter_rows(named=True)

    assert line["ordered_at"] == datetime(2026, 3, 1, 8)
    assert (line["sku"], line["product_name"], line["variation_name"]) == ("MUG", "Cốc sứ", "Đỏ")
    assert line["buyer_key"] == buyer_key("somchai88", BUYER_SECRET)
    assert not [
        detail for detail in ["somchai88", *BUYER_DETAILS.values()] if detail in f"{line}{copy.cursor}"
    ]


def test_a_refund_long_after_the_order_last_changed_revises_it_for_good(shop, mug, copy):
    order = sell(shop, mug, 3, age=60 * DAY, returned=2, status=Status.COMPLETED)
    copy.sync()
    shop.change(order, at=order.updated, refunded=shop.now + 60)
    shop.clock.advance(hours=2)
    assert copy.sync().units_sold() == {(str(order.id), "MUG"): (3, 2)}

    shop.clock.advance(days=10)
    copy.sync()
    shop.change(order)
    shop.clock.advance(hours=2)
    assert copy.sync().frames[-1]["returned_quantity"].sum() == 2


def test_fees_that_are_posted_later_reach_their_order(shop, mug, copy):
    order = sell(shop, mug, 2, age=9 * DAY, fees="23.45")
    copy.sync()
    shop.change(order, status=Status.COMPLETED, settled=shop.now)
    for _ in range(2):
        shop.clock.advance(hours=14)
        copy.sync()

    assert copy.lines["fees"].sum() == Decimal("23.45")


def test_units_cancelled_from_an_order_stop_counting(shop, mug, copy):
    order = sell(shop, mug, 3)
    copy.sync()
    order.sales[0].cancelled = 1
    shop.change(order)
    shop.clock.advance(hours=1)

    assert copy.sync().units_sold() == {(str(order.id), "MUG"): (2, 0)}


def test_an_order_listed_late_is_caught_by_the_overlap(shop, mug, copy):
    copy.sync()
    sell(shop, mug, age=600)
    shop.clock.advance(hours=1)

    assert copy.sync().units_sold() == shop.units_sold()


def test_a_change_to_an_order_from_before_the_history_adds_no_stray_day(shop, mug, copy):
    order = sell(shop, mug, age=101 * DAY)
    copy.sync()
    shop.change(order, status=Status.COMPLETED)
    shop.clock.advance(hours=1)

    assert copy.sync().lines.is_empty()


def test_a_gift_of_the_same_sku_is_a_line_of_its_own(shop, mug, copy):
    shop.add_order(Sale(mug, 1, Decimal(100)), Sale(mug, 1, Decimal(0)))

    assert sorted(copy.sync().lines.select("price", "is_gift").rows()) == [(0, True), (100, False)]


def test_a_blank_code_is_named_as_its_listing_is(shop, mug, copy, connector):
    uncoded = shop.add_variant("", 80)
    shop.add_order(Sale(uncoded, 1, Decimal(80)), Sale(mug, 1, Decimal(100), code=""))

    assert set(copy.sync().lines["sku"]) == {listing.sku for listing in connector.listings()}
    assert "MUG" in copy.lines["sku"]


@pytest.mark.parametrize("feature", ["fees", "returns"])
def test_a_missing_permission_leaves_the_orders_coming(shop, mug, fake, connector, copy, feature):
    sell(shop, mug, fees=9)
    fake.denied.add(feature)

    assert copy.sync().units_sold() == shop.units_sold()
    assert list(connector.features_off) == [feature]


@pytest.mark.parametrize("feature", ["fees", "returns"])
def test_a_permission_that_comes_late_fills_in_the_history_once(shop, mug, fake, copy, feature):
    ended = shop.now - 30 * DAY
    sell(
        shop, mug, 2, age=40 * DAY, fees=9, returned=1, status=Status.COMPLETED, settled=ended, refunded=ended
    )
    fake.denied.add(feature)
    copy.sync()
    fake.denied.clear()
    sell(shop, mug, age=0)
    shop.clock.advance(hours=3)

    assert copy.sync().units_sold() == shop.units_sold()
    assert copy.lines["fees"].sum() == 9
    shop.clock.advance(hours=3)
    assert copy.sync().frames[-1].is_empty()


def test_a_refused_span_of_old_refunds_loses_no_newer_ones(shop, mug, fake, copy):
    copy.since = shop.clock() - timedelta(300)
    sell(shop, mug, age=9 * DAY, returned=1, status=Status.COMPLETED, refunded=shop.now - 5 * DAY)
    fake.fail("return|reverse", ApiError("404404", "Too far back."))

    assert copy.sync().units_sold() == shop.units_sold()


def test_a_refund_falls_on_the_paid_unit_and_not_on_its_gift(shop, mug):
    gift, paid = Sale(mug, 1, Decimal(0)), Sale(mug, 1, Decimal(100), returned=1)
    shop.add_order(gift, paid, status=Status.COMPLETED, refunded=shop.now - 60)
    with serving("shopee", shop) as (_, connector):
        lines = Copy(connector, shop.opened, shop.clock).sync().lines

    assert sorted(lines.select("price", "returned_quantity").rows()) == [(0, 0), (100, 1)]


def test_a_masked_buyer_is_nobody(shop, mug, copy):
    sell(shop, mug, buyer="****")

    assert copy.sync().lines["buyer_key"].to_list() == [None]


def test_without_the_order_permission_the_caller_is_told(fake, copy):
    fake.denied.add("orders")

    with pytest.raises(NotPermitted):
        copy.sync()


def test_a_reply_of_another_shape_is_an_error_that_quotes_nothing(shop, mug, copy):
    sell(shop, mug, extra=dict.fromkeys(["item_list", "line_items", "created_at"], BUYER_DETAILS["name"]))

    with pytest.raises(TryLater, match="reply") as caught:
        copy.sync()

    assert BUYER_DETAILS["name"] not in str(caught.value)


def test_a_cursor_from_the_first_release_is_resumed(shop, mug, copy):
    at = shop.now - 2 * DAY
    copy.cursor = (
        f'{{"origin":0,"history_end":{at},"history_at":{at},"updated_to":{at},"ledger_to":{at},'
        '"token":null,"depth":0,"version":1}'
    )
    sell(shop, mug)

    assert copy.sync().units_sold() == shop.units_sold()


def test_a_cursor_from_a_later_release_is_not_guessed_at(copy):
    copy.cursor = copy.sync().cursor.replace('"version":1', '"version":2')

    with pytest.raises(PauseShop):
        copy.sync()


def test_an_outage_in_mid_backfill_loses_nothing_and_a_lapsed_page_token_is_dropped(
    shop, mug, fake, copy, monkeypatch
):
    monkeypatch.setattr("connectors.marketplaces.sync._ORDERS_PER_BATCH", 100)
    shop.opened = copy.since = shop.clock() - timedelta(5)
    for age in range(1, 251):
        sell(shop, mug, age=age * 600)
    fake.fail(fake.order_list, Fault.BROKEN, times=ATTEMPTS, after=1)
    with pytest.raises(TryLater):
        copy.sync()
    assert copy.lines.height == 100

    shop.change(shop.orders[int(copy.lines["order_id"][0])], status=Status.CANCELLED)
    shop.clock.advance(hours=5)
    fake.fail(fake.order_list, ApiError("404404", "No such page."))

    assert copy.sync().units_sold() == shop.units_sold()


def test_rows_shifting_between_pages_lose_no_change(shop, mug, fake, copy):
    orders = [sell(shop, mug, age=DAY + age) for age in range(230)]
    copy.sync()
    for order in orders:  # all in one second, as a bulk action does
        shop.change(order, status=Status.CANCELLED)
    shop.clock.advance(hours=5)
    fake.fail(fake.order_list, Fault.SHIFTED_ROWS, times=2, after=1)

    assert copy.sync().units_sold() == shop.units_sold()


def test_a_refund_for_an_order_that_is_no_longer_served_blocks_no_other(shop, mug, copy):
    gone, kept = (sell(shop, mug, age=20 * DAY, returned=1, status=Status.COMPLETED) for _ in range(2))
    copy.sync()
    for order in (gone, kept):
        shop.change(order, at=order.updated, refunded=shop.now + 60)
    shop.between("refunded", 0, 0)  # the list of refunds is drawn up while both still exist
    del shop.orders[gone.id]
    shop.clock.advance(hours=2)

    assert copy.sync().units_sold() == {(str(gone.id), "MUG"): (1, 0), (str(kept.id), "MUG"): (1, 1)}


def test_backfill_takes_close_to_the_fewest_calls(shop, mug, fake, copy):
    for index in range(300):
        age = 2 * DAY + index * 28_000
        sell(
            shop,
            mug,
            age=age,
            fees=9,
            status=Status.COMPLETED,
            settled=shop.now - age // (10 * DAY) * 10 * DAY - DAY,
        )

    assert copy.sync().units_sold() == shop.units_sold()
    assert fake.count() <= 1.2 * fake.fewest_backfill_calls()


@pytest.mark.system
def test_lazadas_offset_cap_is_stepped_over_in_history_and_in_changes(shop, mug):
    orders = [sell(shop, mug, age=DAY + index // 7) for index in range(5300)]
    with serving("lazada", shop) as (_, connector):
        copy = Copy(connector, shop.opened, shop.clock)
        assert copy.sync().units_sold() == shop.units_sold()

        for index, order in enumerate(orders):
            shop.change(order, at=shop.now + index // 7, status=Status.CANCELLED)
        shop.clock.advance(hours=2)
        assert copy.sync().units_sold() == shop.units_sold()


def test_shopee_takes_bundle_prices_subsidies_and_vouchers_from_the_escrow_statement(shop, mug):
    bowl = shop.add_variant("BOWL", 60)
    bundled = Sale(mug, 2, Decimal(100), Decimal(18), bundle_discount=Decimal(20))
    shop.add_order(bundled, Sale(bowl, 3, Decimal(20), Decimal(6), voucher=Decimal(5), subsidy=Decimal(14)))
    with serving("shopee", shop) as (fake, connector):
        lines = Copy(connector, shop.opened, shop.clock).sync().lines
        fake.denied.add("fees")
        unknown = Copy(connector, shop.opened, shop.clock).sync().lines

    columns = "price", "in_bundle", "bundle_discount", "subsidy", "seller_voucher", "fees"
    assert lines.select(columns).rows() == [(100, True, 20, 0, 0, 18), (20, False, 0, 14, 5, 6)]
    assert unknown.select("price", "is_gift").rows() == [(None, False), (20, False)]


def test_tiktok_samples_are_not_demand(shop, mug):
    sell(shop, mug, extra={"is_sample_order": True})
    with serving("tiktok", shop) as (_, connector):
        assert Copy(connector, shop.opened, shop.clock).sync().lines["is_gift"].to_list() == [True]


def test_the_same_order_from_an_export_is_not_counted_again(shop, mug, fake, copy, tmp_path):
    order = sell(shop, mug, 2)
    exports = {
        "shopee": [
            "Order ID,Order Status,Order Creation Date,Product Name,"
            "SKU Reference No.,Variation Name,Deal Price,Quantity",
            f"{order.id},Completed,2026-03-01 08:00,Cốc sứ,MUG,Đỏ,100,2",
        ],
        "lazada": [
            "orderItemId,orderNumber,sellerSku,createTime,unitPrice,itemName,status",
            *(
                f"{order.id}00{unit},{order.id},MUG,01 Mar 2026 08:00,100.00,Cốc sứ,delivered"
                for unit in (0, 1)
            ),
        ],
        "tiktok": [
            "Order ID,Order Status,SKU ID,Seller SKU,Quantity,"
            "SKU Subtotal Before Discount,SKU Seller Discount,Created Time",
            f"{order.id},Completed,{mug.id},MUG,2,300,100,01/03/2026 08:00:00",
        ],
    }
    (tmp_path / "orders.csv").write_text("\n".join(exports[fake.name]), "utf-8")
    exported = read_file(tmp_path / "orders.csv")

    both = merge_lines(copy.sync().lines, exported.lines)

    assert exported.marketplace == fake.name
    assert both.select(pl.col("quantity").sum(), pl.col("price").mean(), pl.col("status").min()).row(0) == (
        2,
        100,
        "completed",
    )
