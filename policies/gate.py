"""What a shop must show before its prices may change without approval."""

import math
from dataclasses import dataclass

from models.posterior.result import Z_90
from policies.monitoring import MEMORY, WINDOW, Health, Scorecard

SCORED_DAYS = 28
COVERAGE_BAND = (0.85, 0.95)
PASS_MARK = 1.96
# An error of 1.0 then fails the check four times in five.
STANDARD_ERROR = 1 / (PASS_MARK + 0.84)


@dataclass(frozen=True)
class GateCheck:
    name: str
    passed: bool
    detail: str


@dataclass(frozen=True)
class Gate:
    checks: list[GateCheck]
    wait_days: int | None  # until there is enough evidence; None if waiting alone will not bring it

    @property
    def open(self) -> bool:
        return all(check.passed for check in self.checks)


def closed_loop_gate(scorecard: Scorecard) -> Gate:
    """Missing evidence fails its check.

    >>> closed_loop_gate(Scorecard()).open
    False
    """
    health, (low, high) = scorecard.health(), COVERAGE_BAND
    wait = _days_to_power(scorecard, health)
    coverage = "No forecast has been checked against sales yet."
    if health.scored_days:
        coverage = (
            f"{health.coverage:.0%} of sales fell inside their forecasts; {low:.0%} to {high:.0%} passes."
        )
    power = agreement = "No price nudge has been checked against sales yet. That takes an experiment plan."
    if not math.isnan(health.standard_error):
        power = (
            f"Nudges pin down what a 1% rise costs in sales to ±{Z_90 * health.standard_error:.2f}%; "
            f"±{Z_90 * STANDARD_ERROR:.2f}% or less passes."
        )
        if wait is None:
            power += " At this rate that is out of reach: use larger nudges or more SKUs."
        way = "more" if health.elasticity_score < 0 else "less"
        agreement = f"Buyers answered the nudges {way} strongly than predicted, by more than chance explains."
        if abs(health.elasticity_score) < PASS_MARK:
            agreement = "Buyers answered the nudges as predicted, give or take chance."
    scored = f"{health.scored_days} days' forecasts are checked against sales; {SCORED_DAYS} are needed."
    checks = [
        GateCheck("Scored days", health.scored_days >= SCORED_DAYS, scored),
        GateCheck("Forecast coverage", low <= health.coverage <= high, coverage),
        GateCheck("Enough evidence from nudges", health.standard_error <= STANDARD_ERROR, power),
        GateCheck("Nudges agree with the model", abs(health.elasticity_score) < PASS_MARK, agreement),
        GateCheck("No drift", health.scored_days > 0 and not health.drifting, health.reason),
    ]
    return Gate(checks, None if wait is None else max(wait, SCORED_DAYS - health.scored_days))


def _days_to_power(scorecard: Scorecard, health: Health) -> int | None:
    """Days of nudging at the recent rate until the check has its power."""
    if health.standard_error <= STANDARD_ERROR:
        return 0
    information = scorecard.days["nudge_information"].tail(MEMORY).to_numpy()
    since_first = information[(information > 0).cumsum() > 0][-WINDOW:]
    if not since_first.any():
        return None
    needed = information.sum() * (health.standard_error / STANDARD_ERROR) ** 2
    for days in range(1, MEMORY + 1):
        remembered = information[max(0, len(information) + days - MEMORY) :].sum()
        if remembered + days * since_first.mean() >= needed:
            return days
    return None
