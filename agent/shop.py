"""One shop at one moment: its stored state, its settings and its local time."""

from dataclasses import replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cached_property
from zoneinfo import ZoneInfo

from sqlalchemy import Connection, update

from agent.config import Config, ShopSettings
from agent.currencies import ELSEWHERE, MARKETS, Market, symbol
from agent.store import tables
from agent.store.database import Record
from connectors.errors import InputError
from policies.limits import Limits

HALF_DAY = timedelta(hours=12)

# A floor that ignored an unknown commission would sit far too low.
ASSUMED_FEE_RATE = Decimal("0.2")


class Shop:
    """`state` is its row of `tables.shops`. Every step of one transaction sees the same `now`."""

    def __init__(self, state: Record, config: Config, now: datetime) -> None:
        self.id: str = state.id
        self.state, self.now, self._config = state, now, config

    @cached_property
    def settings(self) -> ShopSettings:
        return self._config.shop_settings(self.id, self.state.settings)

    @property
    def name(self) -> str:
        return self.settings.name or self.id

    @property
    def marketplace(self) -> str | None:
        return self.settings.marketplace

    @property
    def currency(self) -> str | None:
        return self.settings.currency

    @property
    def market(self) -> Market:
        return MARKETS.get(self.currency or "", ELSEWHERE)

    @property
    def by_api(self) -> bool:
        return self.state.rules is not None

    @cached_property
    def limits(self) -> Limits:
        rules = self.state.rules or {"price_step": self.market.price_step}
        own, step, ratio = (
            self.settings.limits,
            Decimal(rules["price_step"]),
            rules.get("max_variation_ratio"),
        )
        usual = self.state.price_step
        if usual and not (own.price_step or own.endings) and not (self.currency and usual % step):
            step = usual
        try:
            return replace(own.within(step, ratio and Decimal(ratio)), currency_sign=symbol(self.currency))
        except ValueError as error:
            raise InputError(f"shops.{self.id}.limits: {error}") from None

    @cached_property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.settings.timezone or self.market.timezone)

    @cached_property
    def today(self) -> date:
        return self.day_of(self.now)

    def day_of(self, moment: datetime) -> date:
        return moment.astimezone(self.zone).date()

    def price_day(self, at: datetime | None = None) -> date:
        """The first day that a price set at that time, or now, holds for most of."""
        return self.day_of((at or self.now) + HALF_DAY)

    def midnight(self, day: date) -> datetime:
        return datetime.combine(day, time(), self.zone)

    def in_closed_loop(self, category: str | None) -> bool:
        return self.state.closed_loop or category in self.state.loop_categories

    def save(self, db: Connection, **state: object) -> None:
        db.execute(update(tables.shops).filter_by(id=self.id).values(state))

    def touch(self, db: Connection) -> None:
        """Ask for a new cycle: something that advice rests on has changed."""
        self.save(db, revision=tables.shops.c.revision + 1)
