"""The daemon: cycle, store, scheduler, console, metrics and command line."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agent.pricer import Pricer

__all__ = ["Pricer"]


def __getattr__(name: str) -> object:
    # Pricer loads JAX, which most commands never need.
    if name == "Pricer":
        from agent.pricer import Pricer

        return Pricer
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
