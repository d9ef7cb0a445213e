"""The real daemon on three simulated shops, with a clock that moves on a day every half minute."""

import tempfile
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Executor
from contextlib import suppress
from datetime import date, datetime, timedelta
from pathlib import Path

import polars as pl

from agent.config import Config, DaemonSettings, ServerSettings
from agent.context import Agent
from agent.cycle import fitting
from agent.cycle.closing import ClosedDay
from agent.cycle.workers import fit_executor
from agent.daemon import Daemon, serving, stop_on_signals
from agent.demo_names import INDONESIAN, THAI, VIETNAMESE, NamedShop
from agent.learner import warm_up
from agent.services import experiments, imports, modes, operators, shops
from agent.services.status import overview
from agent.store.access import Role
from connectors.errors import InputError
from connectors.files.table import Upload
from connectors.files.writing import table_bytes
from connectors.simulated import Scenario, end_of_history

ACTOR = "demo"
ADVISORY, LOOPED, DRIFTING = "tea-house", "home-goods", "beauty-bar"
NAMES = {ADVISORY: "Baan Cha บ้านชา", LOOPED: "Nhà Xinh Home Goods", DRIFTING: "Cantik Beauty Bar"}
WARES = {ADVISORY: THAI, LOOPED: VIETNAMESE, DRIFTING: INDONESIAN}
SEEDS = {ADVISORY: 1, LOOPED: 2, DRIFTING: 3}
SCENARIO = Scenario(skus=64, days=150, start=date(2026, 1, 5), volume=8, late_share=0.1, experiment_days=120)

SECONDS_A_DAY = 30
SCORED_DAYS = 35  # of the history, so that the gate and the drift check have evidence from the start
SHIFT, SHIFT_DAYS = -2.5, 28  # the drifting shop's buyers change their minds this much, this often
DAY = timedelta(days=1)


class FastClock:
    """Runs at the real pace, and jumps to the next morning when told."""

    def __init__(self, morning: datetime) -> None:
        self._mark = morning, time.monotonic()

    def __call__(self) -> datetime:
        morning, since = self._mark
        return morning + timedelta(seconds=time.monotonic() - since)

    def jump(self, days: int) -> None:
        self._mark = self._mark[0] + days * DAY, time.monotonic()


class Demo:
    def __init__(self, folder: Path, port: int) -> None:
        self.clock = FastClock(end_of_history(SCENARIO) + timedelta(hours=7))
        self.markets = {
            shop: NamedShop(SCENARIO, seed, self.clock, WARES[shop]) for shop, seed in SEEDS.items()
        }
        config = Config(
            data_dir=folder, server=ServerSettings(port=port), daemon=DaemonSettings(tick_seconds=0.5)
        )
        # Simulated prices must never reach a real store, whatever the environment names.
        config = config.model_copy(update={"data_dir": folder, "store_url": None})
        self.agent = Agent(config, self.clock, lambda _, shop: self.markets.get(shop.id))
        self._days, self._shift = 0, SHIFT

    def open_shops(self, fits: Executor) -> None:
        """Each comes with its record of past nudges, and a fit from before the days to be scored."""
        self.clock.jump(-SHIFT_DAYS)
        self._change_minds()
        self.clock.jump(SHIFT_DAYS)
        for shop_id, market in self.markets.items():
            holdout = 0.2 if shop_id == LOOPED else None
            settings = {"name": NAMES[shop_id], "history_days": SCENARIO.days, "holdout": holdout}
            shops.create_shop(
                self.agent, shop_id, ACTOR, SEEDS[shop_id], timezone=market.zone.key, **settings
            )
            market.listings()  # plays the history
            panel = market.market.panel().drop("rank", "competitor_price", strict=False)
            imports.import_file(
                self.agent, shop_id, Upload("history.parquet", table_bytes(panel, ".parquet")), ACTOR
            )
            day = market.market.today - (SCORED_DAYS + 1) * DAY
            early = ClosedDay(self.agent.shop(shop_id), day, panel.filter(pl.col("date") <= day))
            fitting.score_and_update(self.agent, early, fits)

    def start_experiments(self) -> None:
        for shop_id in (LOOPED, DRIFTING):
            plan = experiments.draft(self.agent, shop_id, ACTOR, days=365, seed=SEEDS[shop_id])
            experiments.approve(self.agent, shop_id, plan.id, ACTOR)

    def close_loop(self) -> bool:
        """Through the same gate as any shop."""
        with suppress(InputError):
            modes.close_loop(self.agent, LOOPED, ACTOR)
            return True
        return False

    def next_day(self) -> None:
        self._days += 1
        if self._days % SHIFT_DAYS == SHIFT_DAYS // 4:
            self._change_minds()
        self.clock.jump(1)

    def _change_minds(self) -> None:
        self.markets[DRIFTING].listings()
        self.markets[DRIFTING].market.shift_elasticities(self._shift)
        self._shift = -self._shift


def run_demo(port: int, say: Callable[[str], None]) -> None:
    with tempfile.TemporaryDirectory(prefix="pricepilot-demo-") as folder:
        demo = Demo(Path(folder), port)
        agent = demo.agent
        stop_on_signals(agent)
        daemon = Daemon(agent, fits := fit_executor(agent.config.daemon))

        def wait(seconds: float = 0) -> None:
            agent.stopping.wait(seconds)
            while not daemon.is_idle() and not agent.stopping.wait(0.1):
                pass
            agent.checkpoint()

        with suppress(CancelledError), serving(daemon) as address:
            say(f"The console is at {address}")
            operators.add(agent, ACTOR, ACTOR, Role.ADMIN)
            say(f"Sign in with this link, which works once: {address}{operators.sign_in_link(agent, ACTOR)}")
            say("Simulating three shops and learning their history...")
            fits.submit(warm_up)
            demo.open_shops(fits)
            daemon.start()
            wait()
            demo.start_experiments()
            looped = demo.close_loop()
            wait()
            for each in overview(agent):
                drift = ", drifting" if each.drifting else ""
                say(f"  {each.shop.name}: {each.mode}{drift}; suggestions waiting: {each.counts.waiting}")
            say(f"Ready. A day passes every {SECONDS_A_DAY} seconds; press Ctrl-C to stop.")
            while True:
                wait(SECONDS_A_DAY if looped else 0)
                demo.next_day()
                wait()
                looped = looped or demo.close_loop()
