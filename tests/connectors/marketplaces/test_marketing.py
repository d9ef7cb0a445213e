from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import pytest

from connectors.errors import NotPermitted, TryLater
from connectors.marketplaces.transport import ATTEMPTS
from connectors.records import Promotion, PromotionKind, Tier
from connectors.simulated import Scenario
from tests.connectors.marketplaces.fakes import serving
from tests.connectors.marketplaces.fakes.server import ApiError, Fault
from tests.connectors.marketplaces.fakes.shop import Shop

VOUCHER, BUNDLE, FLASH, CAMPAIGN = PromotionKind
MUG = frozenset({"MUG"})


@pytest.fixture
def schedule(shop):
    shop.add_variant("MUG", 100)
    shop.add_variant("BOWL", 60)

    def add(kind, skus, *tiers, starts_in=3):
        start = shop.clock() + timedelta(starts_in)
        shop.promotions.append(Promotion("", kind, start, start + timedelta(2), skus, tiers))
        return shop.promotions[-1]

    return add


def read(connector, shop):
    return {replace(offer, id="") for offer in connector.promotions(shop.clock())}


def test_scheduled_offers_come_with_every_term_and_ended_ones_not_at_all(shop, connector, schedule):
    expected = {
        schedule(VOUCHER, None, Tier(min_spend=Decimal(300), rate=Decimal("0.5"), cap=Decimal(80))),
        schedule(VOUCHER, MUG, Tier(min_spend=Decimal(99), amount=Decimal(20))),
        schedule(BUNDLE, MUG, Tier(2, rate=Decimal("0.05")), Tier(4, rate=Decimal("0.12"))),
        schedule(BUNDLE, MUG, Tier(3, amount=Decimal(25)), starts_in=-1),
    }
    schedule(VOUCHER, None, Tier(amount=Decimal(5)), starts_in=-3)

    assert read(connector, shop) == expected


@pytest.mark.parametrize(
    ("name", "kind", "tiers"),
    [
        ("shopee", FLASH, []),
        ("shopee", CAMPAIGN, []),
        ("shopee", BUNDLE, [Tier(2, fixed_price=Decimal(180))]),
        ("lazada", CAMPAIGN, []),
        ("tiktok", FLASH, []),
    ],
)
def test_offers_particular_to_one_marketplace(shop, schedule, name, kind, tiers):
    offer = schedule(kind, MUG, *tiers)
    with serving(name, shop) as (_, connector):
        assert read(connector, shop) == {offer}


def test_offers_past_the_first_page_are_read(shop, connector, schedule):
    expected = {schedule(VOUCHER, None, Tier(amount=Decimal(amount))) for amount in range(1, 211)}

    assert read(connector, shop) == expected


def test_a_missing_permission_turns_off_one_kind_until_it_is_granted(shop, fake, connector, schedule):
    voucher, bundle = (
        schedule(VOUCHER, None, Tier(amount=Decimal(5))),
        schedule(BUNDLE, MUG, Tier(2, amount=Decimal(9))),
    )
    fake.denied.add("vouchers")
    assert (read(connector, shop), list(connector.features_off)) == ({bundle}, ["vouchers"])

    fake.denied.clear()
    assert (read(connector, shop), list(connector.features_off)) == ({voucher, bundle}, [])


def test_an_outage_is_never_mistaken_for_having_no_vouchers(shop, fake, connector):
    fake.fail("voucher|coupon", Fault.BROKEN, times=ATTEMPTS)

    with pytest.raises(TryLater):
        connector.promotions(shop.clock())


@pytest.mark.parametrize("error", ["no permission", ApiError("404404", "No ads account.")])
def test_traffic_that_is_refused_is_only_turned_off(shop, fake, connector, error):
    fake.fail(
        "/ads/|/sponsor/|/analytics/", error if isinstance(error, ApiError) else fake.not_permitted, times=9
    )

    with pytest.raises(NotPermitted):
        connector.traffic(shop.clock().date() - timedelta(5), shop.clock().date())


@pytest.mark.system
@pytest.mark.parametrize(("name", "newest"), [("shopee", 1), ("tiktok", 2)])
def test_traffic_goes_back_as_far_as_it_is_kept_and_skips_days_not_yet_counted(name, newest):
    shop = Shop(Scenario(skus=2, days=190, volume=0.01, late_share=0.0, experiment_days=0))
    shop.clock.advance(hours=8)
    today = shop.clock().date()
    with serving(name, shop) as (_, connector):
        days = connector.traffic(today - timedelta(400), today - timedelta(1))["date"]

    assert (days.min(), days.max()) == (today - timedelta(180), today - timedelta(newest))
