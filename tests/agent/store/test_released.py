"""Each file in `released/` is the test world's store as that release wrote it, a day into an experiment."""

import lzma
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from agent.services import history, operators, slow_models
from agent.store import tables
from tests.agent.world import ANA, SHOP, World

RELEASED = sorted(Path(__file__).with_name("released").glob("*.db.xz"))


@pytest.mark.parametrize("packed", RELEASED, ids=lambda path: path.name)
def test_a_released_store_opens_whole_and_carries_on(packed, tmp_path):
    (path := tmp_path / "pricepilot.db").write_bytes(lzma.decompress(packed.read_bytes()))
    with closing(sqlite3.connect(path)) as old:
        stored = {name for (name,) in old.execute("SELECT name FROM sqlite_master")}
        names = stored & tables.metadata.tables.keys()
        counts = {name: old.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for name in names}

    world = World(tmp_path, by_api=True)
    assert {name: len(world.rows(tables.metadata.tables[name])) for name in names} == counts
    assert [operator.name for operator in operators.listing(world.agent)] == [ANA]
    assert slow_models.demand_map(world.agent, SHOP).elasticities().height == counts["skus"]

    skus = world.rows(tables.skus)
    world.market.apply({row.sku: row.price for row in skus})
    world.next_day()
    assert history.sku_history(world.agent, SHOP, skus[0].sku)["perturbation"].abs().sum() > 0
    world.next_day(2)
    assert world.market.prices() == {row.sku: row.base_price for row in skus}
    assert world.state.health["scored_days"] == 3 and not world.audited("price changed by a person")
    assert max(world.rows(tables.posteriors), key=lambda row: row.id).warm
    world.agent.store.close()
