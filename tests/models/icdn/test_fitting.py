import subprocess
import sys
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from models.errors import NotEnoughData
from models.icdn import fitting, training
from models.icdn.history import History
from models.icdn.pooled import fit_pooled
from models.icdn.result import DemandMap
from models.icdn.rivals import shortlist
from models.icdn.tokens import Tokens
from tests.models.icdn.shops import DAYS, FIRST, PULL, SKUS, TAKER, VICTIM, fitted, shop


@pytest.mark.parametrize("truth", [-1.0, -4.0])
def test_estimates_follow_the_truth_for_slow_sellers_too(truth):
    table = fitted(truth).elasticities()
    assert table["sku"].to_list() == SKUS
    assert (table["elasticity"] - truth).abs().max() < 0.4
    assert (table["lower"] < truth).all() and table["upper"].is_between(truth, 0).all()


def test_it_finds_who_takes_whose_sales():
    cross = fitted(-4.0).cross_elasticities().sort("elasticity", descending=True)
    assert cross.select("sku", "other_sku").row(0) == (VICTIM, TAKER)
    assert cross["elasticity"][0] == pytest.approx(PULL, abs=0.5)
    assert cross["elasticity"][1:].abs().max() < 0.4
    losers = fitted(-4.0).takes_sales_from(TAKER)
    assert losers["sku"][0] == VICTIM and TAKER not in losers["sku"]
    assert losers["units_lost"][0] == pytest.approx(25 * (1 - 0.9**PULL), rel=0.3)


def test_what_if_moves_several_prices_at_once():
    demand = fitted(-4.0)
    usual = dict(demand.series.select("sku", "usual_price").iter_rows())
    table = demand.what_if({VICTIM: usual[VICTIM] * 1.1, TAKER: usual[TAKER] * 1.1, "S00": usual["S00"] * 3})
    victim = table.row(SKUS.index(VICTIM), named=True)
    assert victim["units"] / victim["usual_units"] == pytest.approx(1.1 ** (PULL - 4), rel=0.08)
    assert victim["lower"] < victim["change"] < victim["upper"]
    assert table.filter("untried")["sku"].to_list() == ["S00"]
    assert demand.what_if({})["change"].abs().max() == 0


@pytest.mark.parametrize("prices", [{"nothing": 10}, {TAKER: 0}, {TAKER: float("nan")}])
def test_what_if_names_a_bad_price(prices):
    with pytest.raises(ValueError, match=next(iter(prices))):
        fitted(-4.0).what_if(prices)


@pytest.mark.system
def test_the_currency_changes_nothing():
    in_dong = fitting.fit(shop(-4.0).with_columns(pl.col("price") * 26_000))
    np.testing.assert_allclose(in_dong.series["elasticity"], fitted(-4.0).series["elasticity"], atol=0.02)


@pytest.mark.system
def test_a_stored_model_answers_without_jax(tmp_path):
    (tmp_path / "model").write_bytes(fitted(-4.0).to_bytes())
    script = (
        "import sys; from models.icdn import contest, result;"
        "demand = result.DemandMap.from_bytes(open(sys.argv[1], 'rb').read());"
        f"print(demand.takes_sales_from('{TAKER}')['units_lost'][0], 'jax' in sys.modules)"
    )
    said = subprocess.check_output([sys.executable, "-c", script, tmp_path / "model"], text=True)
    assert said.split() == [str(fitted(-4.0).takes_sales_from(TAKER)["units_lost"][0]), "False"]
    with pytest.raises(ValueError, match="can't be read"):
        DemandMap.from_bytes(fitted(-4.0).to_bytes()[:-100])


def test_a_warm_start_takes_new_skus_and_compiles_nothing():
    previous = DemandMap.from_bytes(fitted(-4.0).to_bytes())
    launched = pl.DataFrame(
        {
            "date": FIRST + timedelta(DAYS),
            "sku": ["new", "unpriced"],
            "price": [9.0, None],
            "units": [None, 0],
        }
    )
    compiled = training._step._cache_size()
    warm = fitting.fit(pl.concat([shop(-4.0), launched]).with_columns(category=pl.lit("toys")), previous)
    assert warm.warm and training._step._cache_size() == compiled
    np.testing.assert_allclose(warm.series["elasticity"][:-2], previous.series["elasticity"], atol=0.2)
    newcomers = warm.elasticities()[-2:]
    assert newcomers["evidence"].str.starts_with("prior-led").all()
    assert (newcomers["lower"] < -4).all() and (newcomers["upper"] > -4).all()


def test_forecasts_are_calibrated_and_never_see_their_own_day():
    start, last = FIRST + timedelta(DAYS - 40), FIRST + timedelta(DAYS - 1)
    late = pl.col("date") > start + timedelta(20)
    panel = shop(-4.0).filter((pl.col("sku") != "S05") | late)
    forecasts = fitting.backtest(panel, start)
    assert forecasts.columns == ["date", "shop", "sku", "units", "mean", "median", "lower", "upper"]
    assert len(forecasts) == len(panel.filter(pl.col("date") >= start))
    assert forecasts["mean"].sum() == pytest.approx(forecasts["units"].sum(), rel=0.05)
    assert 0.88 < forecasts["units"].is_between(forecasts["lower"], forecasts["upper"]).mean() < 0.97

    changed = last - timedelta(5)
    boom = panel.with_columns(units=pl.when(pl.col("date") >= changed).then(999).otherwise("units"))
    before, after = (f.filter(pl.col("date") <= changed) for f in (forecasts, fitting.backtest(boom, start)))
    assert_frame_equal(before.drop("units"), after.drop("units"))


@pytest.mark.system
def test_a_rival_is_found_among_a_thousand():
    rng = np.random.default_rng(0)
    change = rng.normal(0, 0.1, (120, 1000))
    log_rate = 3 - 2 * change
    log_rate[:, 400] += 2 * change[:, 600]
    panel = pl.DataFrame(
        {
            "date": pl.Series([FIRST + timedelta(day) for day in range(120)]).gather(
                np.arange(120).repeat(1000)
            ),
            "sku": [f"{n:03}" for n in range(1000)] * 120,
            "price": (np.geomspace(1, 1e4, 1000) * np.exp(change)).ravel(),
            "units": rng.poisson(np.exp(log_rate)).ravel(),
        }
    )
    history = History.of(panel)
    pooled = fit_pooled(history)
    assert shortlist(history, pooled, Tokens.of(history, pooled)).rival[400, 0] == 600


@pytest.mark.parametrize(
    ("panel", "message"),
    [
        (shop(days=30), r"56 days with sales \(there are 30\)"),
        (shop().filter(sku="S00"), r"300 SKU-days with a sale at a known price \(there are 240\)"),
        (shop().with_columns(price=10), r"30 price changes \(there are 0\)"),
        (shop().with_columns(units=0), "56 days with sales"),
    ],
)
def test_too_little_data_is_told_how_much_is_needed(panel, message):
    with pytest.raises(NotEnoughData, match=message):
        fitting.fit(panel)


def test_prices_known_only_from_orders_still_teach_the_slope():
    sold = pl.when(pl.col("units") > 0)
    demand = fitting.fit(shop(-4.0).with_columns(price=sold.then("price"), price_source=pl.lit("orders")))
    assert demand.series["elasticity"].median() == pytest.approx(-4, abs=0.4)
