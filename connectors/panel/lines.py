"""Rules that hold for order lines wherever they came from."""

import hmac
from collections.abc import Sequence
from datetime import timedelta
from functools import cache

import polars as pl

from connectors.records import ORDER_LINES, Status

_KEY = ("shop", "order_id", "line_id")
_SAME_ORDER_WITHIN = timedelta(hours=12)  # two copies may have been read under different time zones

IS_SALE = ~pl.col("status").is_in([Status.UNPAID.value, Status.CANCELLED.value]).fill_null(False)
IS_GIFT = pl.col("is_gift").fill_null(False) | (pl.col("price") <= 0).fill_null(False)


def buyer_key(buyer: str, secret: bytes) -> str:
    """Tells one buyer from another, and can't be traced back without the secret."""
    keyed = _keyed(secret).copy()
    keyed.update(buyer.casefold().encode())
    return keyed.hexdigest()[:24]


@cache
def _keyed(secret: bytes) -> hmac.HMAC:
    """Setting up the key takes longer than hashing a name."""
    return hmac.new(secret, digestmod="sha256")


def merge_lines(*frames: pl.DataFrame) -> pl.DataFrame:
    """Each line once. The copy furthest along its life wins, then the later one.

    Its blanks are filled from the other copies, and an older export never reverts a status.
    """
    if not frames:
        return pl.DataFrame(schema=ORDER_LINES)
    lines = pl.concat(frames, how="diagonal")
    key = [name for name in _KEY if name in lines.columns]
    copied = lines.select(key).hash_rows().is_duplicated()
    if not copied.any():
        return lines
    returned = pl.col("returned_quantity")
    merged = (
        with_occasion(lines.filter(copied), key)
        .sort("status", returned.fill_null(0), pl.col("fees").fill_null(0) > 0, maintain_order=True)
        .group_by("occasion", maintain_order=True)
        .agg(pl.exclude("returned_quantity").last(ignore_nulls=True), returned.max())
    )
    return pl.concat([lines.filter(~copied), merged.select(lines.columns)])


def with_occasion(lines: pl.DataFrame, key: Sequence[str]) -> pl.DataFrame:
    """Numbers each `key` afresh after a pause, since a till's order numbers may start again every day."""
    is_new = pl.col("key").ne_missing(pl.col("key").shift()) | (pl.col("at").diff() > _SAME_ORDER_WITHIN)
    timed = pl.DataFrame({"key": lines.select(key).hash_rows(), "at": lines["ordered_at"]}).with_row_index()
    numbered = timed.sort("key", "at").select("index", occasion=is_new.cum_sum())
    return lines.with_columns(numbered.sort("index")["occasion"])
