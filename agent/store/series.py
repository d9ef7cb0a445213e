"""Bulk history, kept in the database as monthly Parquet segments.

A cycle reads a shop's whole window at once and never one row of it, so columns beat rows: half a
million order lines go in or come out in under a second, with exact decimals, on either database.
"""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import polars as pl
from sqlalchemy import ColumnElement, Connection, delete, func, insert, or_, select

from agent.store.tables import ImportState, imports, segments

MAX_SEGMENTS_A_MONTH = 16


@dataclass(frozen=True)
class Series:
    """The newest segment that holds a `key` supplies all of that key's rows."""

    name: str
    key: tuple[str, ...] = ("date", "sku")
    time: str = "date"

    def latest(self, frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
        if len(frames) == 1:
            return frames[0]
        numbered = [frame.with_columns(_part=at) for at, frame in enumerate(frames)]
        newest = pl.col("_part") == pl.col("_part").max().over(self.key)
        return pl.concat(numbered, how="diagonal_relaxed").filter(newest).drop("_part")


SYNCED_ORDERS = Series("synced orders", key=("order_id",), time="ordered_at")
IMPORTED_ORDERS = Series("imported orders", key=("order_id", "line_id"), time="ordered_at")
PANEL_ROWS = Series("panel rows")
SNAPSHOTS = Series("snapshots")
TRAFFIC = Series("traffic")
FORECASTS = Series("forecasts")


def append(
    db: Connection, shop: str, series: Series, frame: pl.DataFrame, import_id: int | None = None
) -> None:
    day = pl.col(series.time).cast(pl.Date)
    for (month,), rows in frame.group_by(day.dt.month_start()):
        place = {"shop": shop, "series": series.name, "month": month, "import_id": import_id}
        if import_id is None:
            alike = [segments.c[name] == value for name, value in place.items()]
            if db.execute(select(func.count()).where(*alike)).scalar_one() >= MAX_SEGMENTS_A_MONTH:
                stored = db.scalars(select(segments.c.parquet).where(*alike).order_by(segments.c.id))
                rows = series.latest([*(pl.read_parquet(data) for data in stored), rows])
                db.execute(delete(segments).where(*alike))
        rows.write_parquet(parquet := io.BytesIO(), statistics=False)
        last_day = rows.select(day.max()).item()
        db.execute(insert(segments), {**place, "last_day": last_day, "parquet": parquet.getvalue()})


def parts(db: Connection, shop: str, series: Series, since: date = date.min) -> list[pl.DataFrame]:
    """The rows from `since` on, oldest source first: a frame for each import, or else for each segment."""
    query = select(segments.c.id, segments.c.import_id, segments.c.parquet).outerjoin(imports)
    query = query.where(*_counted(shop, series), segments.c.last_day >= since).order_by(segments.c.id)
    sources: dict[tuple[int | None, int], list[pl.DataFrame]] = {}
    for segment_id, import_id, data in db.execute(query):
        rows = pl.read_parquet(data).filter(pl.col(series.time).cast(pl.Date) >= since)
        sources.setdefault((import_id, 0 if import_id else segment_id), []).append(rows)
    return [pl.concat(frames) for frames in sources.values()]


def read(db: Connection, shop: str, series: Series, since: date = date.min) -> pl.DataFrame | None:
    frames = parts(db, shop, series, since)
    return series.latest(frames) if frames else None


def last_day(db: Connection, shop: str, series: Series) -> date | None:
    query = select(func.max(segments.c.last_day)).select_from(segments.outerjoin(imports))
    day: date | None = db.scalar(query.where(*_counted(shop, series)))
    return day


def _counted(shop: str, series: Series) -> list[ColumnElement[bool]]:
    active = or_(segments.c.import_id.is_(None), imports.c.state == ImportState.ACTIVE)
    return [segments.c.shop == shop, segments.c.series == series.name, active]
