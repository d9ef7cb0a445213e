"""A Dask scheduler and workers on loopback, started with Dask's own commands."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]


@dataclass
class Cluster:
    folder: Path
    options: Sequence[str]
    stack: ExitStack
    address: str = ""
    scheduler: subprocess.Popen[bytes] | None = None
    workers: list[subprocess.Popen[bytes]] = field(default_factory=list)

    def start_scheduler(self) -> None:
        """On any free port the first time, and on the same one after that."""
        card = self.folder / "scheduler.json"
        card.unlink(missing_ok=True)
        port = self.address.rpartition(":")[2] or "0"
        self.scheduler = self._start("scheduler", "--port", port, "--scheduler-file", str(card))
        while not card.exists() or not card.read_text().rstrip().endswith("}"):
            if self.scheduler.poll() is not None:
                raise RuntimeError((self.folder / "log").read_text())
            time.sleep(0.05)
        self.address = json.loads(card.read_text())["address"]

    def add_worker(self, core: int | None = None) -> None:
        alone = "--nthreads", "1", "--no-nanny", "--local-directory", str(self.folder)
        self.workers.append(self._start("worker", self.address, *alone))
        if core is not None:
            psutil.Process(self.workers[-1].pid).cpu_affinity([core])

    def _start(self, *arguments: str) -> subprocess.Popen[bytes]:
        local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        command = [sys.executable, "-m", "dask", *arguments, *local, *self.options]
        with (self.folder / "log").open("ab") as log:
            process = self.stack.enter_context(subprocess.Popen(command, cwd=ROOT, stdout=log, stderr=log))
        self.stack.callback(process.kill)
        return process


@contextmanager
def running(workers: int = 0, options: Sequence[str] = ()) -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory(prefix="dask-") as folder, ExitStack() as stack:
        cluster = Cluster(Path(folder), options, stack)
        cluster.start_scheduler()
        for _ in range(workers):
            cluster.add_worker()
        yield cluster
