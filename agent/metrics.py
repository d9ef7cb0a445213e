"""Prometheus metrics, read from the store at each scrape. Labelled by shop, never by SKU."""

from collections.abc import Callable, Iterator
from datetime import date, datetime

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from agent.context import Agent
from agent.services.status import ShopStatus, overview
from agent.store.tables import PauseCause

Reading = Callable[[ShopStatus], float | None]


def _age(status: ShopStatus, since: datetime | date | None) -> float | None:
    """Ages, not timestamps, so that alerts follow the agent's clock."""
    if since is None:
        return None
    moment = since if isinstance(since, datetime) else status.shop.midnight(since)
    return (status.shop.now - moment).total_seconds()


def _stored(column: str, key: str) -> Reading:
    return lambda status: (getattr(status.shop.state, column) or {}).get(key)


def _count(name: str) -> Reading:
    return lambda status: getattr(status.counts, name)


def _consent(status: ShopStatus) -> float | None:
    age = _age(status, status.counts.consent_expires_at)
    return None if age is None else -age


GAUGES: dict[str, tuple[str, Reading]] = {
    "closed_loop": ("1 if any of the shop is in closed loop", lambda s: s.mode != "advisory"),
    "gate_open": ("1 if the evidence allows closed loop", _stored("gate", "open")),
    "drifting": ("1 while a drift alarm stands", lambda s: s.drifting),
    "forecast_coverage": ("Share of recent sales inside their 90% forecasts", _stored("health", "coverage")),
    "elasticity_score": ("The perturbation check, in standard errors", _stored("health", "elasticity_score")),
    "elasticity_error": ("Observed minus predicted elasticity", _stored("health", "elasticity_error")),
    "elasticity_standard_error": ("Of that error", _stored("health", "standard_error")),
    "scored_days": ("Days whose forecasts have been scored", _stored("health", "scored_days")),
    "lift": ("Profit over the holdout, as a share", _stored("lift", "share")),
    "lift_lower": ("Lower end of its 90% interval", _stored("lift", "lower")),
    "lift_upper": ("Upper end of its 90% interval", _stored("lift", "upper")),
    "data_age_seconds": (
        "Since the last whole day learned began",
        lambda s: _age(s, s.shop.state.data_through),
    ),
    "sync_age_seconds": ("Since the last complete sync", lambda s: _age(s, s.shop.state.synced_at)),
    "cycle_age_seconds": ("Since the last cycle ended", lambda s: _age(s, s.shop.state.cycled_at)),
    "cycle_duration_seconds": ("Of the last cycle", lambda s: s.shop.state.cycle_seconds),
    "cycle_failing": ("1 if the last cycle failed", lambda s: s.shop.state.cycle_error is not None),
    "fit_age_seconds": ("Since the last good fit", lambda s: _age(s, s.shop.state.fitted_at)),
    "fit_failing": ("1 if the last fit failed", lambda s: s.shop.state.fit_error is not None),
    "write_failing": ("1 if the last try at writing failed", lambda s: s.shop.state.write_error is not None),
    "writes_failed": ("Writes given up in the last day", _count("failed_writes")),
    "writes_blocked": ("Writes refused by the guard in the last day", _count("blocked_writes")),
    "writes_unsent": ("Writes waiting to be sent or exported", _count("unsent")),
    "writes_unconfirmed": ("Writes sent or exported, and not yet seen live", _count("unconfirmed")),
    "suggestions_waiting": ("Suggestions waiting for a person", _count("waiting")),
    "suggestions_gain": ("Their expected gain a day, in the shop's currency", _count("waiting_gain")),
    "suggestions_age_seconds": ("Of the oldest one waiting", lambda s: _age(s, s.counts.oldest_waiting)),
    "consent_remaining_seconds": ("Until the marketplace needs consent again", _consent),
    "skus": ("Listed SKUs", _count("skus")),
    "skus_without_cost": ("Listed SKUs with no cost", _count("no_cost")),
    "costs_waiting": ("Costs waiting for confirmation", _count("doubtful_costs")),
    "prices_outside_limits": ("Live prices that a limit no longer allows", _count("breaches")),
    "discounts_lapsing": ("Standing discounts that end within a week", _count("lapsing_discounts")),
    "nudges_live": ("Nudged prices now live", _count("live_nudges")),
    "nudges_overdue": ("Nudges live over an hour past their block", _count("overdue_nudges")),
    "imports_held": ("Files held as another shop's", _count("held_imports")),
    "files_refused": (
        "Unreadable files in the drop folder",
        lambda s: sum(n.kind == "refused file" for n in s.attention),
    ),
}


class StoreCollector(Collector):
    """A figure with no evidence behind it yet is left out."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent

    def collect(self) -> Iterator[Metric]:
        shops = overview(self._agent)
        for name, (meaning, read) in GAUGES.items():
            gauge = GaugeMetricFamily(f"pricepilot_{name}", meaning, labels=["shop"])
            for status in shops:
                if (value := read(status)) is not None:
                    gauge.add_metric([status.shop.id], float(value))
            yield gauge
        paused = GaugeMetricFamily("pricepilot_paused", "1 while writes are paused", labels=["shop", "cause"])
        failures = CounterMetricFamily("pricepilot_fit_failures", "Fits that failed", labels=["shop"])
        for status in shops:
            failures.add_metric([status.shop.id], status.shop.state.fit_failures)
            for cause in PauseCause:
                paused.add_metric([status.shop.id, cause], cause in status.paused)
        yield from (paused, failures)
