"""Renders the templates beside this file. Every value is escaped unless it is `Markup`."""

from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from agent.reports.axes import number


def stylesheet(name: str) -> Markup:
    """The text of `static/<name>.css`."""
    return Markup((files("agent.reports") / "static" / f"{name}.css").read_text(encoding="utf-8"))


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("agent.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters["number"] = number
_templates.globals["stylesheet"] = stylesheet


def render(template: str, /, **context: Any) -> str:
    return _templates.get_template(template).render(context)
