"""Listings left to the seller at random, which show what the agent really adds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import stdtrit

from policies.draws import draw_groups, uniform
from policies.limits import Item

FEWEST_LISTINGS = 5


@dataclass(frozen=True)
class Lift:
    """Profit over what the same listings would have made if left alone, with a 90% interval."""

    share: float
    lower: float
    upper: float


def held_out(items: Sequence[Item], share: float, seed: int) -> frozenset[str]:
    """SKUs to leave alone. Whole listings and pack families go together; new ones disturb no others."""
    if not 0 <= share <= 0.5:
        raise ValueError(f"the holdout must be a share from 0 to 0.5, not {share}")
    groups = draw_groups(items)
    return frozenset(sku for sku, group in groups.items() if uniform(seed, "holdout", group) < share)


def measure_lift(profits: pl.DataFrame) -> Lift | None:
    """Compare the two arms' growth, from rows of listing, held_out, and daily profit before and after.

    None while either arm has too few listings or no profit. Buyers who switch between the arms count
    against the agent when it raises prices, and for it when it cuts them.
    """
    listings = profits.group_by("listing", "held_out").agg(pl.col("before", "after").cast(pl.Float64).sum())
    growth, variance, freedom = [], [], []
    for arm in (False, True):
        before, after = listings.filter(held_out=arm).select("before", "after").to_numpy().T
        if (
            len(before) < FEWEST_LISTINGS
            or min((before.sum() - before).min(), (after.sum() - after).min()) <= 0
        ):
            return None
        # A few listings carry most of the profit, so use the jackknife and count listings by their weight.
        without_each = np.log((after.sum() - after) / (before.sum() - before))
        growth.append(np.log(after.sum() / before.sum()))
        variance.append((len(before) - 1) * without_each.var())
        freedom.append(max(1, np.abs(before).sum() ** 2 / (before**2).sum() - 1))
    lift, margin = growth[0] - growth[1], stdtrit(min(freedom), 0.95) * np.sqrt(sum(variance))
    return Lift(*np.expm1([lift, lift - margin, lift + margin]).tolist())
