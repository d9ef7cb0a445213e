"""A simulated day's purchases as order lines."""

from datetime import datetime, time

import numpy as np
import polars as pl

from connectors.records import ORDER_LINES, Status
from connectors.simulated.catalogue import CANCEL_RATE, FEE_RATE, RETURN_RATE
from connectors.simulated.chance import Ints, Stream, draws
from connectors.simulated.market import Market
from connectors.simulated.shoppers import BUNDLE, SEGMENTS, basket_sizes

CURRENCY = "THB"
OPENS_AT = time(12)
MAX_DAYS_TO_SETTLE = 10

_LIST_MARKUP = 1.6
_JOINS_PREVIOUS_ORDER = 0.12
# How many days ago a buyer of each segment first bought.
_FIRST_BOUGHT = np.array([(0, 1), (1, 45), (150, 330), (1, 45)])
_NEW = SEGMENTS.index("new")


def list_prices(market: Market) -> Ints:
    return np.round(market.catalogue.usual_price * _LIST_MARKUP, -1).astype(np.int64)


def order_lines(market: Market, first_day: int = 0, last_day: int | None = None) -> pl.DataFrame:
    """`ORDER_LINES` as they end up, plus `settled_at`, when that status is reached, and the true `segment`.

    Quantities of the lines that are not cancelled add up to the panel's units.
    """
    days = range(len(market.days))[first_day : None if last_day is None else last_day + 1]
    newcomers = np.array([day.purchases[:, _NEW].sum() for day in market.days])
    lines = pl.concat(_draw_lines(market, day, newcomers) for day in days)
    rows = lines["row"].to_numpy()
    gross = pl.col("price") * pl.col("quantity")
    bundle_discount = (gross * pl.col("bundle_rate")).round(2)
    voucher = ((gross - bundle_discount) * pl.col("voucher")).round(2)
    ordered_at = datetime.combine(market.scenario.start, OPENS_AT) + pl.duration(days="day", seconds="second")
    status = (
        pl.when("cancelled").then(pl.lit(Status.CANCELLED)).when("returned").then(pl.lit(Status.RETURNED))
    )
    lines = lines.hstack(market.catalogue.names[rows]).with_columns(
        order_id=((pl.col("day") + 1000) * 10**7 + pl.col("order")).cast(pl.String),
        line_id=pl.int_range(1, pl.len() + 1).over("day", "order"),
        ordered_at=ordered_at,
        settled_at=ordered_at + pl.duration(hours="hours_to_settle"),
        status=status.otherwise(pl.lit(Status.COMPLETED)),
        returned_quantity=pl.col("quantity") * pl.col("returned"),
        currency=pl.lit(CURRENCY),
        subsidy=0,
        list_price=pl.max_horizontal("price", pl.Series(list_prices(market)[rows])),
        seller_voucher=voucher,
        bundle_discount=bundle_discount,
        fees=((gross - bundle_discount - voucher) * FEE_RATE).round(2),
        is_gift=False,
        buyer_key=pl.format("buyer-{}-{}", "first_bought", "buyer"),
        segment=pl.Series(SEGMENTS).gather(lines["segment"]),
    )
    typed = (pl.col(name).cast(dtype) for name, dtype in ORDER_LINES.items())
    return lines.select(*typed, "settled_at", "segment").sort("ordered_at", "order_id", maintain_order=True)


def _draw_lines(market: Market, day: int, newcomers: Ints) -> pl.DataFrame:
    rng, played = draws(market.seed, Stream.ORDERS, day), market.days[day]
    counts = np.stack([played.purchases, rng.poisson(played.purchases * CANCEL_RATE)])
    cells = rng.permutation(np.repeat(np.arange(counts.size), counts.ravel()))
    cancelled, _, segment, _ = np.unravel_index(cells, counts.shape)
    cells = cells[np.lexsort((cancelled, segment))]
    cancelled, kind, segment, row = np.unravel_index(cells, counts.shape)

    # Lines share an order only where buyer and fate can be shared, and never repeat a SKU.
    joins = rng.random(len(cells)) < _JOINS_PREVIOUS_ORDER
    joins &= (np.diff(2 * segment + cancelled, prepend=-1) == 0) & (np.diff(row, prepend=0) > 0)
    order = np.cumsum(~joins) - 1
    orders = int((~joins).sum())

    first_bought = day - rng.integers(*_FIRST_BOUGHT[segment[~joins]].T)[order]
    # New buyers come first in a day's orders, so a low number there names one of them.
    known = np.where(first_bought >= 0, 0.8 * newcomers[np.maximum(first_bought, 0)], 10**6)
    buyer = np.where(segment == _NEW, order, (rng.random(orders)[order] * known).astype(np.int64))
    hours = np.where(cancelled, 72, 24 * MAX_DAYS_TO_SETTLE) * rng.uniform(0.2, 1, orders)[order]
    return pl.DataFrame(
        {
            "day": np.full(len(cells), day),
            "order": order,
            "row": row,
            "segment": segment,
            "second": rng.integers((24 - OPENS_AT.hour) * 3600, size=orders)[order],
            "hours_to_settle": hours.astype(np.int64),
            "cancelled": cancelled == 1,
            "returned": (rng.random(orders) < RETURN_RATE)[order] & (cancelled == 0),
            "quantity": basket_sizes(played.offers)[kind, segment, row],
            "price": played.offers.price[row],
            "voucher": played.offers.voucher[row],
            "in_bundle": kind == BUNDLE,
            "bundle_rate": played.offers.bundle_discount[row] * (kind == BUNDLE),
            "first_bought": first_bought,
            "buyer": buyer,
        }
    )
