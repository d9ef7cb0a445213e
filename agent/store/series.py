"""Bulk history, kept in the database as monthly Parquet segments.

A cycle reads a shop's whole window at once and never one row of it, so columns beat rows: half a
million order lines go in or come out in under a second, with exact decimals, on either database.
"""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import accumulate

import polars as pl
from sqlalchemy import ColumnElement, Connection, delete, func, insert, or_, select

from agent.store.tables import ImportState, imports, segments

MAX_SEGMENTS_A_MONTH = 16
ROW_GROUP = 32_768  # reading one SKU of a panel decodes no more


@dataclass(frozen=True)
class Series:
    """The newest segment that holds a `key` supplies all of that key's rows."""

    name: str
    key: tuple[str, ...] = ("date", "sku")
    time: str = "date"

    @property
    def day(self) -> pl.Expr:
        return pl.col(self.time).cast(pl.Date)

    def latest(self, frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
        if len(frames) == 1:
            return frames[0]
        keys = pl.concat(frame.select(*self.key, _part=at) for at, frame in enumerate(frames))
        newest = keys.select(pl.col("_part") == pl.col("_part").max().over(self.key)).to_series()
        ends = accumulate(frame.height for frame in frames)
        # Frame by frame, since most lose no row and so need no copy.
        kept = (each.filter(newest[end - each.height : end]) for each, end in zip(frames, ends, strict=True))
        return pl.concat(kept, how="diagonal_relaxed")


SYNCED_ORDERS = Series("synced orders", key=("order_id",), time="ordered_at")
IMPORTED_ORDERS = Series("imported orders", key=("order_id", "line_id"), time="ordered_at")
PANEL_ROWS = Series("panel rows")
SNAPSHOTS = Series("snapshots")
TRAFFIC = Series("traffic")
FORECASTS = Series("forecasts")
LAST_PANEL = Series("last panel")  # as the last cycle built it, so that showing one SKU reads no orders


def append(
    db: Connection, shop: str, series: Series, frame: pl.DataFrame, import_id: int | None = None
) -> None:
    for (month,), rows in frame.group_by(series.day.dt.month_start()):
        _insert(db, shop, series, month, rows, import_id)
        count = select(func.count()).where(*_own(shop, series), segments.c.month == month)
        if import_id is None and db.execute(count).scalar_one() > MAX_SEGMENTS_A_MONTH:
            _merge(db, shop, series, month)


def replace(db: Connection, shop: str, series: Series, frame: pl.DataFrame) -> None:
    """All of a series, in one segment."""
    db.execute(delete(segments).where(*_own(shop, series)))
    if frame.height:
        _insert(db, shop, series, frame.select(series.day.min().dt.month_start()).item(), frame, None)


def merge_months(db: Connection, shop: str, series: Series, before: date) -> None:
    """Leave each earlier month in one segment."""
    months = select(segments.c.month).where(*_own(shop, series), segments.c.month < before)
    for month in db.scalars(months.group_by(segments.c.month).having(func.count() > 1)).all():
        _merge(db, shop, series, month)


def drop_before(db: Connection, shop: str, series: Series, day: date) -> None:
    """Whole months only."""
    db.execute(delete(segments).where(*_own(shop, series), segments.c.month < day.replace(day=1)))


def drop_after(db: Connection, shop: str, series: Series, day: date) -> None:
    months = select(segments.c.month).distinct().where(*_own(shop, series), segments.c.last_day > day)
    for month in db.scalars(months).all():
        _merge(db, shop, series, month, until=day)


def parts(
    db: Connection, shop: str, series: Series, since: date = date.min, **only: str
) -> list[pl.DataFrame]:
    """The rows from `since` on, oldest source first: a frame for each import, or else for each segment.

    `only` picks rows by a column of the key.
    """
    query = select(segments.c.id, segments.c.import_id, segments.c.parquet).outerjoin(imports)
    query = query.where(*_counted(shop, series), segments.c.last_day >= since).order_by(segments.c.id)
    sources: dict[tuple[int | None, int], list[pl.LazyFrame]] = {}
    for segment_id, import_id, data in db.execute(query):
        rows = pl.scan_parquet(data).filter(series.day >= since, **only)
        sources.setdefault((import_id, 0 if import_id else segment_id), []).append(rows)
    return pl.collect_all(pl.concat(frames) for frames in sources.values())


def read(
    db: Connection, shop: str, series: Series, since: date = date.min, **only: str
) -> pl.DataFrame | None:
    frames = parts(db, shop, series, since, **only)
    return series.latest(frames) if frames else None


def last_day(db: Connection, shop: str, series: Series) -> date | None:
    query = select(func.max(segments.c.last_day)).select_from(segments.outerjoin(imports))
    day: date | None = db.scalar(query.where(*_counted(shop, series)))
    return day


def _counted(shop: str, series: Series) -> list[ColumnElement[bool]]:
    active = or_(segments.c.import_id.is_(None), imports.c.state == ImportState.ACTIVE)
    return [segments.c.shop == shop, segments.c.series == series.name, active]


def _own(shop: str, series: Series) -> list[ColumnElement[bool]]:
    """Segments that belong to no import, and so may be merged."""
    return [segments.c.shop == shop, segments.c.series == series.name, segments.c.import_id.is_(None)]


def _merge(db: Connection, shop: str, series: Series, month: date, until: date = date.max) -> None:
    alike = *_own(shop, series), segments.c.month == month
    stored = db.scalars(select(segments.c.parquet).where(*alike).order_by(segments.c.id))
    rows = series.latest([pl.read_parquet(data) for data in stored]).filter(series.day <= until)
    db.execute(delete(segments).where(*alike))
    if rows.height:
        _insert(db, shop, series, month, rows, None)


def _insert(
    db: Connection, shop: str, series: Series, month: date, rows: pl.DataFrame, import_id: int | None
) -> None:
    rows.write_parquet(parquet := io.BytesIO(), row_group_size=ROW_GROUP)
    place = {"shop": shop, "series": series.name, "month": month, "import_id": import_id}
    last_day = rows.select(series.day.max()).item()
    db.execute(insert(segments), {**place, "last_day": last_day, "parquet": parquet.getvalue()})
