import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import create_engine, select, text
from sqlalchemy.exc import DatabaseError

from agent.config import Config
from agent.lease import Lease
from agent.services import backups, exports, operators, pauses, shops, suggestions
from agent.store import Store, copies, tables
from agent.store.database import known_revisions, upgrade
from connectors.errors import InputError
from tests.agent.world import ANA, SHOP, World


def contents(world):
    with world.agent.store.read() as db:
        return {
            table.name: db.execute(select(table).order_by(*table.primary_key)).all()
            for table in tables.metadata.sorted_tables
            if table is not tables.lease
        }


def test_a_restored_store_is_the_same_but_paused(api_shop, other_url, tmp_path):
    api_shop.approve_best()
    api_shop.start_experiment()
    api_shop.next_day()
    before, path = contents(api_shop), backups.back_up(api_shop.agent, tmp_path / "ร้าน #1?.backup")
    assert path.stat().st_mode & 0o077 == 0 and api_shop.agent.buyer_secret not in path.read_bytes()

    target = World(tmp_path / "target", by_api=True, store_url=other_url)
    target.clock, target.market = api_shop.clock, api_shop.market
    target.restart()
    shops.create_shop(target.agent, "earlier", ANA)
    restored = backups.restore(target.agent, path, ANA)
    after = contents(target)
    assert [entry.action for entry in after["audit"][len(before["audit"]) :]] == ["paused", "restored"]
    assert [(pause.shop, pause.sku) for pause in after["pauses"]] == [("", "")]
    assert after | {"audit": after["audit"][:-2], "pauses": []} == before

    with pytest.raises(DatabaseError, match="append-only"), target.agent.store.write() as db:
        db.execute(text("DELETE FROM audit"))
    pauses.resume(target.agent, ANA)
    target.next_day(3)
    assert target.state.health["scored_days"] == 4
    backups.restore(target.agent, restored.replaced, ANA)
    assert [shop.id for shop in target.agent.shops()] == ["earlier"]
    target.agent.store.close()


def test_a_write_that_was_waiting_never_goes_out_but_nudges_still_end(api_shop):
    base = api_shop.market.prices()
    api_shop.start_experiment()
    best = api_shop.approve_best()
    assert backups.restore(api_shop.agent, backups.back_up(api_shop.agent), ANA).voided == 1
    api_shop.next_day(3)
    assert api_shop.fate(best).write_state == "void" and api_shop.market.prices() == base
    assert "Restored from a backup" in api_shop.status.paused["person"]


def test_nudges_that_began_after_the_backup_end_too(api_shop):
    base, path = api_shop.market.prices(), backups.back_up(api_shop.agent)
    api_shop.start_experiment()
    assert api_shop.market.prices() != base
    backups.restore(api_shop.agent, path, ANA)
    api_shop.cycle()
    assert api_shop.market.prices() == base and not api_shop.audited("price changed by a person")


def lose_store(world, folder):
    world.agent.store.close()
    world.config = Config(data_dir=folder / "new machine")
    world.restart()


@pytest.mark.parametrize(("days_down", "restores"), [(0, 1), (5, 2)])
def test_nudges_that_only_a_lost_store_knew_of_end_and_a_persons_price_stays(
    api_shop, tmp_path, days_down, restores
):
    base = api_shop.market.prices()
    api_shop.start_experiment()
    path, backed_up = backups.back_up(api_shop.agent), api_shop.market.prices()
    api_shop.next_day(3)
    assert api_shop.market.prices() not in (base, backed_up)
    api_shop.set_by_person(min(base), base[min(base)] * 2)

    lose_store(api_shop, tmp_path)
    for _ in range(restores):
        backups.restore(api_shop.agent, path, ANA)
    api_shop.next_day(days_down)
    assert api_shop.market.prices() == base | {min(base): base[min(base)] * 2}
    assert [entry.sku for entry in api_shop.audited("price changed by a person")] == [min(base)]


def test_approved_steps_that_look_like_nudges_outlive_a_lost_store(api_shop, tmp_path):
    api_shop.start_experiment()
    path = backups.back_up(api_shop.agent)
    api_shop.next_day(3)
    approved = {row.sku: row for row in api_shop.queue()}
    suggestions.approve(api_shop.agent, [row.id for row in approved.values()], ANA)
    api_shop.write()
    live = api_shop.market.prices()

    lose_store(api_shop, tmp_path)
    backups.restore(api_shop.agent, path, ANA)
    before = {row.sku: row.price for row in api_shop.rows(tables.skus)}
    api_shop.cycle()
    # A price that is also the backup's own nudge can't be told from it.
    moved = [sku for sku, row in approved.items() if live[sku] == row.price != before[sku]]
    assert len(moved) > 3 and all(api_shop.market.prices()[sku] == live[sku] for sku in moved)


def test_nudges_sent_but_never_read_back_end_after_a_restore(api_shop):
    def die(prices):
        api_shop.market.apply(prices)
        raise KeyboardInterrupt

    base, path, api_shop.market.faults = api_shop.market.prices(), backups.back_up(api_shop.agent), [die]
    with pytest.raises(KeyboardInterrupt):
        api_shop.start_experiment()
    backups.restore(api_shop.agent, path, ANA)
    api_shop.cycle()
    assert api_shop.market.prices() == base and not api_shop.audited("price changed by a person")


def test_nudges_exported_but_never_confirmed_end_after_a_restore(file_shop):
    base = {row.sku: row.price for row in file_shop.rows(tables.skus)}
    file_shop.start_experiment()
    path = backups.back_up(file_shop.agent)
    nudged = exports.export_prices(file_shop.agent, SHOP, ANA).prices["sku"]
    backups.restore(file_shop.agent, path, ANA)
    ends = exports.export_prices(file_shop.agent, SHOP, ANA).prices
    assert len(nudged) > 6 and dict(ends.select("sku", "price").rows()) == {sku: base[sku] for sku in nudged}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        ("cut short", "damaged"),
        ("text", "not a pricepilot backup"),
        ("DELETE FROM audit", "rows of audit are missing"),
        ("DROP TABLE skus", "damaged"),
        ("UPDATE pricepilot_backup SET revision = '9999'", "newer release"),
    ],
)
def test_a_bad_backup_is_refused_and_costs_nothing(api_shop, spoil, message):
    path, before = backups.back_up(api_shop.agent), contents(api_shop)
    if spoil in ("cut short", "text"):
        path.write_bytes(path.read_bytes()[:-9000] if spoil == "cut short" else b"sku,cost\n" * 99)
    else:
        with closing(sqlite3.connect(path)) as file, file:
            file.execute(spoil)
    with pytest.raises(InputError, match=message):
        backups.restore(api_shop.agent, path, ANA)
    assert contents(api_shop) == before


def test_a_backup_overwrites_nothing_and_a_restore_waits_for_the_daemon_to_stop(empty):
    path = backups.back_up(empty.agent)
    with pytest.raises(InputError, match="exists already"):
        backups.back_up(empty.agent, path)
    with (
        Lease(empty.agent, "run") as daemon,
        pytest.raises(InputError, match=r"pricepilot run.*stop it first"),
    ):
        assert daemon.acquire()
        backups.restore(empty.agent, path, ANA)


def test_a_backup_put_in_the_stores_place_is_not_run_unpaused(empty):
    path = backups.back_up(empty.agent)
    with pytest.raises(InputError, match="pricepilot restore"):
        Store(f"sqlite:///{path}", empty.config.backups)


def test_an_older_store_is_backed_up_before_it_is_migrated(other_url, tmp_path):
    engine = create_engine(other_url or f"sqlite:///{tmp_path / 'pricepilot.db'}")
    with engine.begin() as db:
        upgrade(db, known_revisions()[0])
        db.execute(
            text("INSERT INTO audit (at, actor, action, detail) VALUES ('2026-01-01', 'ana', 'old', '')")
        )
    engine.dispose()

    world = World(tmp_path, by_api=False, store_url=other_url)
    (kept,) = world.config.backups.iterdir()
    with copies.opened(kept) as (_, about):
        assert (about.revision, world.agent.store.revision()) == (known_revisions()[0], known_revisions()[-1])
    shops.create_shop(world.agent, SHOP, ANA)
    backups.restore(world.agent, kept, ANA)
    assert len(world.audited("old")) == 1 and world.agent.shops() == operators.listing(world.agent) == []
    world.agent.store.close()
