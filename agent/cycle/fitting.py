"""Scoring the new days against the stored posterior, then learning from them, in a worker process."""

from concurrent.futures import CancelledError, Executor

import structlog
from sqlalchemy import Connection, select

from agent.context import Agent
from agent.cycle.closing import ClosedDay
from agent.cycle.failures import describe
from agent.cycle.lift import holdout_lift
from agent.learner import Learned, learn
from agent.services import audit, estimates, slow_models
from agent.shop import Shop
from agent.store import series
from agent.store.database import jsonable
from agent.store.tables import ImportState, imports, shops
from models.posterior import FleetPrior, Posterior
from policies.gate import closed_loop_gate

FLEET_SHOPS = 100  # more would add little to a prior, and time to every fit

log = structlog.get_logger()


def score_and_update(agent: Agent, closed: ClosedDay, fits: Executor) -> None:
    """A failed fit leaves the last good one in place, and is tried again in the next cycle."""
    shop = closed.shop
    with agent.store.read() as db:
        previous, fleet = estimates.latest(db, shop), _fleet(db, shop)
        ad_lags = slow_models.ad_lag_weights(db, shop)
    try:
        learned = fits.submit(learn, closed.panel, previous, fleet, shop.state.seed, ad_lags).result()
    except CancelledError:
        raise
    except Exception as error:
        agent.checkpoint()
        failure = describe(agent, shop.id, "fit", error)
        with agent.changing(shop.id) as (db, fresh):
            _record_failure(db, fresh, failure)
        return

    with agent.changing(shop.id) as (db, fresh):
        if _undone_since(db, shop):
            return
        _store(db, fresh, closed, learned)
    report = learned.fit.posterior.report
    log.info("posterior updated", shop=shop.id, warm=report.warm, passes=report.passes, rows=report.rows)


def _store(db: Connection, shop: Shop, closed: ClosedDay, learned: Learned) -> None:
    scorecard = learned.fit.scorecard
    estimates.save(db, shop, learned.fit, closed.shop.state.revision)
    if learned.forecasts.height:
        series.append(db, shop.id, series.FORECASTS, learned.forecasts)
    gate = closed_loop_gate(scorecard)
    shop.save(db, health=jsonable(scorecard.health()), gate={**jsonable(gate), "open": gate.open})
    shop.save(db, slopes=_slopes(learned.fit.posterior), lift=jsonable(holdout_lift(db, shop, closed.panel)))
    if learned.failure:
        _record_failure(db, shop, learned.failure)
        return
    shop.save(db, closed_day=closed.day, closed_revision=closed.shop.state.revision)
    shop.save(db, data_through=learned.fit.through, fitted_at=shop.now, fit_error=None)


def _record_failure(db: Connection, shop: Shop, failure: str) -> None:
    shop.save(db, fit_error=failure, fit_failures=shop.state.fit_failures + 1)
    if failure != shop.state.fit_error:
        audit.record(db, shop, audit.AGENT, "fit failed", failure)


def _undone_since(db: Connection, shop: Shop) -> bool:
    """Whether a file that this fit may have learned from was taken out while it ran."""
    undone = select(imports.c.id).filter_by(shop=shop.id, state=ImportState.UNDONE)
    return db.scalar(undone.where(imports.c.revision > shop.state.revision).limit(1)) is not None


def _slopes(posterior: Posterior) -> list[tuple[str, str, float, float]]:
    return [(*term, *own) for term, (own,) in FleetPrior.pool([posterior]).estimates.items()]


def _fleet(db: Connection, shop: Shop) -> FleetPrior | None:
    """The same other shops every day, so that a shop's prior holds still."""
    others = select(shops.c.slopes).where(shops.c.id != shop.id, shops.c.slopes.is_not(None))
    pooled: dict[tuple[str, str], list[tuple[float, float]]] = {}
    for slopes in db.scalars(others.order_by(shops.c.created_at, shops.c.id).limit(FLEET_SHOPS)):
        for equation, term, mean, variance in slopes:
            pooled.setdefault((equation, term), []).append((mean, variance))
    return FleetPrior(pooled) if pooled else None
