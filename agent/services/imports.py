"""Taking in files: whole or not at all, each once, and never for good."""

import hashlib
import io
from dataclasses import asdict, replace
from datetime import date, timedelta
from itertools import pairwise
from pathlib import Path

import polars as pl
from sqlalchemy import Connection, delete, insert, select, update

from agent.context import Agent
from agent.panel_items import latest_facts, money
from agent.services import audit, costs, history, review, shops
from agent.services.import_log import Summary
from agent.shop import Shop
from agent.store import series
from agent.store.database import Record
from agent.store.tables import ImportState, SuggestionState, imports, posteriors, segments, suggestions
from connectors.errors import InputError
from connectors.files.options import DEFAULTS, ReadOptions
from connectors.files.reading import CostsFile, OrderFile, PanelFile, read_file
from connectors.files.table import Source
from connectors.panel.costs import Cost
from connectors.panel.strangers import why_another_panel, why_another_shop

Contents = OrderFile | PanelFile | CostsFile
NEARBY = timedelta(days=28)


def preview(agent: Agent, shop_id: str, source: Source, options: ReadOptions = DEFAULTS) -> Summary:
    """Read a file as `import_file` would, and store nothing."""
    contents, digest = _read(agent, shop_id, source, options)
    with agent.reading(shop_id) as (db, shop):
        return _summary(db, shop, contents, digest)


def import_file(
    agent: Agent,
    shop_id: str,
    source: Source,
    actor: str,
    again: bool = True,
    options: ReadOptions = DEFAULTS,
) -> Summary:
    """Unless `again`, a file whose import was undone stays out. `options` come before the shop's own."""
    contents, digest = _read(agent, shop_id, source, options)
    with agent.changing(shop_id) as (db, shop):
        summary = _summary(db, shop, contents, digest, count_undone=not again)
        if summary.repeated:
            return summary
        row = {key: value for key, value in asdict(summary).items() if key in imports.c and key != "id"}
        row |= {"shop": shop.id, "digest": digest, "actor": actor, "created_at": shop.now}
        id_ = db.execute(
            insert(imports).returning(imports.c.id), {**row, "state": ImportState.HELD}
        ).scalar_one()
        match contents:
            case OrderFile():
                series.append(db, shop.id, series.IMPORTED_ORDERS, contents.lines, id_)
            case PanelFile():
                series.append(db, shop.id, series.PANEL_ROWS, contents.panel.drop("shop", strict=False), id_)
            case CostsFile():
                costs.store_sheet(db, shop, contents.costs, id_)
        if summary.note:
            audit.record(db, shop, actor, "import held", f"{summary.name}: {summary.note}")
        else:
            _activate(db, shop, _find(db, shop, id_), actor, "imported")
    return replace(summary, id=id_)


def release(agent: Agent, shop_id: str, import_id: int, actor: str) -> None:
    """A person says that a held file is this shop's after all."""
    with agent.changing(shop_id) as (db, shop):
        held = _find(db, shop, import_id)
        if held.state != ImportState.HELD:
            raise InputError(f"import {import_id} is {held.state}, not held")
        if clash := _other_currency(shop, held.reveals.get("currency")):
            raise InputError(f"{held.name} can't be released. {clash} Undo it, and give it to its own shop.")
        _activate(db, shop, held, actor, "import released")


def undo(agent: Agent, shop_id: str, import_id: int, actor: str) -> None:
    """Take a file out again, with all that was learned or advised from it."""
    with agent.changing(shop_id) as (db, shop):
        undone = _find(db, shop, import_id)
        if undone.state == ImportState.UNDONE:
            raise InputError(f"import {import_id} is undone already")
        db.execute(
            update(imports)
            .filter_by(id=import_id)
            .values(state=ImportState.UNDONE, revision=shop.state.revision + 1)
        )
        db.execute(delete(segments).filter_by(import_id=import_id))
        costs.drop_import(db, shop, import_id)
        if undone.state == ImportState.ACTIVE and undone.kind != "costs":
            _unlearn(db, shop, undone)
        audit.record(db, shop, actor, "import undone", undone.name)
        shop.touch(db)
        review.recheck(db, shop)


def _read(agent: Agent, shop_id: str, source: Source, given: ReadOptions) -> tuple[Contents, str]:
    shop = agent.shop(shop_id)
    own = shop.settings
    options = ReadOptions(
        {**own.columns, **given.columns},
        given.date_order or own.date_order,
        given.decimal or own.decimal,
        shop.zone.key,
        agent.buyer_secret,
    )
    contents = read_file(source, options)
    if isinstance(contents, CostsFile) and (clash := _other_currency(shop, contents.currency)):
        raise InputError(f"{contents.name} can't be imported. {clash} Convert the costs first.")
    if isinstance(contents, PanelFile) and "shop" in contents.panel.columns:
        contents = replace(contents, panel=_own_rows(contents, shop_id))
    with source.open("rb") if isinstance(source, Path) else io.BytesIO(source.data) as stream:
        return contents, hashlib.file_digest(stream, "sha256").hexdigest()


def _own_rows(file: PanelFile, shop_id: str) -> pl.DataFrame:
    names = file.panel["shop"].unique().sort()
    if len(names) > 1 and shop_id not in names:
        raise InputError(
            f"{file.name} has rows of {len(names)} shops ({', '.join(names.head(3))}, ...), and none is "
            f"{shop_id!r}. Give it to a shop with one of those ids, which takes its own rows."
        )
    return file.panel.filter(shop=shop_id) if len(names) > 1 else file.panel


def summarise(file: Contents) -> Summary:
    match file:
        case OrderFile():
            reveals = {"currency": file.currency, "marketplace": file.marketplace}
            span = file.first_day, file.last_day
            return Summary(file.name, "orders", file.layout, file.lines.height, file.left_out, *span, reveals)
        case PanelFile():
            span = file.panel.select(first=pl.min("date"), last=pl.max("date")).row(0)
            return Summary(file.name, "panel", "panel", file.panel.height, file.left_out, *span)
        case CostsFile():
            return Summary(file.name, "costs", "costs sheet", len(file.costs), file.left_out)


def _summary(db: Connection, shop: Shop, file: Contents, digest: str, count_undone: bool = False) -> Summary:
    same = select(imports.c.id).filter_by(shop=shop.id, digest=digest)
    if earlier := db.scalar(same if count_undone else same.where(imports.c.state != ImportState.UNDONE)):
        return replace(summarise(file), id=earlier, repeated=True)
    return replace(summarise(file), note=None if isinstance(file, CostsFile) else _why_held(db, shop, file))


def _why_held(db: Connection, shop: Shop, file: OrderFile | PanelFile) -> str | None:
    if isinstance(file, OrderFile):
        if file.marketplace and shop.marketplace not in (None, file.marketplace):
            return f"It is a {file.marketplace} export, and this shop is on {shop.marketplace}."
        if clash := _other_currency(shop, file.currency):
            return clash
    dates = file.lines["ordered_at"].dt.date() if isinstance(file, OrderFile) else file.panel["date"]
    days: list[date] = dates.unique().sort().to_list()
    newest = history.newest_day(db, shop)
    for before, day in pairwise(sorted({*days, newest or days[0]})):
        if day > shop.today and day - before > NEARBY and day in days:
            return f"It has sales on {day}, which is in the future. Check its dates."
    # The weeks just before a file clear nearly every one, so a day's import reads no year of history.
    start = history.window_start(db, shop)
    nearby = max(start, min(days[0], newest or days[0]) - NEARBY)
    reason = _why_foreign(db, shop, file, nearby)
    return _why_foreign(db, shop, file, start) if reason and start < nearby else reason


def _why_foreign(db: Connection, shop: Shop, file: OrderFile | PanelFile, since: date) -> str | None:
    if isinstance(file, OrderFile):
        return why_another_shop(file.lines, history.order_lines(db, shop, since))
    known = series.read(db, shop.id, series.PANEL_ROWS, since)
    return None if known is None or known.is_empty() else why_another_panel(file.panel, known)


def _other_currency(shop: Shop, currency: str | None) -> str | None:
    if currency and shop.currency not in (None, currency):
        return f"Its prices are in {currency}, and this shop's are in {shop.currency}."
    return None


def _find(db: Connection, shop: Shop, import_id: int) -> Record:
    if row := db.execute(select(imports).filter_by(shop=shop.id, id=import_id)).first():
        return row
    raise InputError(f"{shop.id} has no import {import_id}")


def _activate(db: Connection, shop: Shop, file: Record, actor: str, action: str) -> None:
    learned = shops.learn_settings(db, shop, **file.reveals)
    state = {
        "state": ImportState.ACTIVE,
        "revision": shop.state.revision + 1,
        "reveals": learned,
        "note": None,
    }
    db.execute(update(imports).filter_by(id=file.id).values(state))
    if file.kind == "panel":
        costs.store_sheet(db, shop, _panel_costs(db, shop, file), file.id)
    audit.record(db, shop, actor, action, f"{file.name}: {file.rows:,} rows of {file.layout}")
    shop.touch(db)
    if learned or file.kind != "orders":  # orders alone change no price or cost until the next cycle
        review.recheck(db, shop)


def _panel_costs(db: Connection, shop: Shop, file: Record) -> list[Cost]:
    """The newest costs in a panel stand in for a costs sheet, unless later rows are known."""
    rows = series.read(db, shop.id, series.PANEL_ROWS, file.first_day)
    if rows is None or "unit_cost" not in rows.columns or rows["date"].max() != file.last_day:
        return []
    facts = latest_facts(rows.sort("date")).drop_nulls("unit_cost").select("sku", "unit_cost", "fee_rate")
    return [
        Cost(sku, money(cost), None if fee is None else money(fee)) for sku, cost, fee in facts.iter_rows()
    ]


def _unlearn(db: Connection, shop: Shop, file: Record) -> None:
    db.execute(delete(posteriors).filter_by(shop=shop.id).where(posteriors.c.revision >= file.revision))
    db.execute(delete(segments).filter_by(shop=shop.id, series=series.FORECASTS.name))
    waiting = db.scalars(select(suggestions.c.id).filter_by(shop=shop.id, state=SuggestionState.PENDING))
    review.void_suggestions(db, shop, dict.fromkeys(waiting, "An import that it rested on was undone."))
    shop.save(db, health=None, gate=None, lift=None, slopes=None)
    if history.newest_day(db, shop) is None:
        kept = {key: value for key, value in shop.state.settings.items() if key not in file.reveals}
        shop.save(db, settings=kept, data_through=None, price_step=None)
