"""The `pricepilot` command."""

import atexit
import gc
import importlib
import os
import pkgutil
import sys

from platformdirs import user_cache_path

from agent.cli import commands
from agent.cli.app import app
from connectors.errors import ConnectorError, InputError
from models.errors import FitFailed, NotEnoughData

for _module in pkgutil.iter_modules(commands.__path__):
    importlib.import_module(f"{commands.__name__}.{_module.name}")


def _keep_compiled_programs() -> None:
    """Through the environment, which needs no JAX import and reaches the fit workers too."""
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(user_cache_path("pricepilot") / "jax"))
    os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(200 * 2**20))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")


def _collect_garbage_rarely() -> None:
    """Libraries load a million lasting objects, and sweeping them takes a fifth of a short command."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def main() -> None:
    _keep_compiled_programs()
    _collect_garbage_rarely()
    # The matrices are small, so further BLAS threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app()
    except (InputError, NotEnoughData, FitFailed, ConnectorError, OSError) as error:
        sys.exit(f"pricepilot: {error}")
    except UnicodeEncodeError as error:
        sys.exit(f"pricepilot: {error.object!a} can't be written as {error.encoding}")
