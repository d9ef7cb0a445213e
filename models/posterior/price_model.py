"""m(X) of double machine learning: the price that the controls predict.

Impressions, rank and past sales stay out, because price causes them.
"""

from itertools import combinations

import numpy as np

from models.curves import Floats
from models.panel import Grid, Mask, Table
from models.posterior.features import Features

PREDICTORS = ("campaign", "flash", "voucher", "bundle", "ads")
SIZE = len(PREDICTORS) * (len(PREDICTORS) + 1) // 2
FOLDS = 4
BLOCK_DAYS = 28
RIDGE = 10.0


def _design(plain: list[Table]) -> Table:
    """[predictor, series, period]: the controls and their pairwise products."""
    return np.stack([*plain, *(a * b for a, b in combinations(plain, 2))])


def cross_fit(grid: Grid, features: Features, used: Mask) -> tuple[Table, Floats]:
    """Each block of time predicted by ridge regression on the others, and the weights for new rows."""
    fold = (grid.first_period + np.arange(grid.periods)) * grid.period_days // BLOCK_DAYS % FOLDS
    products = np.zeros((FOLDS, SIZE + 1, SIZE + 1))
    blocks = np.split(np.arange(grid.periods), np.flatnonzero(np.diff(fold)) + 1)
    designs = []
    for periods in blocks:
        block = np.s_[:, periods[0] : periods[-1] + 1]
        designs.append(_design([features[name][block] for name in PREDICTORS]))
        rows = np.concatenate([designs[-1], features["bias"][None, *block]]).reshape(SIZE + 1, -1)
        rows *= used[block].ravel()
        products[fold[periods[0]]] += rows @ rows.T
    others = products.sum(axis=0) - products
    weights = np.linalg.solve(others[:, :SIZE, :SIZE] + RIDGE * np.eye(SIZE), others[:, :SIZE, SIZE:])[
        :, :, 0
    ]
    predicted = [
        np.tensordot(weights[fold[periods[0]]].astype(np.float32), design, 1)
        for periods, design in zip(blocks, designs, strict=True)
    ]
    return np.hstack(predicted), weights.mean(axis=0)


def predict_price(features: Features, weights: Floats) -> Table:
    return np.tensordot(weights.astype(np.float32), _design([features[name] for name in PREDICTORS]), 1)
