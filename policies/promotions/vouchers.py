"""Which customers a voucher is worth offering to, and how deep."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from models.curves import DemandCurves
from models.errors import NotEnoughData
from models.segments import SEGMENTS, SegmentResponse
from policies.limits import Item, Limits
from policies.promotions.floor import deepest_discount
from policies.rules import POLICIES, Policy
from policies.shelf import Estimate, Shelf

DEPTHS = (0.03, 0.05, 0.08, 0.1, 0.15, 0.2)


@dataclass(frozen=True)
class VoucherOffer:
    segment: str
    depth: float  # the best of those tried, even if none pays
    worthwhile: bool
    gain: Estimate  # per day
    chance_of_loss: float
    units_change: float  # in this segment
    score: float  # margin on the extra sales for each 1 given away; above 1 pays
    excluded: tuple[str, ...]  # SKUs that this depth would take under their floor, or that have no cost


def plan_vouchers(
    curves: DemandCurves,
    segments: SegmentResponse,
    items: Sequence[Item],
    limits: Limits,
    policy: Policy = POLICIES["risk-averse"],
    depths: Sequence[float] = DEPTHS,
    seed: int = 0,
    period_days: int = 1,
) -> list[VoucherOffer]:
    """One more voucher for each segment, ranked by score. It counts these orders, not later loyalty."""
    if not depths or not all(0 < depth < 1 for depth in depths):
        raise ValueError("a voucher's depth must lie between 0 and 1")
    shelf = Shelf(curves, items, period_days)
    deepest, wanted = deepest_discount(shelf, limits), shelf.demand(shelf.price)
    depths = [depth for depth in depths if (depth <= deepest).any()]
    if not depths:
        raise NotEnoughData("No SKU has a known cost and room above its floor for a voucher.")
    sold, margin, offers = np.minimum(wanted, shelf.supply), shelf.margin(shelf.price), []
    for name, share, slope in zip(SEGMENTS, segments.share, segments.slopes(curves, seed), strict=True):
        outcomes = []
        for depth in depths:
            lift, covered = np.expm1(slope * np.log1p(-depth)), depth <= deepest
            extra = np.minimum(wanted * (1 + share * lift), shelf.supply) - sold
            given = (share * sold + extra) * (margin - shelf.margin(shelf.price, depth))
            outcomes.append(
                [part.sum(-1, where=covered) for part in (extra * margin, given, extra, share * sold)]
            )
        earned, given, extra, before = np.stack(outcomes, axis=1)
        values = policy.values((earned - given)[..., None])[:, 0, 0]
        best = int(values.argmax())
        gain = earned[best] - given[best]
        included = {sku for sku, room in zip(curves.skus, deepest, strict=True) if depths[best] <= room}
        offers.append(
            VoucherOffer(
                segment=name,
                depth=depths[best],
                worthwhile=bool(values[best] > 0),
                gain=Estimate.of(gain),
                chance_of_loss=float((gain < 0).mean()),
                units_change=float(extra[best].mean() / max(before[best].mean(), 1e-12)),
                score=float(earned[best].mean() / max(given[best].mean(), 1e-12)),
                excluded=tuple(item.sku for item in items if item.sku not in included),
            )
        )
    return sorted(offers, key=lambda offer: -offer.score)
