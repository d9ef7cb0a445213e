"""Retraining the slow models, as a job apart from the cycle."""

from concurrent.futures import CancelledError, Executor
from datetime import timedelta

import polars as pl
import structlog
from sqlalchemy import select

from agent.context import Agent
from agent.cycle.failures import describe
from agent.services import estimates, history, slow_models
from agent.services.slow_models import ATTRIBUTION, ICDN
from agent.shop import Shop
from agent.store import series
from agent.store.database import upsert
from agent.store.tables import shops, slow_fits
from models.attribution.result import Attribution
from models.errors import NotEnoughData
from models.icdn.contest import compare_cross_effects, periods_needed
from models.icdn.result import DemandMap

ATTRIBUTION_DAYS = 7
ICDN_DAYS = 28
RETRY_DAYS = 1
LULL_SECONDS = 5
PATIENCE_SECONDS = 600

log = structlog.get_logger()


class Lulls:
    """Retraining shares the cycles' workers, so it waits until they rest, though not for ever."""

    def __init__(self, now: float) -> None:
        self._busy = self._allowed = now

    def allow(self, now: float, busy: bool) -> bool:
        if busy:
            self._busy = now
        if now - self._busy < LULL_SECONDS and now - self._allowed < PATIENCE_SECONDS:
            return False
        self._allowed = now
        return True


def train_icdn(panel: pl.DataFrame, previous: DemandMap | None, seed: int) -> DemandMap:
    """The work of a worker, as is `train_attribution`."""
    from models.icdn.fitting import fit

    return fit(panel, previous, seed=seed)


def train_attribution(panel: pl.DataFrame, seed: int) -> Attribution:
    from models.attribution.shop import attribute_shop

    return attribute_shop(panel, seed=seed)


def due(agent: Agent) -> list[tuple[str, str]]:
    """Each (shop, model) to retrain. The schedule counts days of sales, so an idle shop costs nothing."""
    with agent.store.read() as db:
        fitted = db.execute(select(shops.c.id, shops.c.data_through, shops.c.closed_revision)).all()
        empty = slow_fits.c.result.is_(None).label("empty")
        tried = slow_models.current(select(*slow_fits.c["shop", "model", "due_on", "revision"], empty))
        last = {(row.shop, row.model): row for row in db.execute(tried)}
    return [
        (shop_id, model)
        for shop_id, through, revision in fitted
        if through is not None
        for model in (ICDN, ATTRIBUTION)
        # A shop that had too little data may just have been given its older files.
        if (row := last.get((shop_id, model))) is None
        or row.due_on <= through
        or (row.empty and row.revision < revision)
    ]


def retrain_next(agent: Agent, fits: Executor) -> None:
    if waiting := due(agent):
        retrain(agent, *waiting[0], fits)


def retrain(agent: Agent, shop_id: str, model: str, fits: Executor) -> None:
    """A failure is stored, never raised, and leaves the last good result in place."""
    shop = agent.shop(shop_id)
    if (through := shop.state.data_through) is None:
        return
    try:
        outcome, days = (_icdn if model == ICDN else _attribution)(agent, shop, fits)
        outcome["failure"] = None
        log.info("retrained", shop=shop_id, model=model)
    except CancelledError:
        return
    except Exception as error:
        if agent.stopping.is_set():
            return
        why = str(error) if isinstance(error, NotEnoughData) else describe(agent, shop_id, model, error)
        outcome, days = {"failure": why, "in_use": False}, RETRY_DAYS
    row = {
        "shop": shop_id,
        "model": model,
        "revision": shop.state.revision,
        "due_on": through + timedelta(days),
    }
    with agent.changing(shop_id) as (db, fresh):
        forgotten = {} if slow_models.stored(db, fresh, model) else {"result": None, "verdict": None}
        upsert(db, slow_fits, [row | forgotten | outcome])


def _panel(agent: Agent, shop: Shop) -> pl.DataFrame:
    with agent.store.read() as db:
        past = history.load_history(db, shop)
        return history.with_experiments(db, shop, past.panel.filter(pl.col("date") <= past.closed_day))


def _attribution(agent: Agent, shop: Shop, fits: Executor) -> tuple[dict[str, object], int]:
    result = fits.submit(train_attribution, _panel(agent, shop), shop.state.seed).result()
    return {"result": result.to_bytes()}, ATTRIBUTION_DAYS


def _icdn(agent: Agent, shop: Shop, fits: Executor) -> tuple[dict[str, object], int]:
    """The days since the last training judge the old network, and their verdict passes to the new one."""
    with agent.store.read() as db:
        previous = slow_models.readable(slow_models.stored(db, shop, ICDN), DemandMap.from_bytes)
        fit = estimates.latest(db, shop)
        scored = series.read(db, shop.id, series.FORECASTS, previous.last_date) if previous else None
    outcome: dict[str, object] = {"in_use": False, "verdict": None}
    if previous and fit and scored is not None:
        contest = compare_cross_effects(previous, fit.posterior.curves(0), scored)
        outcome = {"in_use": contest.icdn_wins, "verdict": contest.detail}
    demand = fits.submit(train_icdn, _panel(agent, shop), previous, shop.state.seed).result()
    days = max(ICDN_DAYS, periods_needed(demand) * demand.period_days)
    return outcome | {"result": demand.to_bytes()}, days
