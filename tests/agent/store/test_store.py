from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timedelta
from decimal import Decimal

import polars as pl
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import func, select, text
from sqlalchemy.exc import DatabaseError

from agent.services import shops
from agent.store import series, tables
from agent.store.database import among
from agent.store.types import Money
from connectors.errors import InputError
from tests.agent.world import ANA, SHOP


@pytest.fixture
def agent(empty):
    shops.create_shop(empty.agent, SHOP, ANA)
    return empty.agent


def test_migrations_build_the_declared_schema(agent):
    with agent.store.read() as db:
        assert compare_metadata(MigrationContext.configure(db), tables.metadata) == []


@pytest.mark.parametrize("statement", ["UPDATE audit SET actor = 'x'", "DELETE FROM audit"])
def test_the_database_keeps_the_audit_log_append_only(agent, statement):
    with pytest.raises(DatabaseError, match="append-only"), agent.store.write() as db:
        db.execute(text(statement))


def test_a_store_from_a_newer_release_is_refused(empty):
    with empty.agent.store.write() as db:
        db.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InputError, match="newer release"):
        empty.restart()


@given(st.decimals(min_value=0, max_value=Decimal("99999999999999"), places=4))
def test_money_comes_back_exactly(amount):
    assert Money.process_result_value(Money.process_bind_param(amount, None), None) == amount


def test_writers_that_read_first_lose_no_update(agent):
    def add_one(_):
        with agent.changing(SHOP) as (db, shop):
            shop.save(db, fit_failures=shop.state.fit_failures + 1)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(add_one, range(40)))
    assert agent.shop(SHOP).state.fit_failures == 40


def test_a_list_may_be_longer_than_the_cap_on_parameters(agent):
    names = [SHOP, "o'; --", *map(str, range(70_000))]
    with agent.store.read() as db:
        assert db.scalars(select(tables.shops.c.id).where(among(db, tables.shops.c.id, names))).all() == [
            SHOP
        ]


def test_an_orders_newest_copy_replaces_all_its_lines_through_compaction(agent):
    def order(id_, lines, price):
        at = datetime(2026, 1, 31) + timedelta(days=id_ % 2)
        return pl.DataFrame({"order_id": str(id_), "ordered_at": at, "line": range(lines), "price": price})

    with agent.store.write() as db:
        for id_ in range(40):
            series.append(db, SHOP, series.SYNCED_ORDERS, order(id_, 2, Decimal("0.1")))
        series.append(db, SHOP, series.SYNCED_ORDERS, order(0, 1, Decimal("0.3")))
        stored = series.read(db, SHOP, series.SYNCED_ORDERS)
        assert (stored.height, stored["price"].sum()) == (79, Decimal("8.1"))
        assert series.read(db, SHOP, series.SYNCED_ORDERS, date(2026, 2, 1)).height == 40
        # A new time zone can move an order into another month.
        moved = order(1, 2, Decimal("0.1")).with_columns(order_id=pl.lit("2"))
        series.append(db, SHOP, series.SYNCED_ORDERS, moved)
        assert series.read(db, SHOP, series.SYNCED_ORDERS).height == 79
        assert db.scalar(select(func.count()).select_from(tables.segments)) <= series.MAX_SEGMENTS_A_MONTH
