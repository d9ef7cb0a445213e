"""TikTok Shop's coupons, buy-more-save-more offers, flash sales and traffic."""

from collections.abc import Iterator, Mapping
from datetime import date, datetime, timedelta
from functools import partial

from connectors.marketplaces import paging
from connectors.marketplaces.marketing import Marketing, ProductDay, ReadPromotions
from connectors.marketplaces.tiktok import activities
from connectors.marketplaces.tiktok.api import PAGE, listed, page_of
from connectors.marketplaces.transport import Json
from connectors.marketplaces.values import from_seconds, money, rate
from connectors.records import Promotion, PromotionKind, Tier

_COUPONS = "/promotion/202406/coupons"
_STATUSES = ("NOT_START", "ONGOING", "EXPIRED", "DEACTIVATED")
_KINDS = {"FLASHSALE": PromotionKind.FLASH, "BUY_MORE_SAVE_MORE": PromotionKind.BUNDLE}


class TikTokMarketing(Marketing):
    def promotion_kinds(self) -> Mapping[str, ReadPromotions]:
        return {"vouchers": self._coupons, "bundles and flash sales": self._activities}

    def _activities(self, since: datetime) -> Iterator[Promotion]:
        for status in _STATUSES:
            for summary in activities.search(self.session, status):
                kind, end = (
                    _KINDS.get(summary["activity_type"]),
                    activities.ends_at(summary, summary.get("end_time")),
                )
                if not kind or end <= since:
                    continue
                activity = activities.details(self.session, summary)
                products = activity.get("products") or []
                skus = self.catalogue.skus(
                    (product["id"] for product in products if not product.get("skus")),
                    (sku["id"] for product in products for sku in product.get("skus") or []),
                )
                steps = ((activity.get("discount") or {}).get("bmsm_discount") or {}).get("details") or []
                tiers = tuple(map(_multi_buy_tier, steps))
                if any(tier.min_spend for tier in tiers):  # acts as a voucher does
                    kind = PromotionKind.VOUCHER
                scope = None if activity.get("product_level") == "SHOP" else skus
                yield Promotion(
                    f"activity-{summary['id']}", kind, from_seconds(activity["begin_time"]), end, scope, tiers
                )

    def _coupons(self, since: datetime) -> Iterator[Promotion]:
        for coupon in listed(partial(self.session.post, f"{_COUPONS}/search", {}), "coupons"):
            claim, use = coupon.get("claim_duration") or {}, coupon.get("redemption_duration") or {}
            # Some coupons last a number of days from when they were claimed.
            last_use = (
                claim.get("end_time") and claim["end_time"] + (use.get("relative_time") or 0) * paging.DAY
            )
            end = activities.ends_at(coupon, use.get("end_time") or last_use)
            if end <= since:
                continue
            skus = None
            if coupon.get("product_scope") == "SPECIFIC_PRODUCTS":
                detail = self.session.get(f"{_COUPONS}/{coupon['id']}")["coupon"]
                skus = self.catalogue.skus(detail.get("product_ids") or [])
            start = from_seconds(use.get("start_time") or claim["start_time"])
            yield Promotion(
                f"coupon-{coupon['id']}", PromotionKind.VOUCHER, start, end, skus, (_coupon_tier(coupon),)
            )

    def product_days(self, first: date, last: date) -> Iterator[ProductDay]:
        """Impressions only: TikTok Shop reports no ad spend by product."""
        return self.day_by_day(first, last, self._impressions)

    def _impressions(self, day: date) -> Iterator[ProductDay]:
        def fetch(token: str | None) -> paging.Page:
            data = self.session.report(
                "/analytics/202605/shop_products/performance",
                start_date_ge=day.isoformat(),
                end_date_lt=(day + timedelta(1)).isoformat(),
                currency="LOCAL",
                page_size=PAGE,
                page_token=token,
            )
            # A day not counted yet would read as one with no visitors.
            counted = day.isoformat() <= data.get("latest_available_date", day.isoformat())
            return page_of(data if counted else {}, "products")

        for product in paging.rows(fetch):
            yield ProductDay(day, product["id"], int(product["total_performance"]["product_impressions"]))


def _multi_buy_tier(step: Json) -> Tier:
    threshold = money(step["threshold_value"])
    minimums = (
        (int(threshold), money(0)) if step["threshold_type"] == "MINIMAL_ITEM_QUANTITY" else (1, threshold)
    )
    if step["type"] == "PERCENTAGE_OFF":
        return Tier(*minimums, rate=rate(step["value"]))
    return Tier(*minimums, amount=money(step["value"]))


def _coupon_tier(coupon: Json) -> Tier:
    discount = coupon["discount"]
    amounts = {**discount, **(coupon.get("threshold") or {})}
    min_spend, cap, amount = (
        money((amounts.get(name) or {}).get("amount"))
        for name in ("min_spend", "max_discount", "reduction_amount")
    )
    if amount:
        return Tier(min_spend=min_spend, amount=amount)
    return Tier(min_spend=min_spend, rate=rate(discount["percentage"]), cap=cap or None)
