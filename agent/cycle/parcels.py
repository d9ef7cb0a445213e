"""Calls bound for another process. A panel travels compressed: a tenth of the bytes, in less time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import polars as pl

Result = TypeVar("Result")


def parcel(fn: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Callable[[], Result]:
    """The call, to be made once it has been pickled and unpickled."""
    return partial(fn, *(_Compressed(a) if isinstance(a, pl.DataFrame) else a for a in args), **kwargs)


@dataclass(frozen=True)
class _Compressed:
    frame: pl.DataFrame

    def __reduce__(self) -> tuple[object, tuple[bytes]]:
        return pl.read_ipc_stream, (self.frame.write_ipc_stream(None, compression="lz4").getvalue(),)
