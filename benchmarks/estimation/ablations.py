"""MA-HCEM with one part taken out: a term left at its prior, or a column hidden from it."""

from collections.abc import Iterable
from functools import partial

import polars as pl

from models.posterior.terms import BUNDLE, DRIFT_AGES, TOTAL


def _without(panel: pl.DataFrame, terms: Iterable[str] = (), columns: Iterable[str] = ()) -> pl.DataFrame:
    from models.mahcem import Settings, fit

    return fit(panel.drop(columns, strict=False), settings=Settings(without=frozenset(terms))).elasticities()


_PARTS = {
    "drifting-level": {"terms": ["level"]},
    "bias": {"terms": [name for name in TOTAL if name.endswith("bias")]},
    "experiment": {"columns": ["perturbation"]},
    "dml": {"terms": ["predicted_price"]},
    "traffic": {"columns": ["impressions"]},
    "lags": {"terms": [name for name in TOTAL if name.startswith(("lag", "reference"))]},
    "categories": {"columns": ["category"]},
    "substitution": {"terms": ["category_price", "sibling_price", "competitor_price"]},
    "mechanisms": {"terms": ["voucher", "flash", "unmarked_deal", *BUNDLE], "columns": ["bundle_min_qty"]},
    "ads": {"columns": ["ad_spend"]},
    "bend": {"terms": ["bend", "bend_bias"]},
    "elasticity-drift": {"terms": [*DRIFT_AGES, "own_drift"]},
}
ABLATIONS = {f"without-{part}": partial(_without, **removed) for part, removed in _PARTS.items()}
