import numpy as np
import polars as pl
import pytest

from connectors.panel.build import build_panel
from tests.connectors.panel.shops import START, line, lines, random_shop, steady

RATES = np.geomspace(0.1, 6, 25)


def tier(quantity):
    return 0.7 if quantity >= 12 else 0.85 if quantity >= 3 else 1


def sold_days(shop):
    return (
        build_panel(shop)
        .panel.filter(pl.col("units") > 0)
        .with_columns(day=(pl.col("date") - START).dt.total_days())
    )


@pytest.mark.parametrize("quantities", [(1, 1, 1, 2, 3, 6, 12), (1, 3, 3, 6, 12, 12, 24)])
def test_tiers_never_look_like_price_changes(quantities):
    shop = random_shop(lambda sku, time, quantity, _: 10 * tier(quantity), RATES, quantities=quantities)
    assert sold_days(shop)["price"].unique().to_list() == [10]


@pytest.mark.parametrize("dates_only", [False, True])
@pytest.mark.parametrize("seed", [0, 1])
def test_a_second_price_list_never_looks_like_a_price_change(seed, dates_only):
    def price(sku, time, quantity, random):
        return 20 if random.random() < 0.25 else 10 * tier(quantity)

    shop = random_shop(price, RATES, seed=seed)
    if dates_only:
        shop = shop.with_columns(pl.col("ordered_at").dt.truncate("1d"))
    days = sold_days(shop)
    assert days["price"].null_count() < 0.01 * days.height
    assert days.select((pl.col("price") != pl.col("price").mode().first().over("sku")).mean()).item() < 0.002
    assert (days["price"] == 10).mean() > 0.9


def test_whole_orders_on_another_list_set_no_price_even_where_they_are_all_that_a_sku_has_for_weeks():
    def order(number, name, skus, price):
        return [line(number, order_id=f"{name}{number}", sku=sku, price=price) for sku in skus]

    shop = []
    for number in range(40):
        for name in "xyz":
            shop += order(number, name, "ABCDE" if number < 20 else "ABCDEF", 10.0)
        shop += order(number, "web", "ABCDEF", 20.0)
    assert sold_days(lines(shop))["price"].unique().to_list() == [10]


def test_nudges_are_kept_exactly_even_for_slow_skus():
    nudges = np.random.default_rng(1).choice([9.6, 10, 10.4], (len(RATES), 70))
    days = sold_days(random_shop(lambda sku, time, *_: nudges[sku, int(time // 3)], RATES))
    truth = nudges[days["sku"].str.slice(1).cast(int), days["day"] // 3]
    assert (days["price"].to_numpy() == truth).all()


def test_nudges_show_beside_a_second_price_list():
    nudges = np.random.default_rng(2).choice([9.6, 10, 10.4], (10, 70))

    def price(sku, time, quantity, random):
        return 8 if random.random() < 0.1 else nudges[sku, int(time // 3)]

    days = sold_days(random_shop(price, np.geomspace(1, 6, 10), seed=3))
    truth = nudges[days["sku"].str.slice(1).cast(int), days["day"] // 3]
    assert (days["price"].to_numpy() == truth).mean() > 0.95


def test_prices_that_change_at_midday_are_not_taken_for_parallel_lists():
    nudges = np.random.default_rng(1).choice([9.6, 10, 10.4], (len(RATES), 70))
    days = sold_days(random_shop(lambda sku, time, *_: nudges[sku, int((time + 0.5) // 3)], RATES))
    days = days.filter(pl.col("day") % 3 != 2)
    assert (days["price"].to_numpy() == nudges[days["sku"].str.slice(1).cast(int), days["day"] // 3]).all()


@pytest.mark.parametrize("second_list", [0, 0.25])
def test_real_changes_show_through_tiers(second_list):
    def true_price(time):
        return np.where(time < 60, 10, np.where((time >= 120) & (time < 134), 8.8, 11))

    def price(sku, time, quantity, random):
        return 25 if random.random() < second_list else float(true_price(time)) * tier(quantity)

    days = sold_days(random_shop(price, RATES[RATES > 1.5])).drop_nulls("price")
    right = days["price"].to_numpy() == true_price(days["day"].to_numpy())
    assert right.mean() > 0.97
    assert right[days["day"].is_between(120, 133)].mean() > 0.8


@pytest.mark.parametrize("seed", [0, 1])
def test_an_old_price_that_is_honoured_for_a_while_makes_one_change(seed):
    def price(sku, time, quantity, random):
        return 25 if random.random() < 0.2 else 10 if time < 100 + 12 * random.random() else 12

    days = sold_days(random_shop(price, [2] * 20, seed=seed))
    assert days["price"].null_count() < 0.04 * days.height
    runs = days.drop_nulls("price").group_by("sku").agg(pl.col("price").rle().struct.field("value"))
    assert runs["value"].to_list() == [[10, 12]] * 20


def test_one_day_campaigns_show_in_a_shop_where_some_buyers_always_get_a_deal():
    usual = random_shop(lambda *line: line[3].choice([10, 9], p=[0.85, 0.15]), [2], quantities=[1])
    campaigns = [
        line(number, hour / 2, sku="S00", price=7.0) for number in range(9, 200, 15) for hour in range(40)
    ]
    days = sold_days(pl.concat([usual, lines(campaigns)]))
    assert days["price"].null_count() <= 3  # only deals sold, and the price differs on either side
    days = days.drop_nulls("price")
    assert days["price"].to_list() == [7 if number % 15 == 9 else 10 for number in days["day"]]


def test_a_flash_day_has_the_price_most_orders_paid():
    flash = [line(5, 12 + minute / 60, price=6.0) for minute in range(20)]
    panel = build_panel(lines([*steady(range(10), 3), line(5, 20), *flash])).panel
    assert panel["price"].to_list() == [10] * 5 + [6] + [10] * 4


def test_lines_outside_bundles_set_the_price():
    shop = lines([line(0, 1, price=8.0, in_bundle=True), line(0, 2, price=8.0, in_bundle=True), line(0, 3)])
    assert build_panel(shop).panel["price"].to_list() == [10]


def test_the_order_of_lines_does_not_matter():
    shop = random_shop(lambda *line: line[3].choice([10, 10, 20]), RATES[-8:], days=40)
    shop = shop.with_columns(pl.col("ordered_at").dt.truncate("1d"))
    assert build_panel(shop).panel.equals(build_panel(shop.reverse()).panel)
