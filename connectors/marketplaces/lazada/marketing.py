"""Lazada's vouchers, Flexi Combo offers, campaigns and ads."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import date, datetime
from functools import partial
from typing import Any

from connectors.marketplaces import paging
from connectors.marketplaces.marketing import Marketing, ProductDay, ReadPromotions
from connectors.marketplaces.transport import Json
from connectors.marketplaces.values import from_milliseconds, money, rate, seconds
from connectors.records import Promotion, PromotionKind, Tier

_PAGE = 100
_SOME_PRODUCTS = "SPECIFIC_PRODUCTS"


class LazadaMarketing(Marketing):
    def promotion_kinds(self) -> Mapping[str, ReadPromotions]:
        return {"vouchers": self._vouchers, "bundles": self._flexi_combos, "campaigns": self._campaigns}

    def _vouchers(self, since: datetime) -> Iterator[Promotion]:
        for kind in ("COLLECTIBLE_VOUCHER", "CODE_VOUCHER"):
            for voucher in self._list("/promotion/vouchers/get", voucher_type=kind):
                if not (times := self._times(voucher, "period_", since)):
                    continue
                skus = None
                if voucher["apply"] == _SOME_PRODUCTS:
                    scope = list(
                        self._list("/promotion/voucher/products/get", voucher_type=kind, id=voucher["id"])
                    )
                    skus = self.catalogue.skus(
                        (row["product_id"] for row in scope if not row.get("sku_ids")),
                        (sku_id for row in scope for sku_id in row.get("sku_ids") or []),
                    )
                min_spend = money(voucher.get("criteria_over_money"))
                if share := rate(voucher.get("offering_percentage_discount_off")):
                    cap = money(voucher.get("max_discount_offering_money_value")) or None
                    tier = Tier(min_spend=min_spend, rate=share, cap=cap)
                else:
                    tier = Tier(min_spend=min_spend, amount=money(voucher["offering_money_value_off"]))
                yield Promotion(f"voucher-{voucher['id']}", PromotionKind.VOUCHER, *times, skus, (tier,))

    def _flexi_combos(self, since: datetime) -> Iterator[Promotion]:
        for combo in self._list("/promotion/flexicombo/list"):
            if not (times := self._times(combo, "", since)):
                continue
            skus = None
            if combo["apply"] == _SOME_PRODUCTS:
                # The IDs are not said to be of products or of SKUs, so both are tried.
                ids = list(self._list("/promotion/flexicombo/products/list", id=combo["id"]))
                skus = self.catalogue.skus(ids, ids)
            # An offer that depends on the amount spent acts as a voucher does.
            kind = PromotionKind.BUNDLE if combo["criteria_type"] == "QUANTITY" else PromotionKind.VOUCHER
            yield Promotion(f"flexi-combo-{combo['id']}", kind, *times, skus, tuple(_tiers(combo)))

    def _campaigns(self, since: datetime) -> Iterator[Promotion]:
        """No call lists a shop's campaigns, but stock reserved for one gives it away."""
        enrolled = defaultdict(set)
        for sku in self.catalogue.read(None):
            for times in sku.campaigns:
                enrolled[times].add(sku.listing.sku)
        for (start, end), skus in enrolled.items():
            yield Promotion(
                f"campaign-{seconds(start)}-{seconds(end)}",
                PromotionKind.CAMPAIGN,
                start,
                end,
                frozenset(skus),
            )

    def product_days(self, first: date, last: date) -> Iterator[ProductDay]:
        """Ads only: Lazada reports no organic traffic."""
        return self.day_by_day(first, last, self._ads)

    def _ads(self, day: date) -> Iterator[ProductDay]:
        for row in paging.rows(partial(self._ad_groups, day.isoformat())):
            yield ProductDay(day, str(row["itemId"]), ad_spend=money(row["spend"]))

    def _ad_groups(self, day: str, token: str | None) -> paging.Page:
        number = int(token or 1)
        rows = self.session.report(
            "/sponsor/solutions/report/getDiscoveryReportAdgroup",
            startDate=day,
            endDate=day,
            pageNo=number,
            pageSize=_PAGE,
        ).get("result")
        return paging.Page.numbered(rows, number, len(rows or []) == _PAGE)

    def _list(self, path: str, **query: object) -> Iterator[Any]:
        def fetch(token: str | None) -> paging.Page:
            number = int(token or 1)
            data = self.session.get(path, cur_page=number, page_size=_PAGE, **query)
            rows = data.get("data_list") or data.get("dataList")
            return paging.Page.numbered(rows, number, number * _PAGE < int(data.get("total") or 0))

        return paging.rows(fetch)

    def _times(self, offer: Json, prefix: str, since: datetime) -> tuple[datetime, datetime] | None:
        start, end = (from_milliseconds(offer[f"{prefix}{side}_time"]) for side in ("start", "end"))
        if offer.get("status") in ("SUSPEND", "FINISH"):  # the time of an early stop is not reported
            end = min(end, self.session.now())
        return (start, end) if end > since else None


def _tiers(combo: Json) -> Iterator[Tier]:
    """Gifts and samples take nothing off the price, so they make no tier."""
    reward = combo["discount_type"].lower()
    for threshold, value in zip(combo["criteria_value"], combo.get("discount_value") or [], strict=False):
        by_quantity = combo["criteria_type"] == "QUANTITY"
        minimums = (int(money(threshold)), money(0)) if by_quantity else (1, money(threshold))
        if "money" in reward:
            yield Tier(*minimums, amount=money(value))
        elif "discount" in reward:
            yield Tier(*minimums, rate=rate(value))
