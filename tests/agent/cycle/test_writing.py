from datetime import timedelta
from decimal import Decimal

import pytest

from agent.cycle.writing import MAX_ATTEMPTS, shops_with_work
from agent.services import costs, disconnecting, pauses, rollback, shops, suggestions
from agent.store import tables
from connectors.errors import PauseShop, TryLater
from connectors.records import Tier, WriteOutcome, WriteResult
from tests.agent.world import ANA, SHOP


class Crash(BaseException):
    pass


def answer(outcome):
    return lambda prices: [WriteResult(sku, outcome, "as scripted") for sku in prices]


def fail(error, after=lambda prices: None):
    def fault(prices):
        after(prices)
        raise error

    return fault


def test_nothing_is_written_without_an_approval(api_shop):
    api_shop.next_day()
    assert api_shop.queue() and api_shop.market.sent == []


def test_an_approved_price_is_written_once_and_read_back(api_shop):
    before, best = api_shop.market.prices(), api_shop.approve_best()
    assert shops_with_work(api_shop.agent) == {SHOP}
    api_shop.cycle()
    assert api_shop.market.sent == [{best.sku: best.price}]
    assert api_shop.market.prices() == before | {best.sku: best.price}
    assert api_shop.fate(best).write_state == "live" and not shops_with_work(api_shop.agent)


@pytest.mark.parametrize("error", [TryLater("timed out"), Crash()])
@pytest.mark.parametrize("applied", [True, False])
def test_a_write_cut_off_is_reconciled_before_it_is_repeated(api_shop, error, applied):
    best = api_shop.approve_best()
    api_shop.market.faults = [fail(error, api_shop.market.apply if applied else lambda prices: None)]
    try:
        assert api_shop.write() == "timed out"
        api_shop.clock.skip(minutes=1)
    except Crash:
        api_shop.restart()
    assert api_shop.fate(best).write_state == "sent"
    api_shop.write()
    assert len(api_shop.market.sent) == (1 if applied else 2)
    assert api_shop.market.prices()[best.sku] == best.price and api_shop.fate(best).write_state == "live"
    assert not api_shop.audited("price changed by a person")


def test_a_yes_without_the_price_showing_is_not_believed(api_shop):
    best = api_shop.approve_best()
    api_shop.market.faults = [answer(WriteOutcome.ACCEPTED)] * 10
    for _ in range(MAX_ATTEMPTS + 2):
        api_shop.write()
        api_shop.clock.skip(minutes=2)
    assert len(api_shop.market.sent) == MAX_ATTEMPTS and api_shop.fate(best).write_state == "failed"
    assert api_shop.sku(best.sku).price == best.current_price and "failed write" in api_shop.notices

    api_shop.market.apply({best.sku: best.price})
    api_shop.cycle()
    assert api_shop.fate(best).write_state == "live" and api_shop.sku(best.sku).anchor == best.current_price


def test_one_refused_sku_leaves_the_others_alone(api_shop):
    first, second = api_shop.approve_best(), api_shop.approve_best()
    refusal = [WriteResult(first.sku, WriteOutcome.REFUSED, "banned")]
    api_shop.market.faults = [lambda _: refusal + api_shop.market.apply({second.sku: second.price})]
    api_shop.write()
    assert (api_shop.fate(first).write_detail, api_shop.fate(second).write_state) == ("banned", "live")


def test_a_price_set_by_a_person_after_the_approval_wins(api_shop):
    best = api_shop.approve_best()
    api_shop.set_by_person(best.sku, theirs := best.current_price + 1)
    api_shop.write()
    assert api_shop.market.sent == [] and api_shop.fate(best).write_state == "void"
    assert api_shop.sku(best.sku).anchor == theirs


def test_the_guard_uses_the_vouchers_of_the_moment_of_writing(api_shop):
    best, now = api_shop.approve_best(), api_shop.clock()
    scheduled = {"starts_at": now + timedelta(2), "ends_at": now + timedelta(3)}
    costs.add_voucher(api_shop.agent, SHOP, ANA, Tier(rate=Decimal("0.8")), **scheduled)
    api_shop.write()
    assert api_shop.market.sent == [] and api_shop.fate(best).write_state == "blocked"
    assert api_shop.status.counts.breaches == api_shop.status.counts.skus


def test_a_promotions_price_is_waited_out_and_never_taken_for_the_base(api_shop):
    best = api_shop.approve_best()
    api_shop.market.shown[best.sku] = {"locked": True, "price": best.current_price / 2}
    api_shop.cycle()
    assert api_shop.market.sent == [] and api_shop.sku(best.sku).base_price == best.current_price
    api_shop.market.shown.clear()
    api_shop.clock.skip(minutes=5)
    api_shop.write()
    assert api_shop.fate(best).write_state == "live"


def test_a_shop_connected_during_a_sale_takes_its_prices_once_that_ends(empty):
    world = empty
    world.by_api = True
    own = world.market.prices()
    world.market.shown = {sku: {"locked": True, "price": price / 2} for sku, price in own.items()}
    world.open_shop()
    assert world.queue() == []

    world.market.shown.clear()
    world.next_day()
    taken = {row.sku: (row.base_price, row.anchor) for row in world.rows(tables.skus)}
    assert taken == {sku: (price, price) for sku, price in own.items()}
    assert world.queue() and not world.audited("price changed by a person")

    sku = min(own)
    world.set_by_person(sku, own[sku] + 1)
    world.cycle()
    assert [entry.sku for entry in world.audited("price changed by a person")] == [sku]


@pytest.mark.parametrize("scope", ["everything", "shop", "sku"])
def test_a_pause_holds_an_approved_price_until_it_is_lifted(api_shop, scope):
    best = api_shop.approve_best()
    where = {"everything": (), "shop": (SHOP,), "sku": (SHOP, [best.sku])}[scope]
    pauses.pause(api_shop.agent, ANA, *where)
    api_shop.cycle()
    assert api_shop.market.sent == []
    assert pauses.resume(api_shop.agent, ANA, *where) == []
    api_shop.write()
    assert api_shop.market.sent == [{best.sku: best.price}]


def test_stale_data_stops_a_write_even_before_a_cycle_notices(api_shop):
    best = api_shop.approve_best()
    api_shop.clock.skip(days=4)
    api_shop.write()
    assert api_shop.market.sent == [] and "newest sales" in api_shop.fate(best).write_detail
    api_shop.cycle()
    api_shop.clock.skip(minutes=5)
    api_shop.write()
    assert api_shop.fate(best).write_state == "live"


def test_lost_consent_pauses_the_shop_until_a_sync_works(api_shop):
    api_shop.approve_best()
    api_shop.market.faults = [fail(PauseShop("consent was withdrawn"))]
    api_shop.write()
    assert api_shop.status.paused == {"marketplace": "consent was withdrawn"}
    api_shop.cycle()
    assert api_shop.status.paused == {}


def test_rollback_passes_every_pause_and_spares_a_persons_price(api_shop):
    before, queue = api_shop.market.prices(), api_shop.queue()
    suggestions.approve(api_shop.agent, [row.id for row in queue], ANA)
    api_shop.write()
    api_shop.set_by_person(queue[0].sku, theirs := queue[0].price + 1)
    pauses.pause(api_shop.agent, ANA)
    shops.update_shop(api_shop.agent, SHOP, ANA, limits={"price_step": 10})
    api_shop.clock.skip(days=9)
    assert len(rollback.roll_back(api_shop.agent, SHOP, ANA)) == len(queue)
    api_shop.write()
    assert api_shop.market.prices() == before | {queue[0].sku: theirs}


def test_rollback_since_keeps_earlier_changes(api_shop):
    early = api_shop.approve_best()
    api_shop.write()
    api_shop.clock.skip(hours=1)
    late = api_shop.approve_best()
    api_shop.write()
    rollback.roll_back(api_shop.agent, SHOP, ANA, since=api_shop.clock())
    api_shop.write()
    live = api_shop.market.prices()
    assert (live[early.sku], live[late.sku]) == (early.price, late.current_price)


@pytest.mark.parametrize("applied", [True, False])
def test_rollback_covers_a_write_whose_fate_is_unknown(api_shop, applied):
    before = api_shop.market.prices()
    api_shop.approve_best()
    api_shop.market.faults = [fail(TryLater("timed out"), api_shop.market.apply if applied else len)]
    api_shop.write()
    rollback.roll_back(api_shop.agent, SHOP, ANA)
    for _ in range(2):
        api_shop.write()
        api_shop.clock.skip(minutes=5)
        pauses.resume(api_shop.agent, ANA, SHOP)
    assert api_shop.market.prices() == before
    assert {write.state for write in api_shop.rows(tables.writes)} <= {"live", "void"}


def test_a_discount_stays_under_its_list_price_and_its_end_is_announced(api_shop):
    rise = next(row for row in api_shop.queue() if row.price > row.current_price + 2)
    lapse = api_shop.clock() + timedelta(days=3)
    api_shop.market.shown[rise.sku] = {"list_price": rise.current_price + 2, "discount_ends_at": lapse}
    api_shop.cycle()
    assert all(row.price == rise.current_price + 1 for row in api_shop.queue() if row.sku == rise.sku)
    assert api_shop.status.counts.lapsing_discounts == 1


def test_disconnecting_keeps_a_price_that_a_person_set_after_the_days_snapshot(api_shop):
    api_shop.next_day()
    sku, price = min(api_shop.market.prices().items())
    api_shop.clock.skip(hours=8)
    api_shop.set_by_person(sku, price * 2)
    api_shop.cycle()
    api_shop.by_api = False
    assert disconnecting.disconnect(api_shop.agent, SHOP, ANA).disconnected
    api_shop.cycle()
    assert api_shop.sku(sku).price == price * 2
