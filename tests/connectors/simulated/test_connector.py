from datetime import timedelta
from decimal import Decimal

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from connectors.records import ORDER_LINES, TRAFFIC, PromotionKind, WriteOutcome
from connectors.simulated import Scenario, SimulatedConnector, end_of_history, order_lines

SHOP = Scenario(skus=20, days=40, volume=5, late_share=0, experiment_days=0)
END = end_of_history(SHOP)
LONG_AGO = END - timedelta(400)


class Clock:
    now = END

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def shop(clock, tmp_path):
    return SimulatedConnector(SHOP, 0, clock, tmp_path / "prices.json")


def price_of(shop, sku):
    return shop.listings([sku])[0].price


def all_lines(shop, clock):
    return pl.concat(batch.lines for batch in shop.orders(None, LONG_AGO, clock()))


def test_syncing_at_odd_hours_loses_no_order_and_no_late_cancellation(shop, clock):
    cursor, batches = None, []
    for _ in range(20):
        for batch in shop.orders(cursor, LONG_AGO, clock() + timedelta(1)):
            cursor = batch.cursor
            batches.append(batch.lines)
            assert batch.lines.schema == ORDER_LINES
            assert (batch.lines["ordered_at"] < clock().astimezone(shop.zone).replace(tzinfo=None)).all()
        clock.now += timedelta(hours=19)
    seen = pl.concat(batches).unique(["order_id", "line_id"], keep="last")
    final = order_lines(shop.market, last_day=43).select(ORDER_LINES.names())
    assert_frame_equal(
        seen.filter(pl.col("ordered_at") <= final["ordered_at"].max()), final, check_row_order=False
    )
    assert "placed" in set(seen["status"])


@pytest.mark.parametrize(("hour", "first_day"), [(2, 40), (15, 41)])
def test_a_written_price_reads_back_at_once_and_rules_from_the_next_noon(shop, clock, hour, first_day):
    clock.now += timedelta(hours=hour)
    assert shop.write_prices({"S00003": Decimal(77)})[0].outcome is WriteOutcome.ACCEPTED
    assert price_of(shop, "S00003") == 77
    clock.now += timedelta(3)
    assert price_of(shop, "S00003") == 77
    sold_at = shop.market.panel().filter(sku="S00003", price=77)
    assert sold_at["date"].min() == shop.market.calendar.date(first_day)


def test_the_seller_leaves_prices_alone_after_the_history(shop, clock):
    clock.now += timedelta(40)
    shop.listings()
    later = shop.market.panel(SHOP.days).filter(flash=0)
    assert len(later.unique(["sku", "price"])) == SHOP.skus


def test_a_restart_resumes_with_the_same_orders_and_prices(shop, clock, tmp_path):
    for price in (150, 90, 120):
        shop.write_prices({"S00001": Decimal(price)})
        clock.now += timedelta(hours=40)
    shop.write_prices({"S00002": Decimal(60)})
    again = SimulatedConnector(SHOP, 0, clock, tmp_path / "prices.json")
    assert again.listings() == shop.listings()
    assert_frame_equal(all_lines(again, clock), all_lines(shop, clock))


@pytest.mark.parametrize(
    ("sku", "price"), [("nope", "10"), ("S00001", "0"), ("S00001", "9.5"), ("S00001", "NaN")]
)
def test_a_bad_write_is_refused_and_changes_nothing(shop, sku, price):
    before = shop.listings()
    assert shop.write_prices({sku: Decimal(price)})[0].outcome is WriteOutcome.REFUSED
    assert shop.listings() == before


def test_a_scheduled_flash_sale_locks_its_price(shop, clock):
    while not (
        sales := [p for p in shop.promotions(clock() + timedelta(1)) if p.kind is PromotionKind.FLASH]
    ):
        clock.now += timedelta(5)
    sale = sales[0]
    sku = min(sale.skus)
    regular = price_of(shop, sku)
    clock.now = sale.starts_at
    assert shop.write_prices({sku: Decimal(10)})[0].outcome is WriteOutcome.LOCKED
    assert price_of(shop, sku) == round(regular * Decimal("0.8"))
    clock.now = sale.ends_at
    assert price_of(shop, sku) == regular


def test_promotions_and_traffic_agree_with_the_panel(shop, clock):
    clock.now += timedelta(hours=13)
    traffic = shop.traffic(SHOP.start, SHOP.start + timedelta(99))
    panel = shop.market.panel().filter(pl.col("date") < shop.market.calendar.date(SHOP.days))
    assert_frame_equal(traffic, panel.select(TRAFFIC.names()).cast(TRAFFIC))
    vouchers = [p for p in shop.promotions(LONG_AGO) if p.kind is PromotionKind.VOUCHER]
    for day, sku, voucher in panel.select("date", "sku", "voucher").iter_rows():
        moment = END + (day - shop.market.calendar.date(SHOP.days))
        live = [p.tiers[0].rate for p in vouchers if p.starts_at <= moment < p.ends_at and sku in p.skus]
        assert float(sum(live)) == voucher
