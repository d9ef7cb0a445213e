"""What neither trend nor drivers explain: shocks that fade, and one-period spikes that don't linger."""

from dataclasses import dataclass

import numpy as np

from models.curves import Codes, Floats

_PERSISTENCE = np.linspace(-0.5, 0.9, 141)  # what lasts longer belongs to the trend
_LEAST_SQUARES = 1e-3  # prior sum of squares, which keeps a perfect fit finite
_SPIKE_SD = 3.0
_SPIKE_PRIOR = (1, 50)  # Beta, for the share of periods with a spike


@dataclass(frozen=True)
class Noise:
    """First-order autoregressive errors that start afresh at each of a series' `starts`."""

    persistence: float
    sd: float

    @classmethod
    def below(cls, outcome: Floats) -> "Noise":
        """Too little noise for `outcome`. Starting there finds every break; those not needed soon go."""
        return cls(0.0, float(np.sqrt((np.diff(outcome).var() + _LEAST_SQUARES) / 2)))

    def opening(self, values: Floats) -> Floats:
        """Rows scaled to unit variance, as if each began a regime."""
        scaled: Floats = values * (np.sqrt(1 - self.persistence**2) / self.sd)
        return scaled

    def continuing(self, values: Floats) -> Floats:
        return (values - self.persistence * _before(values)) / self.sd

    def whiten(self, values: Floats, starts: Codes) -> Floats:
        white = self.continuing(values)
        white[starts] = self.opening(values[starts])
        return white

    def carry_on(self, rng: np.random.Generator, error: float, periods: int) -> Floats:
        path = rng.normal(0, self.sd, periods)
        for row in range(periods):
            path[row] = error = self.persistence * error + path[row]
        return path


def draw_noise(rng: np.random.Generator, error: Floats, starts: Codes, most_persistence: float) -> Noise:
    before = _before(error)
    before[starts] = 0
    rho = np.minimum(_PERSISTENCE, most_persistence)
    curvature = before @ before - error[starts] @ error[starts]
    squares = _LEAST_SQUARES + error @ error - 2 * rho * (error @ before) + rho**2 * curvature
    chosen = pick(rng, (len(starts) * np.log1p(-(rho**2)) - len(error) * np.log(squares)) / 2)
    return Noise(float(rho[chosen]), float(np.sqrt(squares[chosen] / rng.chisquare(len(error)))))


def draw_spikes(
    rng: np.random.Generator, unexplained: Floats, spikes: Floats, noise: Noise, starts: Codes
) -> Floats:
    """The part of `unexplained` that is a spike: zero in most periods."""
    rows, rho, count = len(spikes), noise.persistence, np.count_nonzero(spikes)
    share = rng.beta(_SPIKE_PRIOR[0] + count, _SPIKE_PRIOR[1] + rows - count)
    linked = np.ones(rows)
    linked[starts] = 0
    linked_on = _after(linked)
    weight = 1 + rho**2 * (linked + linked_on - 1)
    calm = noise.sd**2 / weight
    shrink = _SPIKE_SD**2 / (_SPIKE_SD**2 + calm)
    prior_odds, sd = np.log(share / (1 - share)) + np.log1p(-shrink) / 2, np.sqrt(shrink * calm)
    spikes = spikes.copy()
    # Given their neighbours, all even periods are independent, and so are all odd ones.
    for half in (slice(0, None, 2), slice(1, None, 2)):
        error = unexplained - spikes
        gap = unexplained - rho * (linked * _before(error) + linked_on * _after(error)) / weight
        log_odds = (prior_odds + shrink * gap**2 / (2 * calm))[half]
        size = (shrink * gap)[half] + sd[half] * rng.normal(size=len(log_odds))
        spikes[half] = (rng.logistic(size=len(log_odds)) < log_odds) * size
    return spikes


def _before(values: Floats) -> Floats:
    """Each row gets the one before; the first row's value means nothing."""
    return np.concatenate([values[:1], values[:-1]])


def _after(values: Floats) -> Floats:
    return np.concatenate([values[1:], [0.0]])


def pick(rng: np.random.Generator, log_weights: Floats) -> int:
    return int(np.argmax(log_weights + rng.gumbel(size=len(log_weights))))
