"""Changes cells of a workbook in place.

Marketplaces check their templates' hidden sheets, styles and validations on upload. A spreadsheet library
would rewrite all of those, so only the XML of the changed cells is replaced.
"""

import io
import posixpath
import re
import zipfile
from collections.abc import Mapping
from decimal import Decimal
from xml.etree import ElementTree

from connectors.files.workbooks import column_number

_CELL = re.compile(rb"<((?:\w+:)?)c(\s[^>]*?)(?:/>|>.*?</\1c>)", re.DOTALL)
_PLACE = re.compile(rb"""\sr=["']([A-Z]+)(\d+)["']""")
_TYPE = re.compile(rb"""\st=["'](\w+)["']""")


def with_numbers(workbook: bytes, sheet: str, numbers: Mapping[tuple[int, int], Decimal]) -> bytes:
    """`numbers` is keyed by row and column, from 0. A cell keeps its style, and text stays text.

    Cells that can't be found are left as they are, so read the result back.
    """

    def edited(cell: re.Match[bytes]) -> bytes:
        prefix, attributes = cell.groups()
        place = _PLACE.search(attributes)
        number = numbers.get((int(place[2]) - 1, column_number(place[1].decode()) - 1)) if place else None
        if number is None:
            return cell[0]
        kind = _TYPE.search(attributes)
        form = "><{0}v>{1:f}</{0}v></{0}c>"
        if kind and kind[1] != b"n":
            form = ' t="inlineStr"><{0}is><{0}t>{1:f}</{0}t></{0}is></{0}c>'
        start = b"<" + prefix + b"c" + _TYPE.sub(b"", attributes)
        return start + form.format(prefix.decode(), number.normalize()).encode()

    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook)) as old, zipfile.ZipFile(out, "w") as new:
        part = _part_of(old, sheet)
        for member in old.infolist():
            data = old.read(member)
            new.writestr(member, _CELL.sub(edited, data) if member.filename == part else data)
    return out.getvalue()


def _part_of(archive: zipfile.ZipFile, title: str) -> str | None:
    try:
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        sheet = next(sheet for sheet in sheets if sheet.get("name") == title)
        link = next(value for key, value in sheet.items() if key.endswith("}id"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        target = next(found.attrib["Target"] for found in links if found.get("Id") == link)
    except (ElementTree.ParseError, KeyError, StopIteration):
        return None
    return posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")
