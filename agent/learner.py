"""What a fit worker takes, does and gives back. It needs no secret, store or marketplace."""

import importlib
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial

import polars as pl

from models.posterior import FleetPrior, Posterior
from policies.monitoring import Scorecard


@dataclass(frozen=True)
class Fit:
    posterior: Posterior
    scorecard: Scorecard

    @property
    def through(self) -> date:
        """The last day of the last period learned."""
        return self.posterior.last_date + timedelta(self.posterior.period_days - 1)


@dataclass(frozen=True)
class Learned:
    fit: Fit
    forecasts: pl.DataFrame
    failure: str | None


def warm_up() -> None:
    """Loading JAX takes a new worker longer than most fits do."""
    importlib.import_module("agent.learning")


def learn(
    panel: pl.DataFrame,
    previous: Fit | None,
    fleet: FleetPrior | None,
    seed: int,
    ad_lags: tuple[float, ...] | None = None,
) -> Learned:
    from agent.learning import update
    from models.mahcem import Settings, fit

    posterior, scorecard = (previous.posterior, previous.scorecard) if previous else (None, Scorecard())
    fit_shop = partial(fit, settings=Settings(ad_lag_weights=ad_lags), prior=fleet)
    result = update(panel, posterior, scorecard, seed, fit_shop)
    return Learned(Fit(result.posterior, result.scorecard), result.forecasts, result.failure)
