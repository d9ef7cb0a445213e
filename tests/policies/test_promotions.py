from dataclasses import replace
from decimal import Decimal as D

import numpy as np
import pytest

from models.curves import BundleResponse, Neighbours
from models.errors import NotEnoughData
from models.segments import SegmentResponse
from policies.limits import Limit, Limits
from policies.promotions.bundles import plan_bundles
from policies.promotions.sales import plan_sale
from policies.promotions.vouchers import plan_vouchers
from policies.promotions.what_if import what_if
from policies.rules import RiskAverse
from tests.policies.shops import WHOLE, curves, item

SEGMENTS = SegmentResponse(np.array([0.5, 0.3, 0.2]), np.array([0.0, 0.9, -3.0]), np.eye(3) * 1e-4)


def with_bundles(take_up, orders_sd=0.0):
    orders = np.zeros((128, 1, 3))
    orders[:, 0, 0] = orders_sd * np.linspace(-1, 1, 128)
    return curves([-2.0], bundle=BundleResponse(orders, np.zeros((128, 1, 3)) + take_up))


def test_the_bundle_is_the_best_by_direct_count():
    shop = with_bundles([-1.0, 9.0, -2.5])

    def profit(quantity, discount):
        single, bundled = shop.bundle_units(100.0, quantity, discount)
        return (single * 50 + bundled * (100 * (1 - discount) - 50)).mean()

    best = max(((n, off) for n in (2, 3) for off in (0.05, 0.1, 0.2, 0.4)), key=lambda offer: profit(*offer))
    (offer,) = plan_bundles(shop, [item()], WHOLE, quantities=(2, 3), discounts=(0.05, 0.1, 0.2, 0.4))
    assert (offer.min_quantity, offer.discount) == best
    assert offer.gain.mean == pytest.approx(profit(*best) - 500)


def test_risk_aversion_declines_a_bundle_that_only_pays_on_average():
    shop = with_bundles([-3.0, 0.0, -3.0], orders_sd=0.3)
    assert plan_bundles(shop, [item()], WHOLE, RiskAverse(aversion=0))
    assert not plan_bundles(shop, [item()], WHOLE)


def test_bundles_keep_the_floor_and_need_a_cost():
    shop = with_bundles([-1.0, 30.0, 0.0])
    (offer,) = plan_bundles(shop, [item(min_price=D(91))], WHOLE)
    assert offer.discount == 0.08
    assert plan_bundles(shop, [item(cost=None)], WHOLE) == []


def test_vouchers_go_to_the_segment_that_answers_them():
    items = [item(0), item(1, cost=None)]
    lapsed, new, returning = plan_vouchers(curves([-2.0] * 2), SEGMENTS, items, WHOLE)
    assert [offer.segment for offer in (lapsed, new, returning)] == ["lapsed", "new", "returning"]
    assert (lapsed.worthwhile, new.worthwhile, lapsed.depth, lapsed.excluded) == (True, False, 0.2, ("1",))
    assert lapsed.gain.mean == pytest.approx(2 * (0.8**-4 * 30 - 50), rel=0.01)
    assert lapsed.score > 1 > new.score


def test_no_voucher_without_room_for_one():
    with pytest.raises(NotEnoughData, match="floor"):
        plan_vouchers(curves([-2.0]), SEGMENTS, [item(cost=99)], WHOLE)


def test_a_sale_cuts_deepest_where_buyers_are_most_sensitive():
    shop, items = curves([-1.2, -2.3, -4.0]), [*map(item, range(3))]
    free = plan_sale(shop, items, WHOLE)
    assert [(line.sku, line.price) for line in free.lines] == [("2", 70), ("1", 90)]
    forced = plan_sale(shop, items, WHOLE, average_discount=0.2)
    assert forced.average_discount >= 0.2
    assert 0 < forced.gain.mean < free.gain.mean


def test_a_sale_stops_at_the_floor():
    plan = plan_sale(curves([-2.0] * 2), [item(0, cost=88), item(1, cost=None)], WHOLE, average_discount=0.3)
    assert [(line.sku, line.price) for line in plan.lines] == [("0", 90)]
    assert plan.average_discount < 0.3


def test_packs_share_a_sale_tier():
    items = [item(0, family="tea"), item(1, 500, 250, family="tea", pack_size=5)]
    single, five = plan_sale(curves([-6.0, -1.5], price=[100, 500], units=[50, 1]), items, WHOLE).lines
    assert five.price == 5 * single.price < 500


def test_what_if_moves_prices_together():
    near = Neighbours(np.zeros(2, int), np.full(2, 0.5), np.full((128, 2), 1.0))
    shop, items = curves([-2.0, -2.0], neighbours=(near,)), [item(0), item(1)]
    result = what_if(shop, items, Limits(), {"0": D(110), "1": D(110)})
    assert result.lines[0].units.mean == pytest.approx(10 * 1.1**-1.5)
    assert result.gain.mean == pytest.approx(2 * (10 * 1.1**-1.5 * 60 - 500))
    assert result.lines[0].breach.limit is Limit.STEP


def test_what_if_is_frank_about_what_it_cannot_know():
    shop = replace(curves([-2.0]), highest_seen=np.array([100.0]))
    result = what_if(shop, [item(cost=None)], Limits(), {"0": D(150)})
    assert (result.gain, result.lines[0].profit, result.lines[0].extrapolated) == (None, None, True)
    with pytest.raises(NotEnoughData, match="ghost"):
        what_if(shop, [item()], Limits(), {"ghost": D(1)})
    with pytest.raises(ValueError, match="above 0"):
        what_if(shop, [item()], Limits(), {"0": D(0)})
