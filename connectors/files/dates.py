"""Dates and times as people and marketplaces spell them. An order that can't be told is never guessed."""

import re
from collections.abc import Mapping
from functools import cache

import polars as pl

from connectors.files.options import DateOrder, ReadOptions
from connectors.files.table import Table

FIRST_YEAR, LAST_YEAR = 1900, 2200
_BUDDHIST_ERA = 543
_SHORT_BUDDHIST_YEARS = 55, 85  # 25/3/69 is in 2569, which is 2026, and not in 1969
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:(?P<gap>[ T])\d\d:\d\d(?P<seconds>:\d\d)?(?P<fraction>\.\d+)?)?")
_PAST_THE_HOUR = r":[0-5]\d(?::[0-5]\d(?:[.,]\d+)?)?"
_PARTS = (
    r"^(?<a>\d{1,4}|[^\d\s,/-]+)[-/.,\s]+(?<b>\d{1,2}|[^\d\s,/-]+)[-/.,\s]+(?<c>\d{1,4})\.?"
    r"(?:(?:t|,?\s+)(?<hour>\d{1,2})[:.](?<minute>\d\d)(?:[:.](?<second>\d\d)(?:[.,]\d+)?)?"
    r"\s*(?:(?<half>[ap])\.?m\.?)?\s*(?<utc>z|utc|gmt)?(?:(?<sign>[-+])(?<east>\d\d?):?(?<east_minutes>\d\d)?)?)?$"
)


def read_times(
    table: Table, column: int, options: ReadOptions, habits: Mapping[str, DateOrder] | None = None
) -> pl.Series:
    """Shop-local times, none blank. `habits` maps an exporter's pattern to the order it means."""
    cells = table.cells.to_series(column)
    if isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_zone:
        cells = cells.dt.convert_time_zone(options.timezone or cells.dtype.time_zone)
        cells = cells.dt.replace_time_zone(None)
    times = cells.cast(pl.Datetime("us")) if cells.dtype in (pl.Date, pl.Datetime) else _iso(cells)
    if times is None:
        times = _spelled(table, column, options, habits or {})
    table.check(column, times.is_null(), "needs a date")
    if not _plausible(times):
        table.refuse(column, ~times.dt.year().is_between(FIRST_YEAR, LAST_YEAR), "is not a likely date")
    return times


def _plausible(times: pl.Series) -> bool:
    ends = times.to_frame("time").select(pl.min("time").append(pl.max("time")).dt.year()).to_series()
    return ends.is_between(FIRST_YEAR, LAST_YEAR).all()


def _iso(cells: pl.Series) -> pl.Series | None:
    """The quick way, for a column that a program wrote."""
    if cells.dtype != pl.String or cells.is_empty() or not (first := _ISO.fullmatch(cells[0] or "")):
        return None
    clock = f"{first['gap']}%H:%M{':%S' if first['seconds'] else ''}" if first["gap"] else ""
    if first["fraction"] and cells.str.contains(r"^.{19}(?:\.[0-9]+)?$").all():
        cells = cells.str.head(19)
    times = cells.str.to_datetime(f"%Y-%m-%d{clock}", time_unit="us", strict=False, cache=False)
    return times if times.null_count() == 0 and _plausible(times) else None


def _spelled(table: Table, column: int, options: ReadOptions, habits: Mapping[str, DateOrder]) -> pl.Series:
    # Nearly every order has a time of its own, but a year has few hours, and only those are puzzled out.
    cells = table.text(column)
    text = cells.str.replace(_PAST_THE_HOUR, ":00")
    spellings = text.drop_nulls().unique()
    parts = _parts(spellings)
    if (swapped := _swapped(parts)).any():
        table.refuse(
            column,
            text.is_in(spellings.filter(swapped).implode()),
            "seems to have had its day and month swapped by a spreadsheet, which left days after the 12th "
            "as text. Use the file as it was downloaded",
        )
    by_order = {order: _assemble(parts, order, options.timezone) for order in ("dmy", "mdy")}
    likelier = min(by_order, key=lambda order: by_order[order].null_count())
    order = options.date_order or likelier
    unsure = by_order["dmy"] != by_order["mdy"]
    if not options.date_order and unsure.any() and all(not times.has_nulls() for times in by_order.values()):
        habit = [order for pattern, order in habits.items() if cells.str.contains(pattern).all()]
        if not habit:
            table.refuse(
                column,
                text.is_in(spellings.filter(unsure).implode()),
                "could be day first or month first. Give --date-order dmy or --date-order mdy",
            )
        order = habit[0]
    times = text.replace_strict(spellings, by_order[order], default=None, return_dtype=pl.Datetime("us"))
    table.check(
        column, times.is_null() & text.is_not_null(), "is not a date, or not in the other rows' order"
    )
    past = cells.str.extract(_PAST_THE_HOUR, 0)
    minutes, seconds = (past.str.slice(at, 2).cast(pl.Int64, strict=False).fill_null(0) for at in (1, 4))
    return times + ((minutes * 60 + seconds) * 10**6).cast(pl.Duration("us"))


def _parts(spellings: pl.Series) -> pl.DataFrame:
    cell = pl.col("cell")
    serial = cell.str.extract(r"^([2-6]\d{4}(\.\d+)?)$").cast(pl.Float64, strict=False)  # spreadsheet days
    unix = pl.coalesce(
        ((serial - 25569) * 86400).round().cast(pl.Int64),
        cell.str.extract(r"^(1\d{9})(\d{3})?$").cast(pl.Int64, strict=False),
    )
    zone = pl.when(serial.is_null()).then(pl.lit("z")).otherwise(pl.lit(""))
    tidy = (
        pl.coalesce(pl.from_epoch(unix).dt.to_string("%Y-%m-%d %H:%M:%S") + zone, cell.str.to_lowercase())
        .str.replace(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+", "")
        .str.replace(r"\s*(น\.?|wib|wita|wit|ict|myt|sgt|pht)$|(thg|tháng) ", "")  # the shop's own zone
        .str.replace_many({" - ": " ", " sa": " am", " ch": " pm"})
        .str.replace(r"^(\d\d?)([a-z]{3})(\d{2,4})", "$1 $2 $3")
        .str.replace(r"(\d)(st|nd|rd|th)\b", "$1")
        .str.replace(r"^(\d{1,2}:\d\d(?::\d\d)?),?\s+(\S+)$", "$2 $1")
        .str.replace(r"^(\d{4})(\d\d)(\d\d)$", "$1-$2-$3")
        .str.replace(r"^(\d{4})-(\d\d)$", "$1-$2-01")
    )
    return spellings.to_frame("cell").select(tidy.str.extract_groups(_PARTS).struct.unnest())


def _swapped(parts: pl.DataFrame) -> pl.Series:
    """A spreadsheet set to the other order makes dates of just those cells that it can misread."""
    a, b, c = (pl.col(name).cast(pl.Int64, strict=False) for name in "abc")
    made = a > FIRST_YEAR
    left = (a <= 31) & b.is_not_null()
    split_at_12 = (
        left.any() & (pl.max_horizontal(a, b).filter(left).min() > 12) & (c.filter(made).max() <= 12)
    )
    return parts.select(made & split_at_12 & (b != c)).to_series()


def _assemble(parts: pl.DataFrame, order: str, timezone: str | None) -> pl.Series:
    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64, strict=False)

    a, b, c = number("a"), number("b"), number("c")
    named = pl.coalesce(pl.when(a.is_null()).then("a"), pl.when(b.is_null()).then("b"))
    months = _month_names() if parts.select(named.is_not_null().any()).item() else {}
    month_named = named.str.strip_suffix(".").replace_strict(months, default=None, return_dtype=pl.Int64)
    year_first = pl.col("a").str.contains(r"^\d{4}$")
    month_first = ~year_first & (a.is_null() | (b.is_not_null() & pl.lit(order == "mdy")))
    year = pl.when(year_first).then(a).otherwise(c)
    is_short = ~year_first & (pl.col("c").str.len_chars() == 2)
    is_thai = year.filter(is_short).is_between(*_SHORT_BUDDHIST_YEARS).all()
    year += pl.when(~is_short).then(0).when(is_thai).then(2500).when(year < 69).then(2000).otherwise(1900)
    year = pl.when(year > FIRST_YEAR + _BUDDHIST_ERA).then(year - _BUDDHIST_ERA).otherwise(year)
    hour = number("hour").fill_null(0)
    hour = pl.when(pl.col("half").is_null()).then(hour).otherwise(hour % 12 + 12 * (pl.col("half") == "p"))
    time = pl.format(
        "{}-{}-{} {}:{}:{}",
        year,
        pl.coalesce(month_named, pl.when(month_first).then(a).otherwise(b)),
        pl.when(year_first).then(c).when(month_first).then(b).otherwise(a),
        hour,
        number("minute").fill_null(0),
        number("second").fill_null(0),
    ).str.to_datetime("%Y-%m-%d %H:%M:%S", time_unit="us", strict=False)
    if timezone:
        east = number("east").fill_null(0) * 60 + number("east_minutes").fill_null(0)
        utc = time - pl.duration(minutes=pl.when(pl.col("sign") == "-").then(-east).otherwise(east))
        local = utc.dt.replace_time_zone("UTC").dt.convert_time_zone(timezone).dt.replace_time_zone(None)
        time = pl.when(pl.coalesce("utc", "sign").is_null()).then(time).otherwise(local)
    return parts.select(time).to_series()


@cache
def _month_names() -> dict[str, int]:
    from babel.dates import get_month_names  # slow to load, and most files have no month names

    return {"sept": 9} | {
        name.lower().removesuffix("."): number
        for locale in ("th", "pt", "es", "ms", "id", "en")
        for names in (get_month_names("wide", locale=locale), get_month_names("abbreviated", locale=locale))
        for number, name in names.items()
    }
