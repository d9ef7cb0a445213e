"""How much history ICDN needs."""

import numpy as np

from models.errors import NotEnoughData
from models.icdn.history import History
from models.panel import carry_forward

_DAYS = 56
_LONGER_PERIODS = 26
_ROWS_WITH_SALES = 300
_PRICE_CHANGES = 30


def require_enough(history: History) -> None:
    """Raises NotEnoughData, naming everything that falls short."""
    sold = history.usable & (history.units > 0)
    # From orders alone, the day of a change is itself unusable: compare across the gap.
    prices = carry_forward(np.where(history.usable, history.log_price, np.nan))
    changed = np.abs(np.diff(prices)) > 0.005
    unit = {1: "days", 7: "weeks"}.get(history.period_days, "periods")
    needs = {
        f"{unit} with sales": (sold.any(0).sum(), _DAYS if unit == "days" else _LONGER_PERIODS),
        f"SKU-{unit} with a sale at a known price": (sold.sum(), _ROWS_WITH_SALES),
        "price changes": (changed.sum(), _PRICE_CHANGES),
    }
    short = [f"{need:,} {what} (there are {have:,})" for what, (have, need) in needs.items() if have < need]
    if short:
        raise NotEnoughData(
            f"ICDN needs at least {' and '.join(short)} to learn from. The default model works with less."
        )
