"""A shop's stored posterior, and the demand curves drawn from it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache

import structlog
from sqlalchemy import Connection, delete, insert, select

from agent.context import Agent
from agent.learner import Fit
from agent.services.items import load_items
from agent.services.slow_models import with_best_cross_effects
from agent.shop import Shop
from agent.store.tables import posteriors
from connectors.errors import InputError
from models.curves import DemandCurves
from models.errors import NotEnoughData
from models.posterior import Posterior
from policies.advice import DRAWS
from policies.limits import Item
from policies.monitoring import Scorecard

KEPT = 8  # posteriors for each shop, to fall back on or to rewind to

log = structlog.get_logger()


@dataclass(frozen=True)
class Outlook:
    """All that the planners in `policies` take."""

    shop: Shop
    posterior: Posterior
    curves: DemandCurves
    items: list[Item]


def latest(db: Connection, shop: Shop) -> Fit | None:
    """The newest stored fit that can be read."""
    return next((fit for fit, _ in _readable(db, shop)), None)


def save(db: Connection, shop: Shop, fit: Fit, revision: int) -> None:
    row = {"shop": shop.id, "revision": revision, "fitted_at": shop.now, "last_day": fit.posterior.last_date}
    stored = {"posterior": fit.posterior.to_bytes(), "scorecard": fit.scorecard.to_bytes()}
    db.execute(insert(posteriors), {**row, **stored, "warm": fit.posterior.report.warm})
    old = select(posteriors.c.id).filter_by(shop=shop.id).order_by(posteriors.c.id.desc()).offset(KEPT)
    db.execute(delete(posteriors).where(posteriors.c.id.in_(db.scalars(old).all())))


def fit_of(agent: Agent, shop_id: str) -> Fit:
    with agent.reading(shop_id) as (db, shop):
        return _newest(db, shop)[0]


def curves_of(agent: Agent, shop: Shop, posterior: Posterior, seed: int) -> DemandCurves:
    return with_best_cross_effects(agent, shop, posterior.curves(DRAWS, seed), seed)


def outlook(agent: Agent, shop_id: str) -> Outlook:
    with agent.reading(shop_id) as (db, shop):
        (fit, stored), items = _newest(db, shop), load_items(db, shop)
    curves = with_best_cross_effects(agent, shop, _curves(stored, shop.state.seed), shop.state.seed)
    return Outlook(shop, fit.posterior, curves, [item.at_rest() for item in items])


@contextmanager
def as_input_error() -> Iterator[None]:
    """`policies` can't import `InputError`, and refuses a bad request with a plain ValueError."""
    try:
        yield
    except NotEnoughData:
        raise
    except ValueError as error:
        raise InputError(str(error)) from None


def _readable(db: Connection, shop: Shop) -> Iterator[tuple[Fit, bytes]]:
    """Newest first, each with its posterior as stored."""
    newest_first = select(posteriors.c.id).filter_by(shop=shop.id).order_by(posteriors.c.id.desc())
    for id_ in db.scalars(newest_first).all():
        row = db.execute(select(posteriors).filter_by(id=id_)).one()
        try:
            yield Fit(_posterior(row.posterior), Scorecard.from_bytes(row.scorecard)), row.posterior
        except ValueError as error:
            log.error("stored posterior unreadable", shop=shop.id, posterior=id_, error=str(error))


def _newest(db: Connection, shop: Shop) -> tuple[Fit, bytes]:
    if found := next(_readable(db, shop), None):
        return found
    raise NotEnoughData(f"{shop.id} has no estimates yet: give it some sales, and let a cycle run.")


# A person looks at one shop many times in a row. Keyed by the stored bytes, these can't go stale.
@lru_cache(maxsize=2)
def _posterior(stored: bytes) -> Posterior:
    return Posterior.from_bytes(stored)


@lru_cache(maxsize=2)
def _curves(stored: bytes, seed: int) -> DemandCurves:
    return _posterior(stored).curves(DRAWS, seed)
