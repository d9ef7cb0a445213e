"""A simulated market with known truth, for the demo, the tests and the benchmarks."""

from connectors.simulated.connector import SimulatedConnector, end_of_history
from connectors.simulated.market import Market, simulate
from connectors.simulated.orders import order_lines
from connectors.simulated.scenario import SCENARIOS, Scenario
from connectors.simulated.shoppers import Offers

__all__ = [
    "SCENARIOS",
    "Market",
    "Offers",
    "Scenario",
    "SimulatedConnector",
    "end_of_history",
    "order_lines",
    "simulate",
]
