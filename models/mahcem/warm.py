"""Yesterday's posterior as today's starting point, matched by SKU, term and date."""

from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from models.curves import Codes
from models.mahcem.solver import State
from models.posterior.equation import Equation

Number = TypeVar("Number", bound=np.floating)


def _shifted(values: NDArray[Number], by: int, length: int) -> NDArray[Number]:
    """Columns `by` onwards, with the nearest one standing in past either end."""
    return values[:, np.clip(np.arange(length) + by, 0, values.shape[1] - 1)]


def resume(cold: State, names: tuple[str, ...], shop: Codes, previous: Equation, source: Codes) -> State:
    """`source` has each series' place in `previous`, or -1 for a new one, which keeps its cold start."""
    known = source >= 0

    def series(fresh: NDArray[Number], stored: NDArray[Number]) -> NDArray[Number]:
        merged = fresh.copy()
        merged[known] = stored[source[known]]
        return merged

    slopes, common, scales = cold.slopes.copy(), cold.common.copy(), cold.scales.copy()
    for position, name in enumerate(names):
        if name in previous.names:
            stored = previous.slopes.mean[:, previous.names.index(name)]
            slopes[:, position] = np.where(known, stored[source], stored.mean())
            common[position] = previous.common[previous.names.index(name)]
            learned = previous.scales[previous.names.index(name)]
            np.copyto(scales[position], learned, where=learned * scales[position] > 0)
    shape = cold.shape.copy()
    for fresh, stored in zip(shape, previous.shape, strict=False):
        fresh[:] = np.where(known, stored[source], stored.mean())

    old, knots = previous.levels, cold.levels.mean.shape[1]
    moved = cold.levels.first_knot - old.first_knot
    levels = replace(
        cold.levels,
        mean=series(cold.levels.mean, _shifted(old.mean, moved, knots)),
        variance=series(cold.levels.variance, _shifted(old.variance, moved, knots)),
        covariance=series(cold.levels.covariance, _shifted(old.covariance, moved, knots - 1)),
        log_step=np.where(known, old.log_step[source], old.log_step.mean()),
        start_scale=old.start_scale,
    )

    old_shop = np.zeros(shop.max() + 1, np.intp)
    old_shop[shop[known]] = previous.shop[source[known]]
    shock = np.pad(previous.days.shock, ((0, 0), (1, 1)))[old_shop]
    days = replace(
        cold.days,
        calendar=previous.days.calendar[old_shop],
        trend=_shifted(previous.days.trend[old_shop], moved, knots),
        shock=_shifted(
            shock, cold.days.first_period - previous.days.first_period + 1, cold.days.shock.shape[1]
        ),
        scales=previous.days.scales,
    )
    return State(slopes, common, scales, shape, levels, days, warm=True)
