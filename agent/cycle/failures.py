"""Turning a step's failure into a log line, a message for the operator and, if need be, a pause."""

import structlog

from agent.context import Agent
from agent.services import pauses
from agent.store.tables import PauseCause
from connectors.errors import ConnectorError, InputError, PauseShop
from models.errors import FitFailed, NotEnoughData

EXPECTED = (ConnectorError, InputError, FitFailed, NotEnoughData, OSError)

log = structlog.get_logger()


def describe(agent: Agent, shop_id: str, step: str, error: Exception) -> str:
    if isinstance(error, PauseShop):
        with agent.changing(shop_id) as (db, shop):
            pauses.impose(db, shop, PauseCause.MARKETPLACE, str(error))
    if isinstance(error, EXPECTED):
        log.warning(f"{step} failed", shop=shop_id, error=str(error))
        return str(error)
    log.error(f"{step} failed", shop=shop_id, exc_info=error)
    return f"an unexpected {type(error).__name__}; the log has the details"
