"""m(X) of double machine learning: the price that the controls predict.

Impressions, rank and past sales stay out, because price causes them.
"""

from itertools import combinations

import numpy as np

from models.curves import Floats
from models.panel import Grid, Mask, Table
from models.posterior.features import Features

PREDICTORS = ("campaign", "flash", "voucher", "bundle", "ads")
FOLDS = 4
BLOCK_DAYS = 28
RIDGE = 10.0


def _design(features: Features) -> Table:
    """[predictor, series, period]: the controls and their pairwise products."""
    plain = [features[name] for name in PREDICTORS]
    return np.stack([*plain, *(a * b for a, b in combinations(plain, 2))])


def cross_fit(grid: Grid, features: Features, used: Mask) -> tuple[Table, Floats]:
    """Each block of time predicted by a ridge regression on the other blocks, and the weights for new rows."""
    design = _design(features)
    size = len(design)
    fold = (grid.first_period + np.arange(grid.periods)) * grid.period_days // BLOCK_DAYS % FOLDS
    rows = np.concatenate([design, features["bias"][None]])
    rows *= used
    # Centring each series leaves its usual price out of what the controls have to explain.
    rows -= (rows.sum(axis=2) / np.maximum(used.sum(axis=1), 1).astype(np.float32))[:, :, None]
    rows *= used
    by_period = rows.transpose(2, 0, 1).copy()
    products = by_period @ by_period.mT
    others = np.stack([products[fold != held_out].sum(axis=0, dtype=float) for held_out in range(FOLDS)])
    weights = np.linalg.solve(others[:, :size, :size] + RIDGE * np.eye(size), others[:, :size, size:])[
        :, :, 0
    ]
    return np.einsum("pst,tp->st", design, weights[fold].astype(np.float32)), weights.mean(axis=0)


def predict_price(features: Features, weights: Floats) -> Table:
    return np.tensordot(weights.astype(np.float32), _design(features), 1)
