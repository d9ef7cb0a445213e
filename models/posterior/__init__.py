"""A fitted MA-HCEM and all that can be asked of it. Needs no JAX."""

from models.posterior.fleet import FleetPrior
from models.posterior.result import FitReport, Posterior

__all__ = ["FitReport", "FleetPrior", "Posterior"]
