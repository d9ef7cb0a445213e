"""Small files, made in memory."""

import io
import zipfile

import openpyxl

from connectors.files.options import ReadOptions
from connectors.files.reading import read_file
from connectors.files.table import Upload

HEADER = "order_id,date,sku,quantity,unit_price\n"
ORDERS = HEADER + "1,2026-03-01,007,2,1250.5\n2,2026-03-14,Cốc đỏ,1,8\n"


def read(data, name="orders.csv", **options):
    return read_file(Upload(name, data.encode() if isinstance(data, str) else data), ReadOptions(**options))


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(out := io.BytesIO())
    return out.getvalue()


def zipped(members):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return out.getvalue()


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}
