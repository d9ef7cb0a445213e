"""Small shops whose best prices are known in closed form."""

from dataclasses import replace
from decimal import Decimal

import numpy as np

from models.curves import BundleResponse, DemandCurves
from policies.economics import Costs
from policies.limits import Item, Limits

WIDE = Limits(max_step=Decimal("0.3"), max_drift=Decimal("0.5"))
WHOLE = Limits(price_step=Decimal(1))


def item(sku="0", price=100, cost=50, **facts):
    return Item(str(sku), Decimal(str(price)), None if cost is None else Costs(Decimal(str(cost))), **facts)


def curves(elasticities, sd=0.0, price=100.0, units=10.0, draws=128, seed=0, **changes):
    """Constant elasticities, so the best price is cost * e / (1 + e)."""
    count = len(elasticities)
    price, zeros = np.broadcast_to(np.asarray(price, float), count), np.zeros((draws, count))
    terms = np.zeros((draws, count, 3))
    made = DemandCurves(
        skus=tuple(map(str, range(count))),
        usual_price=price,
        lowest_seen=price / 2,
        highest_seen=price * 2,
        dispersion=np.full(count, 10.0),
        base_units=zeros + units,
        elasticity=np.asarray(elasticities) + sd * np.random.default_rng(seed).normal(size=zeros.shape),
        bend=zeros,
        voucher=zeros - 1,
        campaign=zeros + 0.5,
        flash=zeros,
        bundle=BundleResponse(terms, terms),
        neighbours=(),
    )
    return replace(made, **changes)
