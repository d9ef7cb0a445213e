"""The console's templates. Every value is escaped unless it is `Markup`."""

from typing import Any
from urllib.parse import urlencode

import jinja2

from agent.currencies import symbol
from agent.services import status
from agent.web import formats

MARKETPLACES = {"shopee": "Shopee", "lazada": "Lazada", "tiktok": "TikTok Shop"}


def link(path: str, **query: object) -> str:
    """Leaves out empty parameters."""
    given = {name: value for name, value in query.items() if value is not None and value != ""}
    return f"{path}?{urlencode(given, doseq=True)}" if given else path


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("agent.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals |= {
    "link": link,
    "pairs": lambda *sides: list(zip(*sides, strict=True)),
    "marketplaces": MARKETPLACES,
}
_templates.filters |= {
    each.__name__: each
    for each in (
        *(formats.money, symbol, formats.percent, formats.chance, formats.amount, formats.plain),
        *(formats.day, formats.moment, formats.days_ago, formats.sentence),
        *(formats.stated, formats.per_unit, formats.limit, status.mode),
    )
}
_templates.filters["counted"] = formats.count


def render(template: str, /, **context: Any) -> str:
    return _templates.get_template(template).render(context)
