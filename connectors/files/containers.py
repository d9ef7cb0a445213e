"""Opens plain, gzipped and zipped files within the size limits. A file's first bytes say what it is."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO, cast

from isal import igzip, igzip_lib

from connectors.errors import InputError

SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".gz", ".zip", ".xlsx", ".parquet"})
_OTHER_TABLES = frozenset({".xls", ".xlsm", ".xlsb", ".ods"})  # in a zip, these are never passed over
MAX_BYTES = 500_000_000  # as saved, and also once unpacked
MAX_PARTS = 1_000
MAX_ROWS = 5_000_000
MAX_COLUMNS = 1_000
MAX_CELLS = 100_000_000
MAX_SHEET_CELLS = 30_000_000  # a workbook's cell takes several times the memory of a CSV's

ZIP = b"PK\x03\x04"
_GZIP = b"\x1f\x8b"
_CHUNK = 1 << 18
_ISAL_ERROR = cast("type[Exception]", igzip_lib.IsalError)  # its type stub declares an instance
_UNPACKING_ERRORS = (EOFError, gzip.BadGzipFile, _ISAL_ERROR, zlib.error, zipfile.BadZipFile)


@dataclass(frozen=True)
class Upload:
    name: str
    data: bytes = field(repr=False)


Source = Path | Upload


class HalfCopied(InputError):
    """The file ends too early. It may still be on its way."""

    def __init__(self, name: str, sign: str) -> None:
        super().__init__(f"{name} is cut short or damaged: {sign}. Download or copy it again.")


@dataclass
class Allowance:
    """What one file has used of the limits, over all its parts."""

    name: str
    size: int = 0
    rows: int = 0
    cells: int = 0

    def spend(self, size: int = 0, rows: int = 0, columns: int = 0) -> None:
        self.size += size
        self.rows += rows
        self.cells += rows * columns
        self.check(self.size, MAX_BYTES, "bytes")
        self.check(self.rows, MAX_ROWS, "rows")
        self.check(columns, MAX_COLUMNS, "columns")
        self.check(self.cells, MAX_CELLS, "cells")

    def check(self, used: int, limit: int, unit: str) -> None:
        if used > limit:
            raise InputError(
                f"{self.name} holds more than {limit:,} {unit}, the limit for one file. "
                "Split it into shorter date ranges."
            )


@contextmanager
def open_source(source: Source) -> Iterator[IO[bytes]]:
    """The file's bytes. Faults in its packing, met while the block reads, become one message."""
    if isinstance(source, Path) and not source.is_file():
        raise InputError(
            f"{source} {'is a folder: name its files' if source.is_dir() else 'does not exist'}."
        )
    with io.BytesIO(source.data) if isinstance(source, Upload) else source.open("rb") as stream:
        Allowance(source.name).spend(size=stream.seek(0, io.SEEK_END))
        stream.seek(0)
        try:
            yield stream
        except _UNPACKING_ERRORS as error:
            raise HalfCopied(source.name, "it can't be unpacked") from error


def parts(name: str, stream: IO[bytes], allowance: Allowance) -> Iterator[tuple[str, IO[bytes]]]:
    """Each CSV, workbook or Parquet file inside, with the name to use in messages."""
    if not begins_with(stream, ZIP) or is_workbook(archive := open_zip(name, stream, allowance)):
        stream.seek(0)
        yield name, _gunzipped(stream)
        return
    found = False
    for member in sorted(archive.namelist()):
        path = PurePosixPath(member)
        if path.suffix.lower() in SUFFIXES | _OTHER_TABLES and not path.name.startswith((".", "~$")):
            found = True
            with archive.open(member) as packed:
                yield f"{name}/{path.name}", _gunzipped(packed)
    if not found:
        raise InputError(f"{name} holds no CSV, xlsx or Parquet file. Save the table in one of those forms.")


def open_zip(name: str, stream: IO[bytes], allowance: Allowance) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(stream)
    except (NotImplementedError, ValueError) as error:
        raise zipfile.BadZipFile from error
    members = archive.infolist()
    allowance.check(len(members), MAX_PARTS, "parts")
    allowance.check(sum(member.file_size for member in members), MAX_BYTES, "bytes")
    for member in members:
        if member.header_offset < 0:
            raise zipfile.BadZipFile
        # Bits 0 and 6 mark encryption, bit 5 a patch. Only deflate unpacks in steps of bounded size.
        if member.flag_bits & 0x61 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{name} has a password or an unusual compression. Unzip it first.")
    return archive


def is_workbook(archive: zipfile.ZipFile) -> bool:
    return "xl/workbook.xml" in archive.namelist()


def begins_with(stream: IO[bytes], signature: bytes) -> bool:
    found = stream.read(len(signature))
    stream.seek(0)
    return found == signature


def chunks(stream: IO[bytes], allowance: Allowance) -> Iterator[bytes]:
    while chunk := stream.read(_CHUNK):
        allowance.spend(size=len(chunk))
        yield chunk


def _gunzipped(stream: IO[bytes]) -> IO[bytes]:
    if not begins_with(stream, _GZIP):
        return stream
    return cast("IO[bytes]", igzip.IGzipFile(fileobj=stream, mode="rb"))  # type: ignore[no-untyped-call]
