from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from connectors.errors import InputError
from connectors.files.panels import check_panel
from connectors.panel import build
from connectors.panel.aliases import Alias
from connectors.panel.build import build_panel
from connectors.panel.costs import Cost
from connectors.records import TRAFFIC, Promotion, PromotionKind, Tier
from tests.connectors.panel.shops import day, line, lines, random_shop, steady


def column(panel, name, sku="A"):
    return panel.filter(sku=sku)[name].to_list()


def snapshots(rows):
    return pl.DataFrame([{"sku": "A", "price": 10.0} | row for row in rows])


def test_units_leave_out_cancelled_unpaid_gifts_and_charges_but_keep_returns():
    built = build_panel(
        lines(
            [
                line(0, quantity=2),
                line(0, status="returned", returned_quantity=1),
                line(0, status="cancelled"),
                line(0, status="unpaid"),
                line(0, price=0.0),
                line(0, is_gift=True),
                line(0, sku="POSTAGE"),
                line(0, sku="COFFEE"),
            ]
        )
    )
    assert built.panel.select("sku", "units").rows() == [("A", 3), ("COFFEE", 1)]
    assert built.left_out == {
        "cancelled": 1,
        "unpaid": 1,
        "gift or sample": 2,
        "postage, fee or other charge": 1,
    }


def test_a_code_billed_at_any_amount_is_a_charge():
    built = build_panel(lines(steady(range(30)) + [line(n, sku="M", price=1.3**n) for n in range(30)]))
    assert built.panel["sku"].unique().to_list() == ["A"]


def test_zeros_start_at_launch_and_have_no_price():
    panel = build_panel(lines([*steady(range(6), sku="B"), line(2), line(4)])).panel
    assert column(panel, "date") == [day(n) for n in range(2, 6)]
    assert column(panel, "units") == [1, 0, 1, 0]
    assert column(panel, "price") == [10, None, 10, None]
    assert set(panel["price_source"]) == {"orders"}


def test_a_holiday_and_a_closed_weekday_are_unobserved():
    closed = [n for n in range(70) if 30 <= n < 39 or n % 7 == 5]
    built = build_panel(lines(steady([n for n in range(70) if n not in closed], each_day=3)))
    assert built.unobserved == [day(n) for n in closed]
    assert 0 not in built.panel["units"]


@pytest.mark.parametrize("rate", [0.15, 0.5, 1.5])
def test_a_tiny_shops_quiet_days_are_zeros(rate):
    unobserved = [
        len(build_panel(random_shop(lambda *_: 10, [rate], seed=seed)).unobserved) for seed in range(9)
    ]
    assert np.count_nonzero(unobserved) <= 1


def test_days_between_files_are_unobserved_even_in_a_tiny_shop():
    built = build_panel(lines(steady([0, 3, 8, 10])), covered=[(day(0), day(3)), (day(8), day(10))])
    assert built.unobserved == [day(n) for n in range(4, 8)]
    assert column(built.panel, "units") == [1, 0, 0, 1, 1, 0, 1]


def test_a_daily_sellers_silence_is_a_stock_out_or_at_the_end_a_delisting():
    shop = steady(range(90), sku="B") + steady([*range(30), *range(40, 70)]) + steady([0, 45], sku="SLOW")
    panel = build_panel(lines(shop)).panel
    assert column(panel, "in_stock") == [1] * 30 + [0] * 10 + [1] * 30
    assert column(panel, "in_stock", "SLOW") == [1] * 90


def test_the_unfinished_day_is_left_out():
    assert column(build_panel(lines(steady(range(5))), until=day(3)).panel, "date")[-1] == day(3)
    assert build_panel(lines(steady([4])), until=day(3)).panel.is_empty()
    assert build_panel(lines([])).panel.is_empty()


def test_snapshots_give_prices_stock_launches_and_delistings():
    listed = snapshots(
        [{"date": day(n), "price": 12.0, "stock": 0 if n == 3 else 5} for n in (1, 2, 3, 5)]
        + [{"date": day(n), "sku": "GONE", "stock": 1} for n in (1, 2)]
        + [{"date": day(5), "sku": "NEW", "stock": 1, "category": "mugs"}]
    )
    panel = build_panel(lines([line(0), line(1, price=9.0), line(5, price=12.0)]), snapshots=listed).panel
    assert column(panel, "price") == [10, 12, 12, 12, 12, 12]
    assert column(panel, "price_source") == ["orders"] + ["listed"] * 5
    assert column(panel, "in_stock") == [1, 1, 1, 0, 1, 1]
    assert column(panel, "date", "GONE") == [day(1), day(2)]
    assert panel.filter(sku="NEW").select("date", "units", "category").rows() == [(day(5), 0, "mugs")]
    assert check_panel(panel).height == panel.height


def test_a_sku_missing_from_the_snapshots_keeps_its_zeros_while_it_sells():
    listed = snapshots([{"date": day(n)} for n in range(5)])
    panel = build_panel(lines(steady([0, 3], sku="B")), snapshots=listed).panel
    assert column(panel, "units", "B") == [1, 0, 0, 1]


def test_a_shop_with_listings_and_no_orders_yet_has_a_panel():
    assert column(build_panel(lines([]), snapshots=snapshots([{"date": day(0)}])).panel, "units") == [0]


def test_a_subsidy_lasts_as_long_as_its_price():
    listed = snapshots([{"date": day(n), "price": price} for n, price in enumerate([15.0, 1.0, 1.0, 15.0])])
    panel = build_panel(
        lines([line(0, price=15.0), line(1, price=1.0, subsidy=14.0)]), snapshots=listed
    ).panel
    assert column(panel, "subsidy") == [0, 14, 14, 0]


def test_vouchers_and_gifts_are_shop_wide_so_they_do_not_give_away_who_sold():
    shop = [
        *steady([0], sku="B", seller_voucher=0.0),
        line(1, order_id="x", seller_voucher=5.0),
        line(1, order_id="x", line_id="2", sku="FREE", price=0.0),
        line(2, seller_voucher=0.0),
    ]
    panel = build_panel(lines(shop)).panel
    assert column(panel, "voucher", "B") == [0, 0.5, 0]
    assert column(panel, "x_gift", "B") == [0, 1, 0]


def test_a_bundle_stays_on_between_its_sales():
    bundle = {"in_bundle": True, "quantity": 3, "bundle_discount": 3.0}
    panel = build_panel(
        lines([*steady(range(5), in_bundle=False), line(1, **bundle), line(3, **bundle)])
    ).panel
    assert column(panel, "bundle_min_qty") == [0, 3, 3, 3, 0]
    assert column(panel, "bundle_discount") == [0, 0.1, 0.1, 0.1, 0]
    assert column(panel, "bundle_units") == [0, 3, 0, 3, 0]


def test_promotions_fall_on_shop_local_days():
    def offer(kind, start, end, **fields):
        return Promotion(
            kind, PromotionKind(kind), *(datetime(2026, 1, *at, tzinfo=UTC) for at in (start, end)), **fields
        )

    promotions = [
        offer("flash", (5, 18), (5, 19), skus=frozenset("A")),
        offer("campaign", (6, 17), (7, 17)),
        offer("voucher", (6, 17), (8, 17), tiers=(Tier(rate=Decimal("0.5"), cap=Decimal(2)),)),
        offer(
            "bundle", (7, 17), (9, 1), tiers=(Tier(4, rate=Decimal("0.3")), Tier(2, fixed_price=Decimal(18)))
        ),
    ]
    shop = lines(steady(range(5), seller_voucher=1.0) + steady(range(5), sku="B", seller_voucher=1.0))
    panel = build_panel(shop, promotions=promotions, timezone="Asia/Bangkok").panel
    assert column(panel, "flash") == [0, 1, 0, 0, 0]
    assert column(panel, "flash", "B") == [0] * 5
    assert column(panel, "campaign") == [0, 0, 1, 0, 0]
    assert column(panel, "voucher") == [0.1, 0.1, 0.2, 0.2, 0]
    assert column(panel, "bundle_min_qty") == [0, 0, 0, 2, 0]
    assert column(panel, "bundle_discount") == [0, 0, 0, 0.1, 0]


def test_traffic_and_costs_follow_a_merged_code():
    panel = build_panel(
        lines(steady([0], sku="OLD") + steady([1, 2])),
        traffic=pl.DataFrame([(day(0), "OLD", 7, 2), (day(1), "OTHER", 9, 1)], schema=TRAFFIC, orient="row"),
        costs=[Cost("A", Decimal("4.5"), category="mugs")],
        aliases=[Alias("A", code="OLD")],
    ).panel
    assert column(panel, "impressions") == [7, 0, None]
    assert panel.select("sku", "unit_cost", "category").unique().rows() == [("A", 4.5, "mugs")]


ANY_LINE = st.builds(
    line,
    st.integers(0, 12),
    order_id=st.sampled_from("wxyz"),
    sku=st.sampled_from(["A", "B", None]),
    product_name=st.sampled_from(["Mug", None]),
    price=st.sampled_from([0.0, 9.0, 10.0, 2e9, None]),
    quantity=st.sampled_from([1, 2, 50]),
    status=st.sampled_from(["placed", "returned", "cancelled"]),
    in_bundle=st.sampled_from([None, False, True]),
    subsidy=st.sampled_from([None, 3.0]),
    seller_voucher=st.sampled_from([None, 0.0, 99.0]),
)


@given(st.lists(ANY_LINE, max_size=30))
def test_any_lines_give_a_valid_panel_with_every_unit_and_no_invented_price(rows):
    panel = check_panel(build_panel(lines(rows)).panel)
    sales = [row for row in rows if row["status"] != "cancelled" and row["price"] != 0]
    assert panel["units"].sum() == sum(row["quantity"] for row in sales)
    assert set(panel["price"]) <= {None, *(row["price"] for row in sales)}


def test_a_grid_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(build, "MAX_SKU_DAYS", 4)
    with pytest.raises(InputError, match="limit of 4 SKU-days"):
        build_panel(lines(steady(range(5))))
