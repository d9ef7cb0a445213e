"""The costs sheet."""

from dataclasses import dataclass, replace
from math import inf
from typing import Any

import polars as pl

from connectors.errors import InputError
from connectors.files.currencies import currencies_named
from connectors.files.numbers import as_typed, check_range, read_numbers
from connectors.files.options import ReadOptions
from connectors.files.recognition import Match
from connectors.files.table import Table
from connectors.panel.columns import AMOUNT, Range
from connectors.panel.costs import Cost

_LIMIT = Range(1e-4, inf, "above 0, or empty for no limit")
_NUMBERS = {
    "cost": AMOUNT,
    "fee_rate": Range(0, 0.99, "a share of the price, such as 0.12 or 12%"),
    "order_fee": AMOUNT,
    "pack_size": Range(1, inf, "a whole number, 1 or more", whole=True),
    "min_price": _LIMIT,
    "max_price": _LIMIT,
}


@dataclass(frozen=True)
class CostsTable:
    costs: list[Cost]
    currencies: set[str]
    repeated_rows: int


def read_costs(table: Table, found: Match, options: ReadOptions) -> CostsTable:
    columns = {name: column for name, column in found.columns.items() if name != "currency"}
    numeric = {name: column for name, column in columns.items() if name in _NUMBERS}
    # A fee of 0.125 beside a cost of 18.000 says nothing of the cost, so money is read apart from the rate.
    amounts = {name: column for name, column in numeric.items() if name != "fee_rate"}
    money = read_numbers(table, amounts, options.decimal, amounts=amounts)
    cells = money.values | table.labels({name: columns[name] for name in columns if name not in numeric})
    if "fee_rate" in columns:
        cells["fee_rate"] = _fee_rates(table, columns["fee_rate"], options)
    table.check(columns["sku"], cells["sku"].is_null(), "needs a value")
    for name, column in numeric.items():
        check_range(table, column, cells[name], _NUMBERS[name])
    if "min_price" in cells and "max_price" in cells:
        table.check(
            columns["min_price"], cells["min_price"] > cells["max_price"], "is above the highest price"
        )
    sheet = pl.DataFrame(cells)
    fresh = sheet.select(pl.struct(pl.all()).is_first_distinct()).to_series()
    table.check(
        columns["sku"], fresh & ~sheet["sku"].is_first_distinct(), "is listed earlier with different figures"
    )
    costs = [_cost(row) for row in sheet.filter(fresh).iter_rows(named=True)]
    currencies = money.currencies | currencies_named(table, found)
    return CostsTable(_with_pack_costs(table.name, costs), currencies, sheet.height - len(costs))


def _fee_rates(table: Table, column: int, options: ReadOptions) -> pl.Series:
    rates = read_numbers(table, {"rate": column}, options.decimal).values["rate"]
    if "%" not in table.headers[column]:
        return rates
    bare = ~table.text(column).str.ends_with("%").fill_null(True)
    if not (bare & (rates >= 1)).any():  # a spreadsheet shows 12% but stores 0.12
        return rates
    return (rates / 100).zip_with(bare, rates)


def _cost(row: dict[str, Any]) -> Cost:
    row["pack_size"] = int(row.get("pack_size") or 1)
    exact: dict[str, Any] = {name: as_typed(v) for name, v in row.items() if isinstance(v, float)}
    return Cost(**row | exact)


def _with_pack_costs(name: str, costs: list[Cost]) -> list[Cost]:
    """Points packs of packs at their base item. A pack with no cost gets that of its contents."""
    by_sku = {cost.sku: cost for cost in costs}

    def resolved(pack: Cost) -> Cost:
        seen = {pack.sku}
        while (inner := by_sku.get(pack.base_sku or "")) and inner.sku != pack.sku:
            if pack.cost is None and inner.cost is not None:
                pack = replace(pack, cost=inner.cost * pack.pack_size)
            if inner.base_sku in (None, inner.sku):
                break
            seen.add(inner.sku)
            if inner.base_sku in seen:
                raise InputError(f"{name}: the base items of {pack.sku!r} go round in a circle.")
            pack = replace(pack, base_sku=inner.base_sku, pack_size=pack.pack_size * inner.pack_size)
        return pack

    return [resolved(cost) for cost in costs]
