from decimal import Decimal

import pytest

from connectors.panel.costs import Cost
from connectors.panel.margins import margin_facts
from tests.connectors.panel.shops import line, lines, steady


def facts(rows, costs=()):
    return margin_facts(lines(rows), costs).rows_by_key("sku", named=True, unique=True)


def test_fees_are_the_current_ones_even_for_a_sku_that_last_sold_under_the_old():
    history = (
        steady(range(60), fees=0.0) + steady([3], sku="SLOW", fees=0.0) + steady(range(60, 70), fees=1.15)
    )
    found = facts(history + steady([70], 5, status="placed", fees=0.0))
    assert found["A"]["fee_rate"] == found["SLOW"]["fee_rate"] == pytest.approx(0.115)


def test_unknown_fees_stay_unknown():
    assert facts(steady(range(3)))["A"]["fee_rate"] is None


@pytest.mark.parametrize(("before", "now"), [(5.0, 0.0), (0.0, 5.0)])
def test_the_voucher_is_the_one_running_now(before, now):
    found = facts(steady(range(9), 20, seller_voucher=before) + steady([9], 20, seller_voucher=now))
    assert found["A"]["voucher_rate"] == now / 10


def test_a_few_returns_are_weighed_against_the_shops_rate():
    found = facts([*steady(range(99), sku="B"), line(0, status="returned")])
    assert found["A"]["return_rate"] == pytest.approx((1 + 0.01 * 30) / 31)


def test_gifts_are_charged_to_the_orders_paid_lines_by_value():
    order = [
        line(0, order_id="x", quantity=3),
        line(0, order_id="x", sku="B"),
        line(0, order_id="x", sku="FREE", price=0.0, quantity=2),
    ]
    found = facts(order, [Cost("FREE", Decimal(2))])
    assert [(found[sku]["gift_cost"], found[sku]["uncosted_gifts"]) for sku in "AB"] == [(1, False)] * 2
    assert facts(order)["A"]["uncosted_gifts"]
