"""Closed-loop pricing for one shop, in memory."""

from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from agent.learning import ROUNDING, update
from agent.panel_items import costs_of, latest_facts, money, price_step, with_context
from connectors.errors import InputError
from connectors.files.panels import check_panel
from models.errors import NotEnoughData
from models.posterior import Posterior
from policies.advice import DRAWS, advise
from policies.band import live_band
from policies.experiments import Plan, assign, draft_plan
from policies.guard import check_live
from policies.limits import Item, Limits
from policies.monitoring import Health, Scorecard
from policies.rounding import PriceGrid
from policies.rules import POLICIES, Policy

HISTORY = 730  # periods that the model sees
MIN_GAIN = 0.0005  # nobody has to approve a change, so smaller ones are worth making
KEY = ("date", "sku")

_DECIDED = pl.Schema({"date": pl.Date, "sku": pl.String, "price": pl.Float64, "perturbation": pl.Float64})


class Pricer:
    """Learns from panel rows and sets each day's prices. The same seed and calls give the same prices.

    `max_drift` bounds every price, nudge included, around the SKU's regular price at its first `decide`.
    """

    def __init__(self, seed: int = 0, max_drift: float = 0.2, policy: Policy = POLICIES["thompson"]) -> None:
        self._seed, self._policy = seed, policy
        self._limits = Limits(max_drift=money(max_drift))
        self._panel = pl.DataFrame()
        self._facts = pl.DataFrame()
        self._posterior: Posterior | None = None
        self._scorecard = Scorecard()
        self._failure: str | None = None
        self._decided = pl.DataFrame(schema=_DECIDED)
        self._anchors: dict[str, Decimal] = {}
        self._bases: dict[str, Decimal] = {}
        self._plan: Plan | None = None
        self._block = -1

    def observe(self, history: Any) -> None:
        """Take panel rows, Polars or pandas. A row for a day and SKU already seen replaces the old one."""
        if not len(history) and self._posterior is not None:
            return
        panel = self._with_own_prices(check_panel(history))
        if self._panel.height:
            kept = self._panel.join(panel, on=KEY, how="anti")
            panel = pl.concat([kept, panel], how="diagonal_relaxed")
        panel = _one_shop(panel).sort(KEY)
        window = panel.filter(pl.col("date") >= panel["date"].unique().sort().tail(HISTORY).min())
        result = update(window, self._posterior, self._scorecard, self._seed)
        self._panel, self._posterior = panel, result.posterior
        self._facts = _with_newcomers(latest_facts(panel), self._facts)
        self._scorecard, self._failure = result.scorecard, result.failure

    def decide(self, day: date | str, context: Any = None) -> pl.DataFrame:
        """`sku, price, perturbation` for every SKU seen. `context` holds the day's planned panel rows."""
        posterior, day = self._fitted(), _as_date(day)
        if self._plan is not None and day < self._plan.starts:
            raise InputError(f"Can't decide for {day}: pricing began on {self._plan.starts}.")
        planned = self._panel.clear()
        if context is not None and len(context):
            planned = check_panel(context, required=("sku",))
        facts = with_context(self._facts, planned, day)
        if self._plan is None:
            self._limits = replace(self._limits, price_step=price_step(self._panel["price"]))
        items = self._items(facts)
        self._facts = _with_newcomers(self._facts, facts)

        starts = self._plan.starts if self._plan else day
        block = (day - starts).days // self._limits.block_days
        if block > self._block:
            items = self._reprice(posterior, items, starts, block)
        items = self._lift_to_floor(items)
        self._bases |= {item.sku: item.price for item in items}
        return self._nudge(facts, items, day)

    def elasticities(self) -> pl.DataFrame:
        return self._fitted().elasticities()

    def health(self) -> Health:
        health = self._scorecard.health()
        if self._failure is None:
            return health
        return replace(health, reason=f"{health.reason} The last update failed: {self._failure}")

    def _fitted(self) -> Posterior:
        if self._posterior is None:
            raise NotEnoughData("Call observe with some sales history first.")
        return self._posterior

    def _with_own_prices(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Mark the rows whose price came from `decide`, and fill in their nudge if it was left out."""
        if "perturbation" not in rows.columns:
            rows = rows.with_columns(perturbation=pl.lit(None, pl.Float64))
        decided = self._decided.sort("date")
        rows = rows.sort("date").join_asof(
            decided, on="date", by="sku", suffix="_set", check_sortedness=False
        )
        ours = ((pl.col("price") / pl.col("price_set") - 1).abs() < ROUNDING).fill_null(False)
        nudge = pl.coalesce("perturbation", pl.when(ours).then("perturbation_set"), 0.0)
        return rows.with_columns(perturbation=nudge, closed_loop=ours).drop("price_set", "perturbation_set")

    def _items(self, facts: pl.DataFrame) -> list[Item]:
        grid, items = PriceGrid(self._limits), []
        for row in facts.drop_nulls("regular").iter_rows(named=True):
            sku = row["sku"]
            if sku not in self._anchors:
                self._anchors[sku] = money(row["regular"])
                self._bases[sku] = grid.money(float(grid.nearest(np.asarray(row["regular"]))))
            stock = None if row["stock"] is None else int(row["stock"])
            items.append(
                Item(
                    sku,
                    self._bases[sku],
                    costs_of(row),
                    anchor=self._anchors[sku],
                    product=row["product"],
                    category=row["category"],
                    stock=stock if row["listed"] else 0,
                )
            )
        return items

    def _reprice(self, posterior: Posterior, items: list[Item], starts: date, block: int) -> list[Item]:
        seed = int(np.random.default_rng([self._seed, block]).integers(2**31))
        curves = posterior.curves(DRAWS, seed)
        advice = advise(curves, items, self._limits, self._policy, seed, MIN_GAIN, posterior.period_days)
        self._plan = draft_plan(curves, items, starts, date.max, self._seed)
        self._block = block
        moved = {each.sku: each.price for each in advice.suggestions}
        return [replace(item, price=moved[item.sku]) if item.sku in moved else item for item in items]

    def _lift_to_floor(self, items: list[Item]) -> list[Item]:
        """A new cost or voucher can put a price under its floor on any day. Only `max_drift` outranks it."""
        breaches = check_live(items, self._limits)
        under = [item for item in items if item.sku in breaches and not item.cost_doubt]
        grid, band = PriceGrid(self._limits), live_band(under, self._limits)
        prices = np.minimum(grid.up(band.low), grid.down(band.high)).tolist()
        lifted = {item.sku: grid.money(price) for item, price in zip(under, prices, strict=True)}
        return [
            replace(item, price=max(item.price, lifted[item.sku])) if item.sku in lifted else item
            for item in items
        ]

    def _nudge(self, facts: pl.DataFrame, items: list[Item], day: date) -> pl.DataFrame:
        assert self._plan is not None
        planned = set(self._plan.skus)
        newcomers = tuple(item.sku for item in items if item.sku not in planned)
        self._plan = replace(self._plan, skus=self._plan.skus + newcomers)
        resting = set(facts.filter("resting")["sku"])
        items = [replace(item, locked=True) if item.sku in resting else item for item in items]

        chosen = {item.sku: (float(item.price), 0.0) for item in items}
        nudges = assign(self._plan, items, self._limits, day).nudges
        chosen |= {nudge.sku: (float(nudge.price), nudge.perturbation) for nudge in nudges}
        rows = [(day, sku, *chosen.get(sku, (None, 0.0))) for sku in facts["sku"]]
        decided = pl.DataFrame(rows, schema=_DECIDED, orient="row")
        self._decided = pl.concat([self._decided.filter(pl.col("date") != day), decided])
        return decided.select("sku", "price", "perturbation")


def _as_date(day: date | str) -> date:
    if isinstance(day, date):
        return day.date() if isinstance(day, datetime) else day
    try:
        return datetime.fromisoformat(str(day)).date()
    except ValueError:
        raise InputError(f"{day!r} is not a date such as 2026-01-31.") from None


def _with_newcomers(facts: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    """Keeps SKUs that only a context has named."""
    if others.is_empty():
        return facts
    newcomers = others.join(facts, on="sku", how="anti")
    return pl.concat([facts, newcomers.select(facts.columns)], how="vertical_relaxed")


def _one_shop(panel: pl.DataFrame) -> pl.DataFrame:
    if "shop" not in panel.columns:
        return panel
    shops = panel["shop"].drop_nulls().unique().sort()
    if len(shops) > 1:
        raise InputError(f"A Pricer prices one shop, but the rows name {shops[0]!r} and {shops[1]!r}.")
    return panel.with_columns(pl.col("shop").fill_null(shops[0] if len(shops) else ""))
