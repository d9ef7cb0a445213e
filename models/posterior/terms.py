"""MA-HCEM's terms and their priors."""

from dataclasses import dataclass

import numpy as np

from models.curves import Floats

POOLS = ("all", "category", "shop", "family", "own")


@dataclass(frozen=True)
class Term:
    """A slope that is `mean` plus one normal effect for each pool. The scales are where learning starts."""

    mean: float
    all: float
    category: float = 0.0
    shop: float = 0.0
    family: float = 0.0  # one listing's variations, or one SKU across shops
    own: float = 0.0


Terms = dict[str, Term]


def prior_means(terms: Terms) -> Floats:
    return np.array([term.mean for term in terms.values()])


def prior_scales(terms: Terms) -> Floats:
    """[term, pool]"""
    return np.array([[getattr(term, pool) for pool in POOLS] for term in terms.values()])


# A term named *bias applies to the part of the price that was not randomised.
# Slopes that add up to the settled response to a lasting price change.
SETTLED = ("price", "lag", "reference")
BUNDLE = ("bundle", "bundle_depth", "bundle_size")
# Ages in days between which elasticities may have drifted, and the prior drift in a year.
DRIFT_AGES = {"drift_recent": (0, 60), "drift_season": (60, 180), "drift_older": (180, 1100)}
DRIFT_PER_YEAR = 0.11
OTHER_CONTROL = Term(0.0, 0.5, category=0.1, family=0.1, own=0.1)

_CONTROLS: Terms = {
    "campaign": Term(0.3, 0.7, category=0.1, shop=0.2, own=0.1),
    "flash": Term(0.3, 0.7, category=0.1),
    "unmarked_deal": Term(0.0, 0.3),
    "ads": Term(0.1, 0.3, category=0.05),
    "ads_carried": Term(0.05, 0.3),
    "launch": Term(0.0, 0.5),
    "restocked": Term(0.0, 0.5),
}
_LAG_SHAPE: Terms = {
    "lag_faster": Term(0.0, 0.3),
    "lag_slower": Term(0.0, 0.1),
    "lag_faster_bias": Term(0.0, 0.1),
    "lag_slower_bias": Term(0.0, 0.1),
}

# Purchases, with or without impressions as a control.
_PURCHASES: Terms = {
    "intercept": Term(0.0, 3.0, category=0.4, shop=1.0),
    "price": Term(-1.9, 1.5, category=0.5, shop=0.8, family=0.25, own=0.45),
    "bias": Term(0.0, 0.26, category=0.1, shop=0.25, own=0.08),
    "promotion_bias": Term(0.0, 0.3),
    "predicted_price": Term(0.0, 3.0),
    "bend": Term(-1.3, 1.0, category=0.4),
    "bend_bias": Term(0.0, 1.2, category=0.3),
    "reference": Term(0.0, 0.07),
    "reference_bias": Term(0.0, 0.2),
    **{
        name: Term(0.0, DRIFT_PER_YEAR * np.sqrt((old - young) / 365))
        for name, (young, old) in DRIFT_AGES.items()
    },
    "own_drift": Term(0.0, 0.01, own=0.12),
    "category_price": Term(0.35, 0.18, category=0.1),
    "sibling_price": Term(0.3, 0.5),
    "competitor_price": Term(0.3, 0.5, category=0.2),
    "voucher": Term(-1.0, 1.0, category=0.3, shop=0.3, own=0.25),
    "bundle": Term(0.05, 0.2, category=0.05, own=0.05),
    "bundle_depth": Term(0.5, 0.7),
    "bundle_size": Term(0.0, 0.2),
    "low_stock": Term(0.0, 0.5),
    **_CONTROLS,
}
CONVERSION: Terms = {**_PURCHASES, "impressions": Term(1.0, 0.2, shop=0.1)}
TOTAL: Terms = {
    **_PURCHASES,
    "lag": Term(-0.35, 0.35, category=0.2, shop=0.15),
    "lag_bias": Term(0.0, 0.22),
    **_LAG_SHAPE,
}
EXPOSURE: Terms = {
    "intercept": Term(5.0, 5.0, category=0.4, shop=1.0),
    "price": Term(-0.1, 0.3, category=0.1, shop=0.1),
    "bias": Term(0.0, 0.11, shop=0.1),
    "promotion_bias": Term(0.0, 0.3),
    "lag": Term(-0.4, 0.6, category=0.25, shop=0.2, own=0.12),
    "lag_bias": Term(0.0, 0.09, shop=0.1),
    **_LAG_SHAPE,
    "voucher": Term(0.0, 0.5),
    "bundle": Term(0.0, 0.1),
    **_CONTROLS,
}
TAKE_UP: Terms = {
    "intercept": Term(-1.0, 1.0, category=0.3, shop=0.5),
    "bundle_depth": Term(6.0, 5.0, category=1.5, shop=1.5),
    "bundle_size": Term(-1.5, 1.5, category=0.3),
    "price": Term(0.0, 1.0, category=0.3, own=0.3),  # how much more bundle buyers mind the price
    "voucher": Term(0.0, 1.5),
    "flash": Term(0.0, 0.5),
    "campaign": Term(0.0, 0.5),
}
