"""Any mix of order files, panels and costs sheets to one panel, with an account of what was left out."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import islice

import polars as pl

from connectors.errors import InputError
from connectors.files.currencies import one_currency
from connectors.files.panels import merge_panels
from connectors.files.reading import REPEATED, CostsFile, OrderFile, PanelFile
from connectors.panel.build import build_panel
from connectors.panel.costs import Cost, cost_frame
from connectors.panel.identity import find_conflicts
from connectors.panel.lines import merge_lines
from connectors.panel.strangers import why_another_shop

_MOST_LISTED = 5


@dataclass(frozen=True)
class Combined:
    panel: pl.DataFrame
    notes: list[str]


def combine(files: Iterable[OrderFile | PanelFile | CostsFile]) -> Combined:
    orders: list[OrderFile] = []
    panels: list[pl.DataFrame] = []
    costs: list[Cost] = []
    notes: list[str] = []
    left_out: Counter[str] = Counter()
    currencies: dict[str, str] = {}  # to a file that is in it
    for file in files:
        left_out.update(file.left_out)
        if not isinstance(file, PanelFile) and file.currency:
            currencies[file.currency] = file.name
            one_currency(" and ".join(currencies.values()), set(currencies))
        if isinstance(file, OrderFile):
            orders.append(file)
            rows = file.lines.height + sum(file.left_out.values())
            notes.append(f"{file.name}: {file.layout}, {rows:,} lines, {file.first_day} to {file.last_day}.")
        elif isinstance(file, PanelFile):
            panels.append(file.panel)
            notes.append(f"{file.name}: panel, {file.panel.height:,} rows.")
        else:
            costs += file.costs
            notes.append(f"{file.name}: costs sheet, {len(file.costs):,} SKUs.")
    if not orders and not panels:
        raise InputError(
            "A costs sheet holds no sales. Give an order export, order lines or a panel as well."
        )
    if orders:
        panels.insert(0, _from_orders(orders, notes, left_out))
    panel = merge_panels(panels)
    left_out[REPEATED] += sum(part.height for part in panels) - panel.height
    notes += [f"Left out {count:,}: {reason}." for reason, count in (+left_out).most_common()]
    if panel.is_empty():
        raise InputError(" ".join([*notes, "That leaves no sales."]))
    return Combined(_with_costs(panel, costs, notes) if costs else panel, notes)


def _from_orders(files: list[OrderFile], notes: list[str], left_out: Counter[str]) -> pl.DataFrame:
    shops = _by_shop(files)
    panels = []
    for shop, parts in shops.items():
        notes += islice(_strangers(parts), _MOST_LISTED)
        lines = merge_lines(*(part for _, part in parts)) if len(parts) > 1 else parts[0][1]
        left_out[REPEATED] += sum(part.height for _, part in parts) - lines.height
        built = build_panel(lines, covered=[(file.first_day, file.last_day) for file, _ in parts])
        left_out.update(built.left_out)
        panels.append(built.panel.insert_column(1, pl.lit(shop).alias("shop")) if shop else built.panel)
        if len(shops) <= _MOST_LISTED:
            notes += [f"{shop}: {note}" if shop else note for note in _doubts(lines, built.unobserved)]
    return pl.concat(panels, how="diagonal")


def _strangers(parts: list[tuple[OrderFile, pl.DataFrame]]) -> Iterator[str]:
    """Only a file that is unlike the one before it is compared with all before it."""
    frames = [lines for _, lines in parts]
    for index, (file, lines) in enumerate(parts[1:], 1):
        if why_another_shop(lines, frames[index - 1]) and (
            reason := why_another_shop(lines, pl.concat(frames[:index]))
        ):
            yield f"Check that {file.name} is from the same shop. {reason}"


def _by_shop(files: list[OrderFile]) -> dict[str, list[tuple[OrderFile, pl.DataFrame]]]:
    """One seller's marketplaces are different shops, with their own prices and order numbers."""
    several = len({file.marketplace for file in files} - {None}) > 1
    shops = defaultdict(list)
    for file in sorted(files, key=lambda file: file.last_day):
        if "shop" in file.lines.columns:
            for (shop,), lines in file.lines.partition_by("shop", as_dict=True, include_key=False).items():
                shops[shop].append((file, lines))
        else:
            shops[(file.marketplace or "other") if several else ""].append((file, file.lines))
    return shops


def _doubts(lines: pl.DataFrame, unobserved: list[date]) -> Iterator[str]:
    if unobserved:
        gaps: list[list[date]] = []
        for day in unobserved:
            if gaps and day - gaps[-1][-1] == timedelta(days=1):
                gaps[-1].append(day)
            else:
                gaps.append([day])
        longest = max(gaps, key=len)
        yield (
            f"Days with no orders, taken as closed or missing rather than zero demand: {len(unobserved):,}. "
            f"The longest gap is {longest[0]} to {longest[-1]}."
        )
    conflicts = find_conflicts(lines)
    yield from (conflict.detail for conflict in conflicts[:_MOST_LISTED])
    if len(conflicts) > _MOST_LISTED:
        yield f"More SKU codes in doubt: {len(conflicts) - _MOST_LISTED:,}."


def _with_costs(panel: pl.DataFrame, costs: list[Cost], notes: list[str]) -> pl.DataFrame:
    """The sheet's category comes first. Its costs are today's, so a panel's dated ones stay."""
    sheet = cost_frame(costs)
    skus = panel["sku"].unique()
    if len(unlisted := skus.filter(~skus.is_in(sheet["sku"].implode())).sort()):
        notes.append(
            f"SKUs that the costs sheet lacks: {len(unlisted):,}, such as {unlisted[0]!r}. "
            "Codes must match in case and in leading zeros."
        )
    for name in ("category", "unit_cost", "fee_rate"):
        if sheet[name].null_count() < sheet.height:
            stated = pl.col("sku").replace_strict(sheet["sku"], sheet[name], default=None)
            own = pl.col(name) if name in panel.columns else pl.lit(None)
            panel = panel.with_columns(
                pl.coalesce((stated, own) if name == "category" else (own, stated)).alias(name)
            )
    return panel
