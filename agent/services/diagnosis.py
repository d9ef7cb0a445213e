"""Trying, read-only, everything that a shop's cycle depends on."""

from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import timedelta
from enum import StrEnum
from typing import NamedTuple

from agent.context import Agent
from agent.credentials import connector_for
from agent.services import pauses, slow_models
from agent.shop import Shop
from connectors.errors import ConnectorError, NotPermitted, PauseShop
from connectors.marketplaces.catalogue import is_uncoded
from connectors.marketplaces.connector import ApiConnector

_RECENT = timedelta(days=14)
_NOTICE = timedelta(days=14)  # of a consent or a standing discount that is about to end
_TRAFFIC_DAYS = 4

_WITHOUT = {
    "orders": "No sales arrive",
    "listings": "Live prices are unknown, so none is written",
    "fees": "Margins use the fee rate in the settings or the costs sheet",
    "returns": "Margins miss refunds made after delivery",
    "vouchers": "The margin floor can't allow for scheduled vouchers",
    "traffic": "Elasticities are estimated without ads and impressions",
}


class Verdict(StrEnum):
    OK = "ok"
    NOTE = "note"
    OFF = "off"  # one feature is missing, and the rest works
    FAILED = "failed"


class Finding(NamedTuple):
    subject: str
    verdict: Verdict
    detail: str


def diagnose(agent: Agent, shop_id: str) -> Iterator[Finding]:
    with agent.reading(shop_id) as (db, shop):
        stopped = pauses.shop_pauses(db, shop)
    for reason in stopped.values():
        yield Finding("writes", Verdict.NOTE, f"Paused. {reason}")
    if verdict := slow_models.cross_effects_verdict(agent, shop_id):
        yield Finding("rivals", Verdict.NOTE, verdict)
    try:
        connector = connector_for(agent, shop)
        if connector is None:
            yield _by_file(agent, shop)
            return
        with closing(connector):
            yield _consent(shop, connector)
            yield from _by_api(shop, connector)
    except ConnectorError as error:
        yield Finding("connection", Verdict.FAILED, str(error))


def _by_file(agent: Agent, shop: Shop) -> Finding:
    where = f"Works by file: put order exports in {agent.config.inbox / shop.id}."
    if shop.state.data_through is None:
        return Finding("orders", Verdict.NOTE, f"None yet. {where}")
    return Finding("orders", Verdict.OK, f"Up to {shop.state.data_through}. {where}")


def _consent(shop: Shop, connector: ApiConnector) -> Finding:
    ends = connector.session.account().tokens.consent_expires_at
    if ends is None or ends - shop.now > _NOTICE:
        return Finding("consent", Verdict.OK, f"Until {ends:%Y-%m-%d}." if ends else "Given.")
    return Finding("consent", Verdict.NOTE, f"Ends {ends:%Y-%m-%d}. Run `pricepilot connect {shop.id}`.")


def _by_api(shop: Shop, connector: ApiConnector) -> Iterator[Finding]:
    probes: dict[str, Callable[[Shop, ApiConnector], Iterator[Finding]]] = {
        "orders": _orders,
        "listings": _listings,
        "promotions": _promotions,
        "traffic": _traffic,
    }
    for subject, probe in probes.items():
        try:
            yield from probe(shop, connector)
        except NotPermitted as error:
            yield _off(subject, str(error))
        except PauseShop:
            raise
        except ConnectorError as error:
            yield Finding(subject, Verdict.FAILED, str(error))
    for feature, reason in connector.features_off.items():
        if feature not in probes:
            yield _off(feature, reason)


def _off(feature: str, reason: str) -> Finding:
    verdict = Verdict.FAILED if feature == "orders" else Verdict.OFF
    return Finding(feature, verdict, f"{_WITHOUT.get(feature, 'Left out')}. {reason}")


def _orders(shop: Shop, connector: ApiConnector) -> Iterator[Finding]:
    lines = next(connector.orders(None, shop.now - _RECENT, shop.now)).lines
    if lines.is_empty():
        yield Finding("orders", Verdict.NOTE, f"None in the last {_RECENT.days} days.")
    else:
        yield Finding(
            "orders", Verdict.OK, f"Read {lines.height:,} recent lines, {lines['fees'].count():,} with fees."
        )


def _listings(shop: Shop, connector: ApiConnector) -> Iterator[Finding]:
    listings = connector.listings()
    discounted, locked = (
        sum(each.price < each.list_price for each in listings),
        sum(each.locked for each in listings),
    )
    yield Finding(
        "listings", Verdict.OK, f"{len(listings):,} SKUs, {discounted:,} discounted, {locked:,} locked."
    )
    remarks = {
        "Used by several variations, so never repriced": connector.shared_skus,
        "No seller SKU, so known by ID": [each.sku for each in listings if is_uncoded(each.sku)],
        f"The discount ends within {_NOTICE.days} days": [
            each.sku
            for each in listings
            if each.discount_ends_at and each.discount_ends_at - shop.now < _NOTICE
        ],
    }
    for remark, skus in remarks.items():
        if skus:
            more = f" and {len(skus) - 5:,} more" if len(skus) > 5 else ""
            yield Finding("listings", Verdict.NOTE, f"{remark}: {', '.join(sorted(skus)[:5])}{more}.")


def _promotions(shop: Shop, connector: ApiConnector) -> Iterator[Finding]:
    offers = connector.promotions(shop.now)
    scheduled = sum(offer.starts_at > shop.now for offer in offers)
    yield Finding("promotions", Verdict.OK, f"{len(offers) - scheduled:,} running, {scheduled:,} scheduled.")


def _traffic(shop: Shop, connector: ApiConnector) -> Iterator[Finding]:
    rows = connector.traffic(shop.today - timedelta(_TRAFFIC_DAYS), shop.today - timedelta(1))
    yield Finding("traffic", Verdict.OK, f"{rows['sku'].n_unique():,} SKUs in the last {_TRAFFIC_DAYS} days.")
