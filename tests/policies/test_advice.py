from dataclasses import replace
from datetime import date
from decimal import Decimal as D

import numpy as np
import pytest

from models.curves import Neighbours
from policies.advice import Withheld, advise, void_reason
from policies.limits import Limit
from policies.rules import POLICIES, RiskAverse, Thompson, UpperBound
from tests.policies.shops import WHOLE, WIDE, curves, item


def prices(advice):
    return {each.sku: float(each.price) for each in advice.suggestions}


@pytest.mark.parametrize("policy", [*POLICIES.values(), Thompson(pooled=1)], ids=repr)
class TestEveryPolicy:
    def test_finds_the_known_best_price(self, policy):
        advice = advise(curves([-1.8, -2.5]), [item(0), item(1)], WIDE, policy)
        assert prices(advice) == pytest.approx({"0": 112.5, "1": 83.3}, abs=2.7)

    def test_leaves_the_best_price_alone(self, policy):
        assert advise(curves([-2.0]), [item()], WIDE, policy).withheld == {"0": Withheld.TRIVIAL}

    def test_replays_from_its_seed(self, policy):
        shop, items = curves([-2.0] * 20, sd=1), [item(sku, cost=40 + sku) for sku in range(20)]
        assert advise(shop, items, WIDE, policy, seed=3) == advise(shop, items, WIDE, policy, seed=3)

    def test_ranks_by_gain_and_expects_no_loss(self, policy):
        items = [item(sku, cost=30 + sku) for sku in range(40)]
        gains = [each.gain for each in advise(curves([-2.0] * 40, sd=1), items, WIDE, policy).suggestions]
        assert gains == sorted(gains, reverse=True)
        assert gains[-1] > 0

    def test_a_broken_sku_gets_no_advice_and_spoils_no_other(self, policy):
        near = Neighbours(np.zeros(2, int), np.full(2, 0.5), np.full((128, 2), 0.2))
        advice = advise(curves([np.nan, -1.2], neighbours=(near,)), [item(0), item(1)], WHOLE, policy)
        assert (advice.withheld, prices(advice)) == ({"0": Withheld.NO_ESTIMATE}, {"1": 105})

    def test_takes_an_empty_shop(self, policy):
        assert advise(curves([-2.0]), [], WIDE, policy).suggestions == []


def test_a_suggestion_states_its_gain_risk_reason_and_limit():
    shop = curves([-1.6], sd=0.5, draws=4000)
    (advice,) = advise(shop, [item()], WHOLE).suggestions
    gains = 10 * 1.05 ** shop.elasticity[:, 0] * 55 - 500
    assert (advice.price, advice.limit) == (105, Limit.STEP)
    assert (advice.gain, advice.chance_of_loss) == pytest.approx((gains.mean(), (gains < 0).mean()))
    assert (advice.gain_lower, advice.gain_upper) == pytest.approx(np.quantile(gains, [0.05, 0.95]))
    assert advice.reason == (
        "A 5.0% rise takes the profit on each unit from 50 to 55 and should sell about 8% fewer units."
    )


def test_weekly_curves_give_daily_gains():
    daily, weekly = (advise(curves([-1.2]), [item()], WHOLE, period_days=days) for days in (1, 7))
    assert daily.suggestions[0].gain == pytest.approx(7 * weekly.suggestions[0].gain)


@pytest.mark.parametrize(
    ("subject", "why"),
    [
        (item(cost=None), Withheld.NO_COST),
        (item(cost=0.5), Withheld.DOUBTFUL_COST),
        (item(confirmed_cost=D(90)), Withheld.DOUBTFUL_COST),
        (item(stock=0), Withheld.OUT_OF_STOCK),
        (item(locked=True), Withheld.LOCKED),
        (item(hold="Two products share this code."), Withheld.HELD),
        (item(cost=150), Withheld.UNDER_FLOOR),
        (item(max_price=D(100)), Withheld.TRIVIAL),
        (item(changes_today=2), Withheld.NO_ROOM),
        (item("new"), Withheld.NO_ESTIMATE),
    ],
)
def test_says_why_advice_is_withheld(subject, why):
    assert advise(curves([-1.2]), [subject], WHOLE).withheld == {subject.sku: why}


def test_a_price_under_its_floor_is_lifted_just_over_it():
    (advice,) = advise(curves([-4.0]), [item(cost=111.5)], WHOLE).suggestions
    assert (advice.price, advice.limit) == (112, Limit.MARGIN)


def test_stays_near_prices_seen():
    (advice,) = advise(curves([-0.5], highest_seen=np.array([100.0])), [item()], WIDE).suggestions
    assert (advice.price, advice.limit) == (110, Limit.SEEN)


def test_low_stock_turns_a_cut_into_a_rise():
    plenty, scarce = (advise(curves([-4.0]), [item(stock=stock)], WHOLE) for stock in (5000, 20))
    assert prices(plenty)["0"] < 100 < prices(scarce)["0"]
    assert "Stock is low" in scarce.suggestions[0].reason


def test_sales_won_back_by_neighbours_raise_the_best_price():
    near = Neighbours(np.zeros(2, int), np.full(2, 0.5), np.full((128, 2), 0.8))
    shop = curves([-2.0, -2.0], neighbours=(near,))
    advice = advise(shop, [item(0), item(1)], WHOLE).suggestions[0]
    exact = (shop.units([105, 100]) @ [55, 50] - shop.units([100, 100]) @ [50, 50]).mean()
    assert (advice.price, advice.gain) == (105, pytest.approx(exact, rel=0.02))


def test_packs_move_together_and_keep_their_order():
    items = [item(0, 101, family="tea"), item(1, 505, 250, family="tea", pack_size=5)]
    moved = prices(advise(curves([-2.3, -1.0], price=[101, 505]), items, WHOLE))
    assert moved == {"0": 106, "1": 530}


def test_caution_moves_less_than_optimism():
    shop = curves([-1.6], sd=0.5)
    careful, bold = (
        prices(advise(shop, [item()], WIDE, rule)).get("0", 100) for rule in (RiskAverse(), UpperBound())
    )
    assert careful < bold


def test_a_small_change_in_the_posterior_changes_little_advice():
    items, slopes = [item(sku) for sku in range(200)], np.linspace(-3, -1, 200)
    today, tomorrow = (prices(advise(curves(slopes + by, sd=0.5), items, WHOLE)) for by in (0, 0.01))
    assert sum(today.get(each.sku) != tomorrow.get(each.sku) for each in items) <= 10


def test_thompson_explores_more_the_less_it_knows():
    def spread(sd, policy):
        runs = (advise(curves([-1.7], sd=sd), [item()], WIDE, policy, seed) for seed in range(30))
        return np.std([prices(run).get("0", 100) for run in runs])

    assert spread(0.3, Thompson(pooled=1)) > spread(0.3, Thompson()) > 1e-9 > spread(0, Thompson())


def test_suggestions_expire_and_go_void():
    made = (D(100), D(50), date(2026, 1, 1))
    assert void_reason(*made, item(), date(2026, 1, 7)) is None
    assert "expired" in void_reason(*made, item(), date(2026, 1, 8))
    assert "price" in void_reason(*made, replace(item(), price=D(99)), date(2026, 1, 2))
    assert "cost" in void_reason(*made, item(cost=51), date(2026, 1, 2))
