"""MA-HCEM, the mechanism-aware hierarchical causal elasticity model (Soonjun and DataGlass Labs, 2026)."""

from models.mahcem.backtesting import backtest
from models.mahcem.fitting import Settings, fit

__all__ = ["Settings", "backtest", "fit"]
