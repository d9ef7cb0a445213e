"""What the agent relies on, held against every connector, each trading in the same simulated market."""

from contextlib import nullcontext
from datetime import timedelta
from decimal import Decimal
from types import SimpleNamespace

import polars as pl
import pytest

from connectors.records import ORDER_LINES, TRAFFIC, PromotionKind, Status, WriteOutcome
from connectors.simulated import Scenario
from tests.connectors.marketplaces.fakes import FAKES, Copy, serving
from tests.connectors.marketplaces.fakes.shop import ZONE, Shop

SCENARIO = Scenario(skus=24, days=35, volume=0.12, late_share=0.0, experiment_days=0, variation_share=0.25)


@pytest.fixture(scope="module", params=["simulated", *FAKES])
def market(request):
    """Shared by the tests, which therefore assume nothing of the date or the prices."""
    shop = Shop(SCENARIO, seed=3)
    opened = (
        nullcontext((None, shop.market)) if request.param == "simulated" else serving(request.param, shop)
    )
    with opened as (_, connector):
        yield SimpleNamespace(connector=connector, truth=shop.market, shop=shop, clock=shop.clock)


def true_lines(market):
    return market.truth.order_changes(market.shop.opened, market.clock())


def by_order(lines, value):
    sold = lines.filter(pl.col("status") != Status.CANCELLED.value)
    return dict(sold.group_by("order_id").agg(value.sum()).iter_rows())


def units(lines):
    sold = lines.filter(pl.col("status") != Status.CANCELLED.value)
    return set(sold.group_by("order_id", "ordered_at", "sku").agg(pl.col("quantity").sum()).iter_rows())


def prices(connector, skus=None):
    return {listing.sku: listing.price for listing in connector.listings(skus)}


def test_backfill_gives_every_order_in_whole_batches(market):
    copy = Copy(market.connector, market.shop.opened, market.clock).sync()

    assert all(frame.schema == ORDER_LINES for frame in copy.frames)
    assert not any(frame.select("order_id", "line_id").is_duplicated().any() for frame in copy.frames)
    assert len(units(copy.lines)) > 200
    assert units(copy.lines) == units(true_lines(market))


def test_the_sellers_revenue_and_fees_are_right_for_each_settled_order(market):
    lines = Copy(market.connector, market.shop.opened, market.clock).sync().lines
    settled = pl.col("updated_at") < market.clock().astimezone(ZONE).replace(tzinfo=None) - timedelta(2)
    truth = true_lines(market).filter(settled, pl.col("status") != Status.PLACED.value)
    discounts = pl.col("seller_voucher").fill_null(0) + pl.col("bundle_discount").fill_null(0)

    for value in (pl.col("price") * pl.col("quantity") - discounts, pl.col("fees")):
        found, expected = by_order(lines, value), by_order(truth, value)
        assert len(expected) > 100
        assert {order: round(found[order], 2) for order in expected} == expected


def test_later_syncs_bring_new_orders_cancellations_and_returns(market):
    copy = Copy(market.connector, market.shop.opened, market.clock).sync()
    for days in (2, 2, 2, 10):
        market.clock.advance(days=days, hours=4)
        copy.sync()

    assert units(copy.lines) == units(true_lines(market))
    open_orders = pl.concat(copy.frames).filter(status=Status.PLACED.value)["order_id"].implode()
    fates = set(copy.lines.filter(pl.col("order_id").is_in(open_orders))["status"])
    assert fates >= {Status.COMPLETED, Status.CANCELLED, Status.RETURNED}


def test_a_sync_can_stop_after_any_batch_and_resume(market, monkeypatch):
    monkeypatch.setattr("connectors.marketplaces.sync._ORDERS_PER_BATCH", 300)
    copy, cursor = Copy(market.connector, market.shop.opened, market.clock), ""
    while copy.cursor != cursor:
        cursor = copy.cursor
        copy.sync(batches=1)

    assert len(copy.frames) > 1
    assert units(copy.lines) == units(true_lines(market))


def test_listings_show_the_price_that_buyers_pay_with_stock_and_category(market):
    found, truth = (
        {
            each.sku: (each.price, each.stock, each.category, each.currency, each.name)
            for each in source.listings()
        }
        for source in (market.connector, market.truth)
    )
    some = sorted(found)[:2]

    assert found.keys() == truth.keys()
    assert all(found[sku][1:] == truth[sku][1:] and abs(found[sku][0] - truth[sku][0]) <= 1 for sku in truth)
    assert sorted(prices(market.connector, [*some, "no such SKU"])) == some
    assert market.connector.listings([]) == []


def test_listings_join_the_variations_of_a_product(market):
    def families(source):
        listings = source.listings()
        return {frozenset(each.sku for each in listings if each.product == one.product) for one in listings}

    assert families(market.connector) == families(market.truth)
    assert max(map(len, families(market.truth))) > 1


def test_a_written_price_is_the_one_that_buyers_meet(market):
    before = {listing.sku: listing for listing in market.connector.listings()}
    wanted = {sku: Decimal(int(each.price) - 2) for sku, each in list(before.items())[::2] if not each.locked}

    results = market.connector.write_prices(wanted)

    assert len(wanted) >= 4
    assert [(result.sku, result.outcome) for result in results] == [
        (sku, WriteOutcome.ACCEPTED) for sku in wanted
    ]
    assert prices(market.connector) == {sku: each.price for sku, each in before.items()} | wanted
    assert prices(market.connector, wanted) == prices(market.truth, wanted) == wanted


@pytest.mark.parametrize("bad", ["0", "-5", "99.999", "NaN", "Infinity"])
def test_a_bad_price_or_unknown_sku_is_refused_and_the_rest_are_written(market, bad):
    first, second, *_ = (listing for listing in market.connector.listings() if not listing.locked)
    good = Decimal(int(second.price) - 1)

    results = market.connector.write_prices({first.sku: Decimal(bad), "no such SKU": good, second.sku: good})

    assert [result.outcome for result in results] == [WriteOutcome.REFUSED] * 2 + [WriteOutcome.ACCEPTED]
    assert prices(market.connector, [first.sku, second.sku]) == {first.sku: first.price, second.sku: good}


def test_a_flash_sale_locks_its_skus(market):
    while not (in_sale := [listing.sku for listing in market.truth.listings() if listing.locked]):
        market.clock.advance(days=1)
    (listing,) = market.connector.listings(in_sale[:1])

    (result,) = market.connector.write_prices({listing.sku: Decimal(int(listing.price) - 1)})

    assert listing.locked
    assert result.outcome is WriteOutcome.LOCKED
    assert market.connector.listings([listing.sku]) == [listing]


@pytest.mark.parametrize("kind", [PromotionKind.VOUCHER, PromotionKind.BUNDLE])
def test_offers_come_with_their_times_tiers_and_skus(market, kind):
    since = market.clock() - timedelta(30)
    found = [offer for offer in market.connector.promotions(since) if offer.kind is kind]
    truth = [
        offer for offer in market.truth.promotions(since) if offer.kind is kind and offer.ends_at > since
    ]

    assert len({offer.id for offer in found}) == len(found) == len(truth) > 0
    for offer in truth:  # some marketplaces enrol only whole products
        terms = offer.starts_at, offer.ends_at, offer.tiers
        assert any(
            (each.starts_at, each.ends_at, each.tiers) == terms and each.skus >= offer.skus for each in found
        )


def test_traffic_stays_within_its_dates_and_adds_up(market):
    last = market.clock().astimezone(ZONE).date() - timedelta(3)
    first = last - timedelta(30)
    found, truth = (source.traffic(first, last) for source in (market.connector, market.truth))

    assert found.schema == TRAFFIC
    assert first <= found["date"].min() < found["date"].max() <= last
    assert not found.select("date", "sku").is_duplicated().any()
    if found["ad_spend"].count():
        assert float(found["ad_spend"].sum()) == pytest.approx(float(truth["ad_spend"].sum()), rel=1e-3)
    else:  # a variation is given its whole listing's impressions
        both = truth.join(found, on=["date", "sku"])
        assert both.height == truth.height
        assert (both["impressions_right"] >= both["impressions"]).all()
