"""Independent random streams, so that a change of price never alters the weather."""

from enum import IntEnum, auto

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]


class Stream(IntEnum):
    CATALOGUE = auto()
    WORLD = auto()
    SELLER = auto()
    NUDGES = auto()
    VOUCHERS = auto()
    BUNDLES = auto()
    FLASH = auto()
    HIDDEN = auto()
    SALES = auto()
    ORDERS = auto()


def draws(seed: int, stream: Stream, period: int = 0) -> np.random.Generator:
    return np.random.default_rng([seed, stream, period])


def unit_mean_noise(rng: np.random.Generator, sd: float, size: int) -> Floats:
    return rng.gamma(1 / sd**2, sd**2, size)
