"""Shopee's vouchers, bundle deals, flash sales, campaigns and ads."""

from collections.abc import Iterator, Mapping
from datetime import date, datetime, timedelta
from decimal import Decimal

from connectors.marketplaces import paging
from connectors.marketplaces.marketing import Marketing, ProductDay, ReadPromotions
from connectors.marketplaces.shopee.api import PAGE, numbered
from connectors.marketplaces.shopee.catalogue import item_promotions, promotion_type
from connectors.marketplaces.transport import Json
from connectors.marketplaces.values import from_seconds, money, rate, shares
from connectors.records import Promotion, PromotionKind, Tier

_ALL_BUNDLES = 1
_ALL_FLASH_SALES = 0
_ENABLED = 1
_PRODUCT_VOUCHER = 2
_FLASH_SALE_OFFSETS = 1000
_OWN_OFFERS = ("discount", "bundle", "shopflash", "wholesale", "add-on", "withpurchase")
_AD_HISTORY = timedelta(days=180)
_AD_WINDOW = timedelta(days=27)  # at most a month, February included
_CAMPAIGNS_PER_CALL = 100


class ShopeeMarketing(Marketing):
    def promotion_kinds(self) -> Mapping[str, ReadPromotions]:
        return {
            "vouchers": self._vouchers,
            "bundles": self._bundles,
            "flash sales": self._flash_sales,
            "campaigns": self._campaigns,
        }

    def _vouchers(self, since: datetime) -> Iterator[Promotion]:
        for voucher in _ending_after(
            since, numbered(self.session, "voucher/get_voucher_list", "voucher_list", status="all")
        ):
            skus = None
            if voucher["voucher_type"] == _PRODUCT_VOUCHER:
                detail = self.session.get("voucher/get_voucher", voucher_id=voucher["voucher_id"])
                skus = self.catalogue.skus(detail.get("item_id_list") or [])
            min_spend = money(voucher.get("min_basket_price"))
            if voucher["reward_type"] == 1:
                tier = Tier(min_spend=min_spend, amount=money(voucher["discount_amount"]))
            else:  # coins given back cost the seller what a percentage off does
                cap = money(voucher.get("max_price")) or None
                tier = Tier(min_spend=min_spend, rate=rate(voucher["percentage"]), cap=cap)
            yield _promotion(PromotionKind.VOUCHER, voucher["voucher_id"], voucher, skus, tier)

    def _bundles(self, since: datetime) -> Iterator[Promotion]:
        path = "bundle_deal/get_bundle_deal_list"
        for deal in _ending_after(
            since, numbered(self.session, path, "bundle_deal_list", time_status=_ALL_BUNDLES)
        ):
            members = self.session.get(
                "bundle_deal/get_bundle_deal_item", bundle_deal_id=deal["bundle_deal_id"]
            )
            items = [row["item_id"] for row in members.get("item_list") or [] if row.get("status", _ENABLED)]
            rule = deal["bundle_deal_rule"]
            tiers = (
                _bundle_tier(rule["rule_type"], tier)
                for tier in [rule, *(rule.get("additional_tiers") or [])]
            )
            yield _promotion(
                PromotionKind.BUNDLE, deal["bundle_deal_id"], deal, self.catalogue.skus(items), *tiers
            )

    def _flash_sales(self, since: datetime) -> Iterator[Promotion]:
        def sales(token: str | None) -> paging.Page:
            offset = int(token or 0)
            data = self.session.get(
                "shop_flash_sale/get_shop_flash_sale_list", type=_ALL_FLASH_SALES, offset=offset, limit=PAGE
            )
            total = min(data.get("total_count") or 0, _FLASH_SALE_OFFSETS + PAGE)
            return paging.Page.at_offset(data.get("flash_sale_list"), offset, total)

        for sale in _ending_after(since, paging.rows(sales)):
            if sale.get("status", _ENABLED) == _ENABLED:
                yield _promotion(PromotionKind.FLASH, sale["flash_sale_id"], sale, self._in_sale(sale))

    def _in_sale(self, sale: Json) -> frozenset[str]:
        skus: set[str] = set()
        for offset in range(0, _FLASH_SALE_OFFSETS + 1, PAGE):
            data = self.session.get(
                "shop_flash_sale/get_shop_flash_sale_items",
                flash_sale_id=sale["flash_sale_id"],
                offset=offset,
                limit=PAGE,
            )
            models = data.get("models") or []
            whole = {row["item_id"] for row in data.get("item_info") or []} - {
                row["item_id"] for row in models
            }
            skus |= self.catalogue.skus(
                whole, (row["model_id"] for row in models if row.get("status", _ENABLED) == _ENABLED)
            )
            if offset + PAGE >= (data.get("total_count") or 0):
                break
        return frozenset(skus)

    def _campaigns(self, since: datetime) -> Iterator[Promotion]:
        """Shopee's own events show only on the items enrolled, and only until they end."""
        for item_id, offers in item_promotions(self.session, list(self.catalogue.products())).items():
            for offer in offers:
                name, model = promotion_type(offer), offer.get("model_id") or 0
                if not any(own in name for own in _OWN_OFFERS):
                    kind = (
                        PromotionKind.FLASH if "flash" in name or "stream" in name else PromotionKind.CAMPAIGN
                    )
                    skus = (
                        self.catalogue.skus(variations=[model]) if model else self.catalogue.skus([item_id])
                    )
                    yield _promotion(kind, f"{offer['promotion_id']}-{item_id}-{model}", offer, skus)

    def product_days(self, first: date, last: date) -> Iterator[ProductDay]:
        """Ads only: Shopee's count of views is a rolling 30-day total, not a day's."""
        today = self.session.now().astimezone(self.session.shop.zone).date()
        first, last = max(first, today - _AD_HISTORY), min(last, today)
        if first > last:
            return
        ids = (str(campaign["campaign_id"]) for campaign in paging.rows(self._ad_campaigns))
        for chunk in paging.chunks(ids, _CAMPAIGNS_PER_CALL):
            campaigns = ",".join(chunk)
            settings = self.session.report(
                "ads/get_product_level_campaign_setting_info", info_type_list=1, campaign_id_list=campaigns
            )
            items = {
                c["campaign_id"]: c["common_info"].get("item_id_list") or []
                for c in settings["campaign_list"]
            }
            for day, campaign, spend in self._ad_spend(campaigns, first, last):
                advertised = items.get(campaign, [])
                for item, share in zip(
                    advertised, shares(spend, [Decimal(1)] * len(advertised)), strict=True
                ):
                    yield ProductDay(day, str(item), ad_spend=share)

    def _ad_campaigns(self, token: str | None) -> paging.Page:
        offset = int(token or 0)
        data = self.session.report(
            "ads/get_product_level_campaign_id_list", ad_type="all", offset=offset, limit=1000
        )
        rows = data.get("campaign_list") or []
        return paging.Page(rows, str(offset + len(rows)) if rows and data.get("has_next_page") else None)

    def _ad_spend(self, campaigns: str, first: date, last: date) -> Iterator[tuple[date, int, Decimal]]:
        while first <= last:
            end = min(first + _AD_WINDOW, last)
            data = self.session.report(
                "ads/get_product_campaign_daily_performance",
                campaign_id_list=campaigns,
                start_date=f"{min(first, end - timedelta(1)):%d-%m-%Y}",  # the two dates must differ
                end_date=f"{end:%d-%m-%Y}",
            )
            for shop in data.get("rows", [data]):
                for campaign in shop.get("campaign_list") or []:
                    for metrics in campaign.get("metrics_list") or []:
                        day = datetime.strptime(metrics["date"], "%d-%m-%Y").date()
                        if day >= first:
                            yield day, campaign["campaign_id"], money(metrics["expense"])
            first = end + timedelta(1)


def _ending_after(since: datetime, offers: Iterator[Json]) -> Iterator[Json]:
    return (offer for offer in offers if from_seconds(offer["end_time"]) > since)


def _promotion(
    kind: PromotionKind, id_: object, times: Json, skus: frozenset[str] | None, *tiers: Tier
) -> Promotion:
    starts_at, ends_at = from_seconds(times["start_time"]), from_seconds(times["end_time"])
    return Promotion(f"{kind}-{id_}", kind, starts_at, ends_at, skus, tiers)


def _bundle_tier(rule_type: int, tier: Json) -> Tier:
    match rule_type:
        case 1:
            return Tier(tier["min_amount"], fixed_price=money(tier["fix_price"]))
        case 2:
            return Tier(tier["min_amount"], rate=rate(tier["discount_percentage"]))
        case _:
            return Tier(tier["min_amount"], amount=money(tier["discount_value"]))
