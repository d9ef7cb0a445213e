"""Which lines are the same thing for sale. Sellers leave codes blank, change them and reuse them."""

from collections.abc import Iterator, Sequence
from datetime import date
from itertools import combinations, pairwise
from typing import Any

import polars as pl

from connectors.panel.aliases import Alias, Conflict
from connectors.panel.lines import IS_GIFT

_NAMES = ("product_name", "variation_name")
_PRICE_GAP = 1.8  # between two things under one code; a single and a two-pack are about this far apart
_MOST_NAMES = 20  # of one code, to compare with each other


def resolve_skus(lines: pl.DataFrame, aliases: Sequence[Alias] = ()) -> pl.DataFrame:
    """The lines with a SKU on each. Where aliases overlap, the later one counts."""
    lines = _with_blanks_filled(lines)
    return lines.with_columns(sku=_aliased(lines, aliases).fill_null(lines["sku"])) if aliases else lines


def _with_blanks_filled(lines: pl.DataFrame) -> pl.DataFrame:
    """A blank takes the code seen nearest in time under the same names, or else the names themselves."""
    if not lines["sku"].has_nulls():
        return lines
    name = pl.concat_str(_NAMES, separator=" / ", ignore_nulls=True).replace("", None)
    named = lines.select("ordered_at", "sku", "line_id", name=name).with_row_index().sort("ordered_at", "sku")
    blanks = (
        named.filter(pl.col("sku").is_null())
        .drop("sku")
        .join_asof(
            named.select("ordered_at", "sku", "name").drop_nulls(),
            on="ordered_at",
            by="name",
            strategy="nearest",
            check_sortedness=False,
        )
        .select("index", pl.coalesce("sku", "name", "line_id"))
        .sort("index")
    )
    return lines.with_columns(lines["sku"].clone().scatter(blanks["index"], blanks["sku"]))


def _aliased(lines: pl.DataFrame, aliases: Sequence[Alias]) -> pl.Series:
    """The SKU that aliases give each line, or null. An alias also takes what earlier ones gave its code."""
    keys = lines.select("sku", pl.col(_NAMES).fill_null(""), day=pl.col("ordered_at").dt.date())
    keys = keys.with_row_index().with_columns(alias=pl.lit(None, pl.String))
    if all(alias.code is not None for alias in aliases):
        keys = keys.filter(pl.col("sku").is_in([alias.code for alias in aliases]))
    for alias in aliases:
        tests = [pl.col("day").is_between(alias.since or date.min, alias.until or date.max)]
        if alias.code is not None:
            tests.append((pl.col("sku") == alias.code) | pl.col("alias").eq_missing(alias.code))
        tests += [pl.col(name) == getattr(alias, name) for name in _NAMES if getattr(alias, name) is not None]
        keys = keys.with_columns(alias=pl.when(*tests).then(pl.lit(alias.sku)).otherwise("alias"))
    return pl.repeat(None, lines.height, dtype=pl.String, eager=True).scatter(keys["index"], keys["alias"])


def find_conflicts(lines: pl.DataFrame, aliases: Sequence[Alias] = ()) -> list[Conflict]:
    """Codes that seem to cover several things, and things that seem to have changed code.

    A new name alone is no conflict. Lines that an alias covers have been ruled on by a person.
    """
    if lines["product_name"].null_count() == lines.height:
        return []
    lines = _with_blanks_filled(lines)
    ruled = _aliased(lines, aliases)
    things = (
        lines.with_columns(sku=ruled.fill_null(lines["sku"]), ruled=ruled.is_not_null())
        .lazy()
        .filter(~IS_GIFT, pl.col("product_name").is_not_null(), pl.col("price").is_not_null())
        .group_by("sku", "product_name", pl.col("variation_name").fill_null(""))
        .agg(
            pl.col("ruled").all(),
            price=(pl.col("price") + pl.col("subsidy").fill_null(0)).cast(pl.Float64).median(),
            first=pl.min("ordered_at"),
            last=pl.max("ordered_at"),
            lines=pl.len(),
        )
        .sort("first", "sku", *_NAMES)
        .collect()
    )
    return [*_shared_codes(things), *_changed_codes(things)]


def _shared_codes(things: pl.DataFrame) -> Iterator[Conflict]:
    far_apart = pl.max("price").over("sku") >= pl.min("price").over("sku") * _PRICE_GAP
    for (sku,), group in things.filter(far_apart).group_by("sku", maintain_order=True):
        busiest = group.sort("lines", descending=True, maintain_order=True).head(_MOST_NAMES)
        for main, other in combinations(busiest.iter_rows(named=True), 2):
            low, high = sorted((main["price"], other["price"]))
            if high >= low * _PRICE_GAP and not (main["ruled"] and other["ruled"]):
                names = {name: other[name] for name in _NAMES}
                yield Conflict(
                    (sku,),
                    f"{sku} is the code of both {_title(main)} at about {main['price']:,.10g} and "
                    f"{_title(other)} at about {other['price']:,.10g}. Split it if they differ.",
                    (Alias(f"{sku} ({other['variation_name'] or other['product_name']})", sku, **names),),
                )
                break


def _changed_codes(things: pl.DataFrame) -> Iterator[Conflict]:
    spans = things.with_columns(pl.min("first").over("sku"), pl.max("last").over("sku"))
    for _, group in spans.filter(pl.len().over(_NAMES) > 1).group_by(_NAMES, maintain_order=True):
        for old, new in pairwise(group.iter_rows(named=True)):
            if old["last"] < new["first"] and not old["ruled"]:
                yield Conflict(
                    (old["sku"], new["sku"]),
                    f"{_title(new)} sold as {old['sku']} until {old['last']:%Y-%m-%d}, and then as "
                    f"{new['sku']}. Merge them if they are the same thing.",
                    (Alias(new["sku"], old["sku"]),),
                )


def _title(thing: dict[str, Any]) -> str:
    return repr(" / ".join(thing[name] for name in _NAMES if thing[name]))
