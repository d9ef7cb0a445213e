"""Writes, nudges, decisions and audit entries are kept for good, so no day's work may read them all."""

from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import event, insert

from agent.services import audit, catalogue, status
from agent.store import tables
from tests.agent.world import SHOP

COPIES = 1000  # of each row, for about eight years of nudges
KEPT = {
    tables.writes: {"state": "live", "suggestion_id": None},
    tables.assignments: {"live": False},
    tables.suggestions: {"state": "approved", "decided_at": datetime(2023, 1, 1, tzinfo=UTC)},
    tables.audit: {},
}
TIMES = {"at", "created_at", "decided_at", "sent_at", "settled_at", "ends_at", "first_day", "until_day"}


def age(world):
    def earlier(row):
        return {**row, **{key: row[key] - timedelta(500) for key in TIMES if row.get(key)}}

    with world.agent.store.write() as db:
        for table, settled in KEPT.items():
            rows = map(earlier, db.execute(table.select().limit(12)).mappings())
            db.execute(insert(table), [row | settled | {"id": None} for row in rows] * COPIES)


@pytest.mark.parametrize("database", [None])
def test_a_long_past_adds_no_work_to_a_day(api_shop):
    api_shop.approve_best()
    api_shop.start_experiment()
    age(api_shop)

    def count_steps():
        thousands[running[-1]] += 1

    engine, running, thousands = api_shop.agent.store.engine, [""], Counter()
    engine.dispose()
    event.listen(engine, "before_cursor_execute", lambda db, cursor, sql, *_: running.append(sql))
    event.listen(engine, "connect", lambda db, _: db.set_progress_handler(count_steps, 1000))
    api_shop.next_day(3)
    api_shop.approve_best()
    api_shop.write()
    status.overview(api_shop.agent)
    catalogue.recent_writes(api_shop.agent, SHOP)
    audit.entries(api_shop.agent, [SHOP])

    # SQLite takes several steps over each row that it looks at.
    runs = Counter(running)
    assert [sql for sql, steps in thousands.items() if steps / runs[sql] > 12 * COPIES / 1000] == []
    assert thousands
