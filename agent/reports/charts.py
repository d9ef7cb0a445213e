"""Charts as inline SVG.

Positions are percentages, so a chart fills any width while its text keeps its size. All styling is in
`static/charts.css`, so the markup also passes a content security policy that forbids inline styles.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
from markupsafe import Markup

from agent.reports.axes import Axis, number
from agent.reports.page import render
from models.curves import Floats

Values = Collection[Any]  # numbers or dates, in a list, an array or a Series; None and NaN leave a gap

_TONES = 6
_MOST_TOOLTIPS = 120
_ROW_HEIGHT = 28


@dataclass(frozen=True)
class Line:
    """A line, with a band where `lower` and `upper` are given. `steps` holds each value until the next."""

    label: str
    x: Values
    y: Values
    lower: Values | None = None
    upper: Values | None = None
    steps: bool = False


@dataclass(frozen=True)
class Points:
    label: str
    x: Values
    y: Values


@dataclass(frozen=True)
class Bars:
    label: str
    x: Values
    y: Values


@dataclass(frozen=True)
class Spans:
    """Shaded stretches of the x axis, such as campaigns. Dates include both ends."""

    label: str
    starts: Values
    ends: Values


@dataclass(frozen=True)
class Marks:
    """Dashed upright lines, such as today's price or change points."""

    label: str
    x: Values


@dataclass(frozen=True)
class Interval:
    label: str
    value: float
    lower: float
    upper: float


Layer = Line | Points | Bars | Spans | Marks


def chart(
    title: str,
    *layers: Layer,
    x_label: str = "",
    y_label: str = "",
    from_zero: bool = True,
    height: int = 200,
) -> Markup:
    """Layers on shared axes, drawn in order. The x axis takes numbers or dates."""
    dated = any(isinstance(value, date) for layer in layers for value in _x_values(layer))
    zero = [0.0] if from_zero or any(isinstance(layer, Bars) for layer in layers) else []
    x = Axis.covering(np.concatenate([[], *(_x_extent(layer, dated) for layer in layers)]), dated=dated)
    y = Axis.covering(np.concatenate([zero, *map(_y_extent, layers)]), margin=0.06)
    shapes = [
        {"kind": type(layer).__name__.lower(), "label": layer.label, "tone": n % _TONES} | _draw(layer, x, y)
        for n, layer in enumerate(layers)
    ]
    summary = " ".join(filter(None, (_describe(layer, x) for layer in layers)))
    names = {"title": title, "x_label": x_label, "y_label": y_label, "summary": summary}
    return Markup(render("chart.html", shapes=shapes, x=x, y=y, height=height, **names))


def interval_chart(title: str, rows: Sequence[Interval], *, x_label: str = "", mark: float = 0.0) -> Markup:
    """One row for each estimate with its interval, beside an upright line at `mark`."""
    ends = [mark, *(end for row in rows for end in (row.lower, row.value, row.upper))]
    x = Axis.covering(np.array(ends, float), margin=0.04)
    names = {"title": title, "x_label": x_label, "mark": mark}
    return Markup(render("intervals.html", rows=rows, x=x, row_height=_ROW_HEIGHT, **names))


def _floats(values: Values) -> Floats:
    return np.array([value.toordinal() if isinstance(value, date) else value for value in values], float)


def _x_values(layer: Layer) -> Values:
    return layer.starts if isinstance(layer, Spans) else layer.x


def _edges(layer: Bars | Spans, dated: bool, fill: float = 1.0) -> tuple[Floats, Floats]:
    """Left and right edges. A bar takes `fill` of the closest gap between bars."""
    if isinstance(layer, Spans):
        return _floats(layer.starts) - dated / 2, _floats(layer.ends) + dated / 2
    centres = _floats(layer.x)
    gaps = np.diff(np.unique(centres[np.isfinite(centres)]))
    half = fill * (gaps.min() if gaps.size else 1.0) / 2
    return centres - half, centres + half


def _x_extent(layer: Layer, dated: bool) -> Floats:
    return np.concatenate(_edges(layer, dated)) if isinstance(layer, Bars | Spans) else _floats(layer.x)


def _y_extent(layer: Layer) -> Floats:
    if isinstance(layer, Spans | Marks):
        return np.empty(0)
    bounds = (layer.lower, layer.upper) if isinstance(layer, Line) else ()
    return np.concatenate([_floats(values) for values in (layer.y, *bounds) if values is not None])


def _runs(*columns: Floats, steps: bool) -> list[Floats]:
    """Unbroken stretches of finite rows, each [point, column]."""
    table = np.column_stack(columns)
    pieces = np.split(table, np.flatnonzero(~np.isfinite(table).all(1)))
    runs = [run for piece in pieces if len(run := piece[np.isfinite(piece).all(1)])]
    if steps:
        doubled = [np.repeat(run, 2, axis=0) for run in runs]
        return [np.column_stack([run[1:, 0], run[:-1, 1:]]) for run in doubled]
    return runs


def _path(points: Floats) -> str:
    # The closing "h0" makes a lone point show as a dot.
    return "M" + "L".join(f"{across:g} {100 - up:g}" for across, up in points) + "h0"


def _draw_line(line: Line, x: Axis, y: Axis) -> dict[str, Any]:
    across = x.percent(_floats(line.x))
    shape = {"path": "".join(map(_path, _runs(across, y.percent(_floats(line.y)), steps=line.steps)))}
    if line.lower is not None and line.upper is not None:
        runs = _runs(across, y.percent(_floats(line.lower)), y.percent(_floats(line.upper)), steps=line.steps)
        shape["band"] = "".join(_path(np.vstack([run[:, :2], run[::-1, ::2]])) + "z" for run in runs)
    return shape


def _draw(layer: Layer, x: Axis, y: Axis) -> dict[str, Any]:
    if isinstance(layer, Line):
        return _draw_line(layer, x, y)
    if isinstance(layer, Marks):
        return {"rows": _finite_rows(x.percent(_floats(layer.x)))}
    if isinstance(layer, Spans):
        left, right = map(x.percent, _edges(layer, x.dated))
        return {"rows": _finite_rows(left, right - left)}
    xs, ys = _floats(layer.x), _floats(layer.y)
    top = 100 - y.percent(ys)
    if isinstance(layer, Bars):
        left, right = map(x.percent, _edges(layer, x.dated, fill=0.8))
        floor = 100 - y.percent(0.0)
        rows = _finite_rows(left, np.minimum(top, floor), right - left, np.abs(top - floor))
    else:
        rows = _finite_rows(x.percent(xs), top)
    shown = np.isfinite(xs + ys) & (len(rows) <= _MOST_TOOLTIPS)
    tips = [f"{x.say(at)}: {number(value)}" for at, value in zip(xs[shown], ys[shown], strict=True)]
    return {"rows": rows, "tips": tips}


def _finite_rows(*columns: Floats) -> list[list[float]]:
    table = np.column_stack(columns).round(2)
    rows: list[list[float]] = table[np.isfinite(table).all(1)].tolist()
    return rows


def _describe(layer: Layer, x: Axis) -> str:
    """What a screen reader says in place of the picture."""
    if isinstance(layer, Spans):
        return f"{layer.label}: {len(layer.starts)} shaded."
    xs = _floats(layer.x)
    if isinstance(layer, Marks):
        return f"{layer.label}: {', '.join(map(x.say, xs[np.isfinite(xs)]))}."
    ys = _floats(layer.y)
    xs, ys = xs[np.isfinite(xs + ys)], ys[np.isfinite(xs + ys)]
    if not len(ys):
        return f"{layer.label}: no data."
    first, peak, last = (
        f"{number(ys[n])} at {x.say(xs[n])}" for n in (xs.argmin(), ys.argmax(), xs.argmax())
    )
    return f"{layer.label}: from {first} to {last}, highest {peak}."
