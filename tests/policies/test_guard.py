from dataclasses import replace
from decimal import Decimal as D

import pytest

from benchmarks.policy import limits as hostile
from policies.economics import Costs, Discount
from policies.guard import Write, WriteKind, check_live, check_writes
from policies.limits import Limit, Limits
from tests.policies.shops import WHOLE, item


def refusal(subject, price, limits=WHOLE, kind=WriteKind.PRICE, others=()):
    write = Write(subject.sku, D(price), kind, subject.live)
    breach = check_writes([write], [subject, *others], limits).get(subject.sku)
    return breach and breach.limit


@pytest.mark.parametrize(
    ("subject", "price", "limit"),
    [
        (item(), "105", None),
        (item(), "95", None),
        (item(), "106", Limit.STEP),
        (item(step_from=D(96)), "102", Limit.STEP),
        (item(), "NaN", Limit.VALID_PRICE),
        (item(), "-100", Limit.VALID_PRICE),
        (item(), "101.5", Limit.ROUNDING),
        (item(cost=98), "98", None),
        (item(cost=98), "97", Limit.MARGIN),
        (item(cost=None), "101", Limit.COST),
        (item(cost=0.5), "99", Limit.COST),
        (item(anchor=D(85)), "102", None),
        (item(anchor=D(85)), "103", Limit.DRIFT),
        (item(min_price=D(99)), "98", Limit.MINIMUM),
        (item(max_price=D(101)), "102", Limit.MAXIMUM),
        (item(changes_today=2), "101", Limit.CHANGES),
        (item(locked=True), "101", Limit.LOCK),
        (item(hold="Paused."), "101", Limit.PAUSE),
        (item(no_rise=True), "101", Limit.PROMOTION),
        (item(no_rise=True), "99", None),
        (item(no_cut=True), "99", Limit.PROMOTION),
        (item(cost=110), "110", None),
        (item(cost=110), "111", Limit.STEP),
        (item(cost=130), "130", Limit.DRIFT),
    ],
)
def test_each_limit_at_its_edge(subject, price, limit):
    assert refusal(subject, price) == limit


def test_own_limits_concern_the_sellers_price():
    subsidised = replace(item(price=1000, min_price=D(14_990)), costs=Costs(D(9000), subsidy=D(14_000)))
    assert (refusal(subsidised, "990"), refusal(subsidised, "989")) == (None, Limit.MINIMUM)


def test_endings():
    nines = replace(WHOLE, endings=(D(9),))
    assert (refusal(item(), "99", nines), refusal(item(), "98", nines)) == (None, Limit.ROUNDING)


@pytest.mark.parametrize("kind", WriteKind)
def test_a_price_that_a_person_changed_wins(kind):
    write = Write("0", D(101), kind, replaces=D(100))
    assert check_writes([write], [item(live_price=D(120))], WHOLE)["0"].limit is Limit.PERSON


def test_no_pause_or_pace_blocks_a_restore():
    stopped = item(cost=None, hold="Paused.", changes_today=9)
    assert refusal(item(hold="Paused."), "101") is Limit.PAUSE
    assert refusal(stopped, "80", kind=WriteKind.RESTORE) is None


def test_a_restore_may_not_cut_to_a_loss_but_may_shrink_one():
    assert refusal(item(cost=90), "80", kind=WriteKind.RESTORE) is Limit.MARGIN
    assert refusal(item(cost=110), "104", kind=WriteKind.RESTORE) is None


def test_a_nudge_is_measured_from_its_base():
    assert refusal(item(live_price=D(95)), "105", kind=WriteKind.NUDGE) is None
    assert refusal(item(), "111", kind=WriteKind.NUDGE) is Limit.NUDGE


def test_variations_keep_the_marketplace_ratio():
    limits, cheap = replace(WHOLE, max_variation_ratio=D(5)), item("cheap", 20, 5, product="shirt")
    assert refusal(item(product="shirt"), "101", limits, others=[cheap]) is Limit.VARIATIONS
    assert refusal(item(product="shirt"), "99", limits, others=[cheap]) is None


def test_refusing_one_pack_takes_down_the_write_that_relied_on_it():
    single, five = item("1", family="tea"), item("5", 500, 250, family="tea", pack_size=5)
    writes = [Write("1", D(104), WriteKind.PRICE, D(100)), Write("5", D(520), WriteKind.PRICE, D(500))]
    assert check_writes(writes, [single, five], WHOLE) == {}
    refused = check_writes(writes, [replace(single, locked=True), five], WHOLE)
    assert refused["5"].limit is Limit.PACK_ORDER


def test_unknown_and_repeated_skus_are_refused():
    writes = [Write(sku, D(101), WriteKind.PRICE, D(100)) for sku in ("0", "0", "ghost")]
    assert set(check_writes(writes, [item()], WHOLE)) == {"0", "ghost"}


def test_a_scheduled_voucher_puts_a_live_price_under_its_floor():
    safe = item(cost=60)
    halved = replace(safe, costs=Costs(D(60), discounts=(Discount(D("0.5")),)))
    assert check_live([safe], Limits()) == {}
    assert check_live([halved], Limits())["0"].limit is Limit.MARGIN


def test_no_limit_is_passed_in_generated_shops():
    tally = hostile.run(2500, seed=1)
    assert [name for name in tally if "PASSED" in name] == []
    assert min(tally["suggestions"], tally["nudges"], tally["wild prices let through"]) > 100
