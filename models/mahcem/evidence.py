"""How much of each elasticity rests on experiments, on the SKU's own history, and on the prior."""

import numpy as np

from models.curves import Floats
from models.mahcem.pooling import Evidence, Hierarchy
from models.posterior.equation import Equation
from models.posterior.features import LAG_DAYS
from models.posterior.terms import SETTLED

# Without the nudges, each of these regressors would equal its observational twin.
UNRANDOMISED = {"price": "bias"} | {name: f"{name}_bias" for name in ("bend", *LAG_DAYS)}


def evidence_shares(
    equation: Equation, evidence: Evidence, hierarchy: Hierarchy, other_variance: Floats
) -> Floats:
    """[series, source]: the precision that experiments, history and the prior each add, as shares.

    The prior includes all that is borrowed from the history of similar SKUs.
    """
    names = equation.names
    swap = [names.index(UNRANDOMISED.get(name, name)) for name in names]
    pooled = hierarchy.pool(
        Evidence(evidence.precision[:, swap][:, :, swap], evidence.shift), equation.scales
    )
    weights = equation.weights(dict.fromkeys(SETTLED, 1.0))
    stacked = np.tile(weights, (len(equation.shop), 1, 1))
    without_experiments = pooled.slopes.variance(stacked)[:, 0]

    sharing = hierarchy.sharing
    shared = sharing.cell_covariance(pooled.slopes.shared_covariance)[sharing.cell]
    left_out = np.linalg.solve(np.eye(len(names)) - shared @ pooled.shared_precision, shared @ stacked.mT)
    without_series = (
        left_out[:, :, 0] @ weights + hierarchy.own_variance(equation.scales) @ weights[sharing.own]
    )

    blur = weights @ equation.slopes.blur @ weights
    variances = np.stack(
        [equation.variance(*SETTLED), without_experiments + blur, without_series + blur], axis=1
    )
    precision = 1 / (np.maximum.accumulate(variances, axis=1) + other_variance[:, None])
    shares: Floats = -np.diff(precision, append=0.0) / precision[:, :1]
    return shares
