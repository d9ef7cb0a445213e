"""The commands that look at the fleet or decide its queue, each as a new process."""

import resource
import subprocess
import sys
import time
from pathlib import Path

from agent.services import suggestions
from benchmarks.console.routes import offer_again
from benchmarks.console.stopwatch import Timing
from benchmarks.console.stores import SHOP, open_store

COMMANDS = """
status
status --json
skus --shop {shop}
suggestions list
suggestions list --search {sku}
suggestions export --pending --out queue.csv
suggestions approve {id}
suggestions reject --all
suggestions approve --all
suggestions export --shop {shop}
suggestions confirm --shop {shop}
audit
audit --sku {sku}
"""


def time_commands(folder: Path) -> dict[str, Timing]:
    agent, timings = open_store(folder), {}
    everything = suggestions.matching(agent, suggestions.Filter())
    best = suggestions.queue(agent, suggestions.Filter([SHOP]), size=1).rows[0]
    for line in COMMANDS.strip().splitlines():
        arguments = line.format(shop=SHOP, sku=best.sku, id=best.id).split()
        started, used = time.perf_counter(), _children_cpu()
        program = Path(sys.executable).with_name("pricepilot")
        subprocess.run([program, *arguments], cwd=folder, stdout=subprocess.DEVNULL, check=True)
        wall = 1000 * (time.perf_counter() - started)
        timings[line] = Timing(wall, wall, 1000 * (_children_cpu() - used))
        if "reject" in arguments:
            offer_again(agent, everything)
    return timings


def _children_cpu() -> float:
    return float(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))
