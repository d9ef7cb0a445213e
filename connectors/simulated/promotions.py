"""The simulated seller's calendar as promotion records."""

from datetime import UTC, datetime, time
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np

from connectors.records import Promotion, PromotionKind, Tier
from connectors.simulated.chance import Flags
from connectors.simulated.seller import BUNDLE_DAYS, FLASH_DISCOUNT, VOUCHER_DAYS, Calendar


def promotions_between(calendar: Calendar, first: int, last: int, zone: ZoneInfo) -> list[Promotion]:
    """Those that run on any day from `first` to `last`."""
    shop, found = calendar.catalogue, []

    def add(kind: PromotionKind, day: int, days: int, members: Flags | None, *tiers: Tier) -> None:
        skus = None
        if members is not None:
            skus = frozenset(shop.names["sku"].filter(members & (shop.launch_day < day + days)))
            if not skus:
                return
        starts_at, ends_at = (
            datetime.combine(calendar.date(edge), time(), zone).astimezone(UTC) for edge in (day, day + days)
        )
        name = "-".join([kind, str(day), *(f"{tier.min_quantity}x{tier.rate}" for tier in tiers)])
        found.append(Promotion(name, kind, starts_at, ends_at, skus, tiers))

    for day in range(first - first % VOUCHER_DAYS, last + 1, VOUCHER_DAYS):
        depths = calendar.vouchers(day)
        for depth in np.unique(depths[depths > 0]):
            add(PromotionKind.VOUCHER, day, VOUCHER_DAYS, depths == depth, _percent_off(depth))
    for day in range(first - first % BUNDLE_DAYS, last + 1, BUNDLE_DAYS):
        sizes, depths = calendar.bundles(day)
        for size, depth in sorted(set(zip(sizes[sizes > 0], depths[sizes > 0], strict=True))):
            members = (sizes == size) & (depths == depth)
            add(PromotionKind.BUNDLE, day, BUNDLE_DAYS, members, _percent_off(depth, int(size)))
    for day in range(first, last + 1):
        add(PromotionKind.FLASH, day, 1, calendar.flash(day), _percent_off(FLASH_DISCOUNT))
        if calendar.is_campaign(day) and "campaign" not in calendar.scenario.unrecorded:
            add(PromotionKind.CAMPAIGN, day, 1, None)
    return found


def _percent_off(rate: float, min_quantity: int = 1) -> Tier:
    return Tier(min_quantity, rate=Decimal(f"{rate:.2f}"))
