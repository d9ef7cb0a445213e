"""Order lines with known truth."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl

from connectors.records import ORDER_LINES

START = date(2026, 1, 5)
_USUAL = {"line_id": "1", "status": "completed", "sku": "A", "quantity": 1, "price": 10.0}


def day(number):
    return START + timedelta(days=number)


def line(number, hour=12.0, **fields):
    return {"ordered_at": datetime(2026, 1, 5) + timedelta(days=number, hours=hour)} | fields


def lines(rows):
    rows = [_USUAL | {"order_id": f"order-{index}"} | row for index, row in enumerate(rows)]
    floats = {name: pl.Float64 if dtype.is_decimal() else dtype for name, dtype in ORDER_LINES.items()}
    return pl.DataFrame(rows, schema=floats).cast(ORDER_LINES)


def steady(days, each_day=1, **fields):
    return [line(number, 1 + order, **fields) for number in days for order in range(each_day)]


def random_shop(price_of, rates, days=200, quantities=(1, 1, 1, 2, 3, 6, 12), seed=0):
    """Poisson orders. `price_of(sku, time in days, quantity, random)` is what each one pays."""
    random = np.random.default_rng(seed)
    rows = []
    for sku, rate in enumerate(rates):
        for time in random.uniform(0, days, random.poisson(rate * days)):
            quantity = int(quantities[random.integers(len(quantities))])
            price = round(price_of(sku, time, quantity, random), 2)
            rows.append(line(0, time * 24, sku=f"S{sku:02}", quantity=quantity, price=price))
    return lines(rows)
