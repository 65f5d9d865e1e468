"""Limits on the size of the data. 100,000 JudgeBench pairs would take a quarter of `MAX_BYTES`."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import accumulate, groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import Any, TextIO

from dualjudge.data.readers.rows import Row, suffix_of
from dualjudge.errors import InputError

MAX_BYTES = 2 * 2**30
MAX_ROWS = 2_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 100_000_000
"""Empty cells count: they take no space in a workbook or Parquet file, but take time to read."""
MAX_CELL_LENGTH = 10_000_000
MAX_LINE_LENGTH = 30_000_000
"""In CSV, TSV and JSON Lines. A JSON file may be one long line, so only its strings are limited."""
MAX_DEPTH = 100

_SHORTEN = "Shorten or remove it."
_CHUNK = 2**20  # Characters.
_JSON_ESCAPE = re.compile(r"\\(?:u[dD][89abAB]..\\u....|u....|.)")


def check(count: int, limit: int, unit: str, place: object, advice: str = "Split it up.") -> None:
    if count > limit:
        raise InputError(f"{place}: over the limit of {limit:,} {unit}. {advice}")


def _size(file: TextIO) -> int:
    """In bytes, once unpacked. It rewinds the file."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    return size


def refuse_long_lines(file: TextIO, path: Path) -> None:
    """Refuse a line that is too long to be read, without holding it in memory. Then rewind."""
    for line, pieces in groupby(_pieces_of_long_lines(file), key=itemgetter(0)):
        for length in accumulate(len(piece) for _, piece in pieces):
            _check_line(length, f"{path}, line {line}")


def refuse_long_json(file: TextIO, path: Path) -> None:
    """Refuse a huge string, or a huge row of JSON Lines, in the same way.

    An escape counts as one character. This undercounts a string; `within_limits` checks exactly.
    """
    for line, pieces in groupby(_pieces_of_long_lines(file), key=itemgetter(0)):
        place = f"{path}, line {line}"
        is_one_row = suffix_of(path) in (".jsonl", ".ndjson")
        line_length = string_length = 0
        for _, piece in pieces:
            if line == 1 and not line_length and piece.lstrip().startswith("["):
                is_one_row = False
            unescaped = _JSON_ESCAPE.sub("_", piece)
            length = len(unescaped) - 12  # An escape of up to 12 characters may be cut in two.
            line_length += length
            string_length = 0 if '"' in unescaped else string_length + length
            check(string_length, MAX_CELL_LENGTH, "characters in a cell", place, _SHORTEN)
            if is_one_row:
                _check_line(line_length, place)


def _check_line(length: int, place: str) -> None:
    unit = f"characters in a line (and {MAX_CELL_LENGTH:,} in a cell)"
    check(length, MAX_LINE_LENGTH, unit, place, _SHORTEN)


def _pieces_of_long_lines(file: TextIO) -> Iterator[tuple[int, str]]:
    """Each chunk of a large file that has no line break in it, with the number of its line."""
    if _size(file) <= MAX_CELL_LENGTH:
        return
    line = 1
    while chunk := file.read(_CHUNK):
        if chunk.endswith("\\") and (len(chunk) - len(chunk.rstrip("\\"))) % 2:
            chunk += file.read(1)  # Keeps an escaped quote with its backslash.
        if "\n" not in chunk and "\r" not in chunk:
            yield line, chunk
        line += chunk.count("\n")
    file.seek(0)


def count_ahead(file: TextIO, path: Path, are_rows: Iterable[bool], spare: int = 0) -> None:
    """Refuse a file with too many rows in one quick pass, before any is parsed. Then rewind it.

    `are_rows` reads the file, and says of each line whether it counts as a row. It may count up to
    `spare` too many, since titles and the header look like rows.
    """
    if _size(file) > MAX_ROWS:
        counted = sum(islice(filter(None, are_rows), MAX_ROWS + spare + 1))
        check(counted - spare, MAX_ROWS, "rows", path)
        file.seek(0)


def within_limits(rows: Iterable[Row], origin: object) -> Iterator[Row]:
    """Yield the rows, checking the limits on the way: a compressed file's size says little."""
    length = cells = 0
    columns: set[str] = set()
    for count, row in enumerate(rows, start=1):
        columns.update(row.values)
        cells += len(row.values)
        length += _row_length(row)
        if (
            len(columns) > MAX_COLUMNS
            or count > MAX_ROWS
            or cells > MAX_CELLS
            or length > MAX_BYTES
        ):
            check(len(columns), MAX_COLUMNS, "columns", row.place, "Remove some.")
            check(count, MAX_ROWS, "rows", origin)
            check(cells, MAX_CELLS, "cells", origin)
            check(length, MAX_BYTES, "characters", origin)
        yield row


def _row_length(row: Row) -> int:
    values: Any = row.values.values()
    try:  # Most rows hold nothing but short texts.
        if row.flat and (length := sum(map(len, values))) <= MAX_CELL_LENGTH:
            return length
    except TypeError:
        pass
    length = 0
    for name, value in row.values.items():
        if isinstance(value, str) and len(value) <= MAX_CELL_LENGTH:
            length += len(value)
        elif isinstance(value, int | float):
            length += 1
        else:
            length += _checked_length(value, f"{row.place}, column {name!r:.60}")
    return length


def _checked_length(cell: object, place: str) -> int:
    length, depth, level = 0, 0, [cell]
    while level:
        check(depth, MAX_DEPTH, "levels of nesting", place, "Flatten it.")
        inner: list[object] = []
        for value in level:
            length += len(value) if isinstance(value, str | bytes) else 1
            if isinstance(value, dict | list | tuple):
                inner.extend(value.values() if isinstance(value, dict) else value)
        check(length, MAX_CELL_LENGTH, "characters in a cell", place, _SHORTEN)
        level, depth = inner, depth + 1
    return length
