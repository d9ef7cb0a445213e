"""Does a driver move on its own, or with the demand that it seems to cause?

Passing proves nothing: a driver set from knowledge of the next few days can look just like a cause.
"""

import numpy as np
from scipy.special import chdtrc

from models.attribution.result import Verdict
from models.curves import Floats

_FOLLOWS_LEVEL = 0.03
_ANTICIPATES_LEVEL = 0.005
_RANDOMISED_LEVEL = 0.01
_OWN_LAGS = 7
_WINDOWS = (1, 2, 7, 28)
_HORIZON = 7
_CLIPPED = 0.025
_EXACT_FIT = 0.2  # shocks have unit scale, unless they are only rounding below the least noise allowed


def follows(driver: Floats, baseline: Floats, others: Floats, known: Floats) -> float:
    """The p-value of "the outcome's past says nothing of the driver's next value" (Granger's test).

    `baseline` is the outcome less every driver's effect, so a driver's own echo does not count against it.
    A seller may follow demand itself or the sales that they see, so it is tried with and without `others`,
    the other drivers' effect.
    """
    own_past = [_delayed(driver, lag) for lag in range(1, _OWN_LAGS + 1)]
    given = np.column_stack([known, *own_past, _past_mean(driver, _WINDOWS[-1])])
    p_values = []
    for outcome in (baseline, baseline + others) if others.any() else (baseline,):
        tested = np.diff(np.column_stack([_past_mean(outcome, window) for window in _WINDOWS]), append=0)
        p_values.append(_score_test(driver[_OWN_LAGS:], tested[_OWN_LAGS:], given[_OWN_LAGS:]))
    return min(1.0, len(p_values) * min(p_values))


def anticipates(lagged: Floats, shock: Floats, known: Floats) -> float:
    """The p-value of "the driver foretells nothing once its carry-over has ended", a placebo test."""
    if shock.std() < _EXACT_FIT:
        return 1.0
    beyond = np.column_stack([_delayed(lagged[:, -1], lag) for lag in range(1, _HORIZON + 1)])
    return _score_test(shock[_HORIZON:], beyond[_HORIZON:], np.hstack([known, lagged])[_HORIZON:])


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
            f"It foretells the outcome past its last lag, {advice} If it acts for longer, add lags.",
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

    def unexplained(values: Floats) -> Floats:
        left: Floats = values - given @ np.linalg.lstsq(given, values)[0]
        return left

    left = unexplained(np.column_stack([target, tested]))
    if left[:, 0].std() <= 1e-6 * target.std():
        return 1.0  # a fixed schedule, such as every Monday, responds to nothing
    # Unclipped, one spike would swamp the evidence of every other period.
    left = unexplained(np.clip(left, *np.quantile(left, [_CLIPPED, 1 - _CLIPPED], axis=0)))
    scores = left[:, :1] * left[:, 1:]
    slopes, _, rank, _ = np.linalg.lstsq(scores, np.ones(len(scores)))
    return float(chdtrc(rank, (scores @ slopes).sum()))
