"""Frozen dataclasses of arrays to bytes and back, without pickle."""

import io
import zipfile
import zlib
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

T = TypeVar("T")
Arrays = dict[str, Any]

_hints = cache(get_type_hints)


def to_bytes(value: object, version: int) -> bytes:
    """Fields may be arrays, scalars, tuples of scalars, dataclasses, None, or dicts of these by name."""
    arrays: Arrays = {"version": version}
    _flatten(value, "", arrays)
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def from_bytes(kind: type[T], data: bytes, version: int) -> T:
    """Raises ValueError for damaged data or another version."""
    try:
        with np.load(io.BytesIO(data)) as stored:
            arrays = dict(stored)
        if arrays["version"] != version:
            raise ValueError(f"it has format {arrays['version']}, not {version}")
        value: T = _rebuild(kind, "", arrays)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, ValueError) as error:
        raise ValueError(f"The stored {kind.__name__} can't be read: {error}") from error
    return value


def _flatten(value: object, path: str, arrays: Arrays) -> None:
    if is_dataclass(value):
        for field in fields(value):
            _flatten(getattr(value, field.name), f"{path}.{field.name}", arrays)
    elif isinstance(value, dict):
        arrays[path] = np.array(list(value), dtype=str)
        for position, item in enumerate(value.values()):
            _flatten(item, f"{path}.{position}", arrays)
    elif value is not None:
        arrays[path] = np.asarray(value)


def _rebuild(kind: Any, path: str, arrays: Arrays) -> Any:
    if type(None) in get_args(kind):
        present = any(name == path or name.startswith(f"{path}.") for name in arrays)
        return _rebuild(get_args(kind)[0], path, arrays) if present else None
    if isinstance(kind, type) and is_dataclass(kind):
        hints = _hints(kind)
        return kind(**{f.name: _rebuild(hints[f.name], f"{path}.{f.name}", arrays) for f in fields(kind)})
    stored = arrays[path]
    if get_origin(kind) is dict:
        names = enumerate(stored.tolist())
        return {name: _rebuild(get_args(kind)[1], f"{path}.{position}", arrays) for position, name in names}
    if get_origin(kind) is tuple:
        return tuple(stored.tolist())
    return stored.item() if kind in (bool, int, float, str) else stored
