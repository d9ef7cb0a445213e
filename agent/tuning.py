"""Settings of the process itself, for commands and fit workers. Call before NumPy or JAX is imported."""

import atexit
import gc
import os

from platformdirs import user_cache_path


def tune_process() -> None:
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(user_cache_path("pricepilot") / "jax"))
    os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(200 * 2**20))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the matrices are small, so more would only spin
    # Libraries load a great many lasting objects, and sweeping them slows every start and exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
