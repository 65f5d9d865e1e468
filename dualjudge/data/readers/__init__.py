"""Readers turn a file's bytes into rows, and keep every value as it was written."""

import gzip
import io
import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from dualjudge.data.readers import limits
from dualjudge.data.readers.delimited import delimited_rows
from dualjudge.data.readers.json_text import json_rows
from dualjudge.data.readers.parquet import parquet_rows
from dualjudge.data.readers.rows import Row, suffix_of
from dualjudge.data.readers.table import Expected
from dualjudge.data.readers.workbook import workbook_rows
from dualjudge.errors import InputError

_GZIP = b"\x1f\x8b"
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"


def read_rows(
    path: Path,
    encoding: str = "utf-8-sig",
    *,
    sheet: str | None = None,
    expected: Expected = lambda name: False,
) -> Iterator[Row]:
    """`expected` recognises column names, so that a header can be told from a title above it."""
    try:
        with path.open("rb") as file:
            limits.check(os.fstat(file.fileno()).st_size, limits.MAX_BYTES, "bytes", path)
            yield from limits.within_limits(_rows(file, path, encoding, sheet, expected), path)
    except (gzip.BadGzipFile, zlib.error, EOFError):
        raise InputError(f"{path} is a damaged or unfinished gzip file. Copy it again.") from None
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror or error}.") from None
    except MemoryError:
        raise InputError(
            f"Can't read {path}: out of memory. Save it as JSON Lines, which is read a row at a "
            "time, and shorten any very long row."
        ) from None
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding.removesuffix('-sig')} text. Name its encoding, as in "
            "data.encoding=cp1252 or data.encoding=utf-16."
        ) from None


def _rows(
    file: io.BufferedReader, path: Path, encoding: str, sheet: str | None, expected: Expected
) -> Iterator[Row]:
    start = file.peek()
    if start.startswith(_OLD_WORKBOOK):
        raise InputError(
            f"{path} is an old .xls workbook, or one with a password. Save it as plain .xlsx."
        )
    if start.startswith(_GZIP):
        file = _unpacked(file, path)
        start = file.peek()
    if start.startswith(b"PK\x03\x04"):
        yield from workbook_rows(file, path, sheet, expected)
    elif sheet is not None:
        raise InputError(f"data.sheet: {path} is not an xlsx workbook, and has no sheets.")
    elif start.startswith(b"PAR1"):
        yield from parquet_rows(file, path)
    else:
        with io.TextIOWrapper(file, encoding, newline="") as text:
            rows = json_rows if _is_json(path, start) else delimited_rows
            yield from rows(text, path, expected)


def _unpacked(file: io.BufferedReader, path: Path) -> io.BufferedReader:
    unpacked = gzip.GzipFile(fileobj=file)
    size = unpacked.seek(limits.MAX_BYTES + 1)  # It stops at the end.
    limits.check(size, limits.MAX_BYTES, "bytes once unpacked", path)
    unpacked.seek(0)
    return io.BufferedReader(unpacked)


def _is_json(path: Path, start: bytes) -> bool:
    suffix = suffix_of(path)
    if suffix in (".csv", ".tsv"):
        return False
    return suffix in (".json", ".jsonl", ".ndjson") or bool(re.match(rb'[^\w"]*\{', start))
