"""Does a driver move on its own, or with the demand that it seems to cause?

Passing proves nothing: a driver set from same-day knowledge alone leaves no trace in either test.
"""

import numpy as np
from scipy.special import chdtrc

from models.attribution.result import Verdict
from models.curves import Floats

_FOLLOWS_LEVEL = 0.03
_ANTICIPATES_LEVEL = 0.02
_RANDOMISED_LEVEL = 0.01
_OWN_LAGS = 7
_WINDOWS = (1, 2, 7, 28)
_HORIZON = 7


def follows(driver: Floats, baseline: Floats, known: Floats) -> float:
    """The p-value of "the outcome's past says nothing of the driver's next value" (Granger's test).

    `baseline` is the outcome less every driver's effect, so a driver's own echo does not count against it.
    """
    own_past = [_delayed(driver, lag) for lag in range(1, _OWN_LAGS + 1)]
    given = np.column_stack([known, *own_past, _past_mean(driver, _WINDOWS[-1])])
    tested = np.column_stack([_past_mean(baseline, window) for window in _WINDOWS])
    return _score_test(driver[_OWN_LAGS:], tested[_OWN_LAGS:], given[_OWN_LAGS:])


def anticipates(lagged: Floats, shock: Floats, known: Floats) -> float:
    """The p-value of "the driver foretells no shock beyond its fitted carry-over".

    A driver raised ahead of expected demand leads the outcome in a pattern that no carry-over gives.
    """
    return _score_test(shock, lagged[:, : _HORIZON + 1], known)


def judge(follows_p: float, anticipates_p: float, randomised: bool) -> tuple[Verdict, str]:
    if randomised and follows_p >= _RANDOMISED_LEVEL:
        return Verdict.EXPERIMENTAL, "It was set at random, so this is its causal effect."
    if randomised:
        return (
            Verdict.CONFOUNDED,
            "It is said to be random, yet it follows the outcome. Check how it was set.",
        )
    advice = "so part of this figure may be the reason it was moved. Base no decision on it."
    if follows_p < _FOLLOWS_LEVEL:
        return Verdict.CONFOUNDED, f"It follows the outcome's earlier moves, {advice}"
    if anticipates_p < _ANTICIPATES_LEVEL:
        return (
            Verdict.CONFOUNDED,
            f"It moves ahead of the outcome in a way carry-over can't explain, {advice}",
        )
    return (
        Verdict.OBSERVED,
        "No sign that it follows or anticipates the outcome. Only an experiment proves it.",
    )


def _delayed(values: Floats, lag: int) -> Floats:
    return values[np.maximum(np.arange(len(values)) - lag, 0)]


def _past_mean(values: Floats, window: int) -> Floats:
    mean: Floats = np.mean([_delayed(values, lag) for lag in range(1, window + 1)], axis=0)
    return mean


def _score_test(target: Floats, tested: Floats, given: Floats) -> float:
    """Wooldridge's score test, which holds when the spread of `target` varies."""
    both = np.column_stack([target, tested])
    left = both - given @ np.linalg.lstsq(given, both)[0]
    if left[:, 0].std() < 1e-6 * target.std():
        return 1.0  # a fixed schedule, such as every Monday, responds to nothing
    scores = left[:, :1] * left[:, 1:]
    slopes, _, rank, _ = np.linalg.lstsq(scores, np.ones(len(scores)))
    return float(chdtrc(rank, (scores @ slopes).sum()))
