"""Backfills a simulated shop from each fake marketplace, then runs the daemon on it while calls fail.

python -m benchmarks.backfill [--orders N] [--only MARKETPLACE]

Exits with an error if an order is lost or doubled, or a wrong price is left live. Memory is read from /proc.
"""

import argparse
import logging
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

from agent.logs import configure_logs
from connectors.simulated import Scenario, order_lines, simulate
from tests.agent.marketplaces.rig import Journey, Rig
from tests.connectors.marketplaces.fakes import FAKES, connector_of, consented_account
from tests.connectors.marketplaces.fakes.server import FAILURES, Fault
from tests.connectors.marketplaces.fakes.shop import Clock, Shop

SCENARIO = Scenario(skus=60, days=120, late_share=0, experiment_days=0)
SEED = 1
FAULT_RATE = 0.2


def scenario_with(orders):
    scenario = SCENARIO
    for _ in range(20):
        count = order_lines(simulate(scenario, SEED))["order_id"].n_unique()
        if orders <= count < 1.1 * orders:
            break
        scenario = replace(scenario, volume=scenario.volume * 1.03 * orders / count)
    return scenario


def peak_megabytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def backfill(name, account, since, now):
    """Runs in a process of its own, so that the fake's memory and time don't count."""
    started, orders, peaks = time.process_time(), 0, []
    for batch in connector_of(name, account, Clock(now)).orders(None, since, now):
        orders += batch.lines["order_id"].n_unique()
        peaks.append(peak_megabytes())
    return orders, time.process_time() - started, peaks[len(peaks) // 5], peaks[-1]


def measure_backfill(fake):
    shop, account = fake.shop, consented_account(fake)
    fake.calls.clear()
    with ProcessPoolExecutor(1, get_context("spawn")) as client:
        orders, seconds, early, last = client.submit(
            backfill, fake.name, account, shop.opened, shop.clock()
        ).result()
    calls, fewest = fake.count(), fake.fewest_backfill_calls()
    print(
        f"  backfill: {len(shop.orders):,} orders in {calls:,} calls, {calls / fewest:.2f} times the fewest"
    )
    print(f"  connector: {orders / seconds:,.0f} orders a CPU second")
    print(f"  peak memory: {early:.0f} MB after a fifth of the orders, {last:.0f} MB after all")


def run_with_faults(fake):
    fake.calls.clear()
    with tempfile.TemporaryDirectory() as folder, Rig(Path(folder), fake) as rig:
        journey = Journey(rig, FAULT_RATE)
        journey.connect_and_backfill()
        approved = journey.approve(10)
        nudges = journey.experiment(days=4).went_live
        waiting = journey.roll_back()
        wrong_orders, wrong_prices = journey.wrong_orders(), journey.wrong_prices()
    failed = sum(fake.faults_injected[fault] for fault in FAILURES)
    shifts = fake.faults_injected[Fault.SHIFTED_ROWS]
    print(f"  faults: {failed:,} of {fake.count():,} calls failed; rows shifted {shifts:,} times")
    print(f"  orders: {len(fake.shop.orders):,} stored, {len(wrong_orders)} lost, doubled or out of date")
    print(f"  prices: {len(approved)} approved, {nudges} nudges, {len(wrong_prices)} wrong")
    print(f"  rollback: {len(waiting)} still waiting for a promotion to end")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--orders", type=int, default=50_000)
    parser.add_argument("--only", choices=FAKES)
    options = parser.parse_args()
    configure_logs(logging.ERROR)
    scenario = scenario_with(options.orders)
    for name in [options.only] if options.only else FAKES:
        print(name, flush=True)
        with FAKES[name](Shop(scenario, SEED)) as fake:
            measure_backfill(fake)
            run_with_faults(fake)


if __name__ == "__main__":
    main()
