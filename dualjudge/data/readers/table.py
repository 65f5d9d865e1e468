"""What CSV and xlsx share: finding the header among lines of cells, and naming cells by it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import chain, islice, zip_longest

from dualjudge.data.readers import limits
from dualjudge.data.readers.rows import BadCell, Row, distinct, is_blank
from dualjudge.data.verdict_file import judges_winners, restored
from dualjudge.errors import InputError
from dualjudge.text import counted


class Known(IntEnum):
    """What kind of column a name stands for."""

    NO = 0
    OTHER = 1
    RESPONSE = 2
    """The data can't do without it, so a line that has such a name may well be the header."""


Expected = Callable[[str], int]
"""Gives a column name's `Known` value. False and true serve for the first two."""

MAX_HEADER_LINE = 50
"""The header must be within this many lines of the top, not counting empty ones."""
_ENOUGH_NAMES = 3  # A line with this many known names is a header, even if a later one has more.
_FENCE = "```"  # Around a table that was copied from Markdown.
_MISSING = BadCell("", "is missing: the row ends too soon. Look for an unquoted line break.")


@dataclass(slots=True)  # Making a frozen one takes longer than parsing its line.
class Line:
    cells: Sequence[str | BadCell]
    place: str
    number: int
    """Its row's number in a spreadsheet."""

    @property
    def filled(self) -> int:
        return sum(not is_blank(cell) for cell in self.cells)

    @property
    def names(self) -> list[str]:
        return list(map(_name, self.cells))

    def header_score(self, expected: Expected) -> int:
        """How many known column names the line holds, up to `_ENOUGH_NAMES`."""
        return min(sum(bool(expected(name)) for name in set(self.names)), _ENOUGH_NAMES)

    def names_a_response(self, expected: Expected) -> bool:
        return Known.RESPONSE in map(expected, self.names)


@dataclass(frozen=True)
class Table:
    header: Line
    body: Iterator[Line]
    has_rows: bool
    above: Sequence[Line]
    """The lines that were taken for a title or notes."""
    known_names: int
    """The header's `header_score`."""

    @classmethod
    def find(cls, lines: Iterable[Line], expected: Expected) -> "Table | None":
        """The header is the first line with the most known names, or else the first wide line."""
        filled = (line for line in lines if not all(map(is_blank, line.cells)))
        head = list(islice(filled, MAX_HEADER_LINE))
        if not head:
            return None
        width = max(line.filled for line in head)
        ranks = [(line.header_score(expected), 2 * line.filled > width) for line in head]
        at = _earliest_header(head[: ranks.index(max(ranks)) + 1], expected)
        header, *rest = head[at:]
        return cls(
            header, chain(rest, filled), bool(rest), head[:at], header.header_score(expected)
        )

    def rows(self, *, gridded: bool) -> Iterator[Row]:
        """`gridded` is true for a workbook, where the length of a line says nothing of quoting."""
        self._refuse_rows_above()
        note = ""
        if self.above:
            skipped = counted(len(self.above), "line")
            note = f"the header is row {self.header.number}, so {skipped} above it went unread"
        names = self.header.names
        positions = [i for i, name in enumerate(names) if name]
        limits.check(len(positions), limits.MAX_COLUMNS, "columns", self.header.place)
        columns = dict(zip(positions, distinct(names[i] for i in positions), strict=True))
        is_verdict_file = bool(judges_winners(names))
        is_fenced = any(line.names[0].startswith(_FENCE) for line in self.above)
        keys, is_plain = list(columns.values()), len(columns) == len(names) and not is_verdict_file
        unusual = {"", _FENCE, *(name.casefold() for name in names)}
        for line in self.body:
            cells = line.cells
            # Nearly every row needs none of the checks below, which take most of the reading time.
            if is_plain and len(cells) == len(keys) and _name(cells[0]).casefold() not in unusual:
                yield Row(dict(zip(keys, cells, strict=True)), line.place, True, note)
                continue
            if is_fenced and line.names == [_FENCE]:
                continue
            if not gridded:
                _check_width(line, len(names), positions[-1] + 1)
            absent = "" if gridded else _MISSING
            values = {name: cells[i] if i < len(cells) else absent for i, name in columns.items()}
            # Skip a note beside the table, and the header of a second file that was appended.
            if all(map(is_blank, values.values())) or _repeats_header(line, names):
                continue
            for i, cell in enumerate(cells):
                if cell and i not in columns:
                    values.setdefault(f"column {i + 1}", cell)
            yield Row(restored(values) if is_verdict_file else values, line.place, True, note)

    def _refuse_rows_above(self) -> None:
        """Wide lines right above the header suggest that it is a data row with familiar words."""
        header, last_two = self.header, self.above[-2:]
        is_adjacent = len(last_two) == 2 and last_two[0].number == header.number - 2
        # Notes such as "Author, Ann" have two cells. They pass only above a clear header.
        wide = max(header.filled, 3 if self.known_names > 1 else 2)
        if is_adjacent and all(line.filled >= wide for line in last_two):
            raise InputError(
                f"{header.place} looks like the header, but the lines above it look like data. "
                "Remove them if they are notes. If the header is among them, name its columns "
                "with data.columns."
            )


def _earliest_header(lines: Sequence[Line], expected: Expected) -> int:
    """The header's index, where the last of `lines` has the most known names.

    A data row can hold words such as `answer` and `label`. So an earlier line wins if it names a
    response and is as wide. If a blank line comes before the last, as it does after notes, the
    earlier line also needs a second known name.
    """
    best = lines[-1]
    follows_a_blank = len(lines) > 1 and lines[-2].number < best.number - 1
    for index, line in enumerate(lines):
        could_be_header = line.names_a_response(expected) and line.filled >= best.filled
        if could_be_header and (not follows_a_blank or line.header_score(expected) > 1):
            return index
    return len(lines) - 1


def _check_width(line: Line, width: int, named: int) -> None:
    if len(line.cells) > width and not all(map(is_blank, line.cells[named:])):
        raise InputError(
            f"{line.place}: {len(line.cells)} cells, and the header has {width}. "
            "Put double quotes around a cell that holds the separator."
        )


def _repeats_header(line: Line, header: list[str]) -> bool:
    """Whether the line is the header again, in any letter case."""
    plain = [name.casefold() for name in header]
    if len(header) < 2 or _name(line.cells[0]).casefold() not in plain:
        return False
    names = [name.casefold() for name in line.names]
    if all(a == b for a, b in zip_longest(names, plain, fillvalue="")):
        return True
    if set(names) - {""} == set(plain) - {""}:
        raise InputError(
            f"{line.place}: a second header, with the columns in another order. "
            "Put both parts in one order, or in files of their own."
        )
    return False


def _name(cell: str | BadCell) -> str:
    return str(cell).replace("\ufeff", "").strip()
