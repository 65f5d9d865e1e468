"""CSV and TSV, with whichever separator the header uses."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from dualjudge.data.readers.limits import MAX_CELL_LENGTH, count_ahead, refuse_long_lines
from dualjudge.data.readers.rows import Row, suffix_of
from dualjudge.data.readers.table import MAX_HEADER_LINE, Expected, Line, Table
from dualjudge.errors import InputError

_SEPARATORS = ",\t;|"
_EMPTY_LINE_CHARACTERS = _SEPARATORS + '" \r\n'
_DECLARED = re.compile(r'\ufeff?"?sep=([^"\r\n])"?[,;\s]*', re.I)  # Excel's own first line.
_QUOTING = 'Put double quotes around the whole cell, and write each quote inside it as "".'


@dataclass(frozen=True)
class _Dialect:
    separator: str
    spaced: bool = False
    """Whether a space follows each separator, as in a file typed by hand."""
    title_lines: int = 0
    """How many lines at the top are plain text, in which a quote has no meaning."""


@dataclass(frozen=True)
class _Guess:
    """A dialect, and the header that it gives."""

    dialect: _Dialect
    header: Line
    score: int
    starts: Sequence[int]
    """The line on which each row starts."""

    @property
    def line(self) -> int:
        return self.starts[self.header.number - 1]


def delimited_rows(file: TextIO, path: Path, expected: Expected) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))
    refuse_long_lines(file, path)
    count_ahead(file, path, _row_ends(file), spare=MAX_HEADER_LINE)
    head = _head(file)
    separators = ("\t" if suffix_of(path) == ".tsv" else "") + _SEPARATORS
    if head and (declared := _DECLARED.fullmatch(head[0])):
        separators, head[0] = declared[1], "\n"
    dialect = _dialect(head, separators, path, expected)
    if table := Table.find(_lines(chain(head, file), dialect, path), expected):
        yield from table.rows(gridded=False)


def _row_ends(file: TextIO) -> Iterator[bool]:
    """For each line, whether it holds anything and ends outside quotes."""
    quoted = False
    for line in file:
        quoted ^= line.count('"') % 2 == 1
        yield not quoted and bool(line.strip(_EMPTY_LINE_CHARACTERS))


def _head(file: TextIO) -> list[str]:
    """The lines that may hold the header."""
    head, filled = [], 0
    while filled < MAX_HEADER_LINE and (line := file.readline()):
        head.append(line)
        filled += bool(line.strip(_EMPTY_LINE_CHARACTERS))
    return head


def _dialect(head: Sequence[str], separators: str, path: Path, expected: Expected) -> _Dialect:
    """The dialect that gives the best header. Data rows are no guide: text is full of commas."""
    guesses = [guess for each in separators for guess in _guesses(head, each, path, expected)]
    if not guesses:
        return _Dialect(separators[0])
    best = max(guesses, key=lambda guess: (guess.score, guess.header.filled))
    # A response may itself hold a table, whose header must not beat the file's own.
    for guess in sorted(guesses, key=lambda guess: guess.line):
        is_above = guess.line < best.line and guess.header.names_a_response(expected)
        if is_above and (guess.score > 1 or best.line not in guess.starts):
            return guess.dialect
    return best.dialect


def _guesses(
    head: Sequence[str], separator: str, path: Path, expected: Expected
) -> Iterator[_Guess]:
    """The header under this separator. After a quoting error, that line is tried as a title."""
    dialect = _Dialect(separator)
    while dialect.title_lines < len(head):
        starts = [1]
        lines: list[Line] = []
        with suppress(InputError):  # A real error is raised again when the rows are read.
            lines.extend(_lines(head, dialect, path, starts))
        if table := Table.find(lines, expected):
            header, score = table.header, table.header.header_score(expected)
            is_convincing = score > 1 or header.names_a_response(expected)
            if not dialect.title_lines or (is_convincing and header.number > dialect.title_lines):
                first, *later = (str(cell).startswith(" ") for cell in header.cells if cell)
                spaced = replace(dialect, spaced=not first and set(later) == {True})
                yield _Guess(spaced, header, score, starts)
            if score > 1:
                return
        if not dialect.title_lines < starts[-1] < MAX_HEADER_LINE:
            return
        dialect = _Dialect(separator, title_lines=starts[-1])


def _lines(
    text: Iterable[str], dialect: _Dialect, path: Path, starts: list[int] | None = None
) -> Iterator[Line]:
    """`starts` collects, after each row, the number of the line on which the next one starts."""
    text = iter(text)
    titles = [title.replace('"', "") for title in islice(text, dialect.title_lines)]
    reader = csv.reader(
        chain(titles, text),
        delimiter=dialect.separator,
        skipinitialspace=dialect.spaced,
        strict=True,
    )
    row = line = 1

    def place() -> str:
        """Give both numbers: a spreadsheet shows rows, and a text editor shows lines."""
        return f"{path}, row {row}" + (f" (line {line})" if line != row else "")

    try:
        for cells in reader:
            yield Line(cells, place(), row)
            row, line = row + 1, reader.line_num + 1
            if starts is not None:
                starts.append(line)
    except csv.Error as error:
        raise InputError(f"{place()}: {_cause(str(error), reader.line_num)}") from None


def _cause(error: str, line: int) -> str:
    if "field limit" in error:
        return (
            f"over the limit of {MAX_CELL_LENGTH:,} characters in a cell. "
            "Shorten it, or look for a quote that is never closed."
        )
    if "end of data" in error:
        return f"a quote opens and is never closed. {_QUOTING}"
    if "expected after" in error:
        return f"a quote is left open, or text follows its close on line {line}. {_QUOTING}"
    return f"not valid CSV ({error})."
