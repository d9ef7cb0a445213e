from decimal import Decimal as D

import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies.economics import Costs, Discount, doubt_cost
from policies.limits import Limits

amounts = st.decimals(0, 5000, places=2)
shares = st.decimals(0, D("0.25"), places=2)
offers = st.builds(
    Discount, shares, amounts, st.none() | amounts, amounts, st.integers(1, 3), st.sampled_from("ab")
)


def test_margin_counts_every_charge():
    costs = Costs(
        D(40),
        fee_rate=D("0.1"),
        subsidy=D(10),
        order_fee=D(6),
        units_per_order=D(2),
        gift_cost=D(2),
        return_rate=D("0.05"),
        discount_share=D("0.1"),
    )
    assert costs.margin(D(100)) == (90 + 10) * D("0.9") * D("0.95") - 40 - 2 - 3
    assert costs.worst_margin(D(100)) == costs.margin(D(100)) - 3


def test_tiers_of_one_offer_exclude_each_other_and_separate_offers_stack():
    tiers = (Discount(D("0.05"), group="shop"), Discount(D("0.1"), group="shop"))
    assert Costs(D(0), discounts=tiers).worst_margin(D(100)) == 90
    assert Costs(D(0), discounts=(*tiers, Discount(D("0.2"), group="item"))).worst_margin(D(100)) == 70


@pytest.mark.parametrize(
    ("offer", "left"),
    [
        (Discount(amount=D(30)), 70),
        (Discount(amount=D(30), min_spend=D(300)), 90),
        (Discount(amount=D(30), min_quantity=2), 85),
        (Discount(D("0.5"), cap=D(20)), 80),
        (Discount(amount=D(500)), 0),
    ],
)
def test_an_offer_is_spread_over_the_smallest_basket_that_earns_it(offer, left):
    assert Costs(D(0), discounts=(offer,)).worst_margin(D(100)) == left


@given(st.decimals(1, 100_000, places=2), shares, shares, st.lists(offers, max_size=3))
def test_the_floor_is_where_headroom_changes_sign(cost, fee, margin, discounts):
    costs = Costs(cost, fee_rate=fee, discounts=tuple(discounts))
    floor = costs.floor(margin)
    assert costs.headroom(floor * D("0.9999"), margin) < 0 < costs.headroom(floor * D("1.0001"), margin)


def test_no_price_is_enough_when_offers_take_everything():
    assert Costs(D(1), discounts=(Discount(D(1)),)).floor().is_infinite()


@pytest.mark.parametrize(
    ("cost", "confirmed", "doubted"),
    [
        (50, None, False),
        (0, None, True),
        (1, None, True),
        (5000, None, True),
        (1, 1, False),
        (55, 50, False),
        (20, 50, True),
        (90, 50, True),
    ],
)
def test_doubtful_costs(cost, confirmed, doubted):
    assert (doubt_cost(D(cost), D(100), confirmed and D(confirmed)) is not None) == doubted


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: Costs(D(-1)), "unit_cost"),
        (lambda: Costs(D("NaN")), "unit_cost"),
        (lambda: Costs(D(1), fee_rate=D(12)), "fee_rate"),
        (lambda: Limits(max_step=D(5)), "max_step"),
        (lambda: Limits(price_step=D(0)), "price_step"),
        (lambda: Limits(price_step=D(1), endings=(D("0.99"),)), "ending"),
    ],
)
def test_nonsense_is_refused_by_name(make, named):
    with pytest.raises(ValueError, match=named):
        make()
