"""Kill the daemon at random points, start it again, and check the store against the marketplace."""

import multiprocessing
import random
import signal
import tempfile
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

import polars as pl
from sqlalchemy import Connection, select

from agent.services import estimates, history
from agent.shop import Shop
from agent.store import tables as t
from benchmarks.fleet import dask_cluster
from benchmarks.fleet.shops import DAY, Clock, open_shop, require_success, start_experiment
from benchmarks.fleet.victim import BY_API, BY_FILE, SCENARIO, STAGES, Stage, live_a_day
from connectors.simulated import SimulatedConnector, order_lines

PATIENCE = 600  # seconds for one day
PRELOADED = ["benchmarks.fleet.victim", "agent.cycle.cluster"]


def kills(count: int, seed: int = 0, store_url: str | None = None) -> Counter[str]:
    """Gives the kills by stage, or raises at the first fault. After up to three, a day runs on."""
    chance, done, stages = random.Random(seed), Counter[str](), sorted(set(STAGES.values()))
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(PRELOADED)
    # Fits go to a cluster, which spares each new daemon the time to compile.
    with tempfile.TemporaryDirectory() as folder, dask_cluster.running(workers=1) as cluster:
        stage, clock = Stage(Path(folder), store_url, cluster.address), Clock.after(SCENARIO)
        market = stage.market(clock)
        agent, first_prices = stage.agent(market, clock), _prices(market)
        if agent.shops():
            raise RuntimeError("the store must be empty")
        for shop_id in (BY_API, BY_FILE):
            open_shop(agent, shop_id, market)

        def is_killed(day: int, at: tuple[str, int] | None) -> bool:
            process = processes.Process(target=live_a_day, args=(stage, day, at), daemon=True)
            process.start()
            process.join(PATIENCE)
            if process.exitcode not in (0, -signal.SIGKILL):
                process.kill()
                raise RuntimeError(f"day {day} ended with {process.exitcode}")
            return process.exitcode != 0

        day, exported = 0, []
        while done.total() < count:
            exported.append(_export(market, agent.config.inbox / BY_FILE / f"{day}.csv", day))
            for _ in range(min(chance.randint(1, 3), count - done.total()) if day > 1 else 0):
                name = min(stages, key=lambda name: (done[name], chance.random()))
                points = max(each.get(name, 1) for each in stage.notes("points")[1:])
                if not is_killed(day, (name, chance.randint(1, points))):
                    break
                done[name] += 1
            is_killed(day, None)
            require_success(agent)
            with agent.store.read() as db:
                by_api, by_file = agent.load(db, BY_API), agent.load(db, BY_FILE)
                faults = [
                    *_order_faults(db, by_api, order_lines(market.market)),
                    *_order_faults(db, by_file, pl.concat(exported).unique(["order_id", "line_id"])),
                    *_record_faults(db, stage, files=len(exported)),
                    *_price_faults(db, by_api, stage, first_prices, _prices(stage.market(clock))),
                ]
            if faults:
                raise AssertionError(f"day {day}, after {done.total()} kills: {faults}")
            print(f"Day {day}: no fault after {done.total()} kills", flush=True)
            if day == 0:
                start_experiment(agent, BY_API, 365)
            day, clock.now = day + 1, clock.now + DAY
            market = stage.market(clock)
            market.listings()  # plays the day
        print(
            f"{day} days, {len(stage.notes('acknowledged'))} approvals, {len(stage.notes('received'))} prices"
        )
        agent.store.close()
    return done


def _prices(market: SimulatedConnector) -> dict[str, Decimal]:
    return {listing.sku: listing.price for listing in market.listings()}


def _export(market: SimulatedConnector, path: Path, day: int) -> pl.DataFrame:
    """Each file overlaps the one before."""
    lines = order_lines(market.market, len(market.market.days) - 2 if day else 0)
    path.parent.mkdir(parents=True, exist_ok=True)
    lines.select("order_id", "sku", "quantity", "status", date="ordered_at", unit_price="price").write_csv(
        path
    )
    return lines


def _order_faults(db: Connection, shop: Shop, placed: pl.DataFrame) -> Iterator[str]:
    stored = history.order_lines(db, shop, SCENARIO.start)
    have, want = (Counter(lines.select("order_id", "sku", "quantity").rows()) for lines in (stored, placed))
    if have != want:
        yield f"{shop.id}: {(want - have).total()} order lines lost, {(have - want).total()} too many"
    if estimates.latest(db, shop).scorecard.days["date"].is_duplicated().any():
        yield f"{shop.id}: a day was scored twice"
    if shop.state.data_through < shop.today - 2 * DAY:
        yield f"{shop.id}: learning stopped at {shop.state.data_through}"


def _record_faults(db: Connection, stage: Stage, files: int) -> Iterator[str]:
    approved = db.execute(select(t.suggestions).filter_by(state=t.SuggestionState.APPROVED)).all()
    writes, entries = db.execute(select(t.writes)).all(), db.execute(select(t.audit)).all()
    if lost := set(stage.notes("acknowledged")) - {row.id for row in approved}:
        yield f"approvals lost: {lost}"
    written = sorted((w.suggestion_id, w.price) for w in writes if w.purpose == t.Purpose.PRICE)
    if written != sorted((row.id, row.price) for row in approved):
        yield "approvals and their writes differ"
    for action, expected in {
        "approved": [row.sku for row in approved],
        "price live": [write.sku for write in writes if write.state == t.WriteState.LIVE],
        "imported": [None] * (files + 2),  # and two costs sheets
        "price changed by a person": [],
    }.items():
        if Counter(
            e.sku for e in entries if e.action == action and (e.shop == BY_API or not e.sku)
        ) != Counter(expected):
            yield f"the audit entries for {action!r} don't match what happened"
    blocks = [entry.detail.partition(":")[0] for entry in entries if entry.action == "nudges drawn"]
    if len(blocks) != len(set(blocks)):
        yield "a block of nudges was drawn twice"


def _price_faults(
    db: Connection, shop: Shop, stage: Stage, first: dict[str, Decimal], live: dict[str, Decimal]
) -> Iterator[str]:
    """A price is right if it is the last one approved, or a nudge of this block."""
    writes = db.execute(select(t.writes).order_by(t.writes.c.id)).all()
    intended = {(write.sku, write.price) for write in writes if write.sent_at}
    if unknown := {(sku, Decimal(price)) for sku, price in stage.notes("received")} - intended:
        yield f"prices sent with no record: {unknown}"
    changes = [write for write in writes if write.purpose == t.Purpose.PRICE]
    # The guard may rightly keep one back, for the day's count of changes.
    if stuck := [w.id for w in changes if w.state != t.WriteState.LIVE and (w.sent_at or not w.detail)]:
        yield f"approved prices that never went live: {stuck}"
    nudges = select(t.assignments).filter_by(live=True).where(t.assignments.c.ends_at > shop.now)
    right = first | {write.sku: write.price for write in changes if write.state == t.WriteState.LIVE}
    right |= {nudge.sku: nudge.price for nudge in db.execute(nudges)}
    if wrong := {sku: (price, right[sku]) for sku, price in live.items() if price != right[sku]}:
        yield f"wrong prices live: {wrong}"
