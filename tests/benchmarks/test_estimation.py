from dataclasses import replace

import polars as pl
import pytest

from benchmarks.estimation import accuracy
from benchmarks.estimation.methods import PEERS
from connectors.simulated import SCENARIOS, simulate

EASY = replace(SCENARIOS["clean"], skus=24, days=200, volume=60, late_share=0, switching=0)


@pytest.mark.parametrize("name", ["ols", "ab"])
def test_peers_are_right_on_an_easy_shop(name):
    market = simulate(EASY, seed=0)
    error = PEERS[name](market.panel())["elasticity"] - market.truth()["elasticity"]
    assert abs(error.mean()) < 0.35


def test_a_cached_estimate_is_reused_only_for_the_same_shop(tmp_path):
    panel = simulate(replace(EASY, days=40), seed=0).panel()
    for shop in (panel, panel, panel.with_columns(pl.col("units") + 1)):
        accuracy.estimate("ab", shop, "easy", tmp_path)
    assert len(list(tmp_path.iterdir())) == 2
