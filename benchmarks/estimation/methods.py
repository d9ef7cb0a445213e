"""Every method under test, by name."""

from collections.abc import Callable

import polars as pl

from benchmarks.estimation import peers, textbook
from benchmarks.estimation.ablations import ABLATIONS

Method = Callable[[pl.DataFrame], pl.DataFrame]


def mahcem(panel: pl.DataFrame) -> pl.DataFrame:
    from models.mahcem import fit

    return fit(panel).elasticities()


PEERS: dict[str, Method] = {
    "ols": peers.per_sku_ols,
    "ab": peers.category_ab,
    "linear-dml": peers.linear_dml,
    "causal-forest": peers.causal_forest,
    "numpyro": textbook.hierarchical,
}
METHODS: dict[str, Method] = {"mahcem": mahcem} | PEERS | ABLATIONS
