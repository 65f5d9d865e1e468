"""What CSV and xlsx share: finding the header among lines of cells, and naming cells by it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

from dualjudge.data import limits
from dualjudge.data.rows import BadCell, Row, distinct, is_blank
from dualjudge.data.verdict_file import judges_winners, restored
from dualjudge.errors import InputError

Expected = Callable[[str], bool]

HEAD = 50
"""The header is among this many lines, not counting empty ones."""
_CONVINCING = 3  # No title holds as many column names, so a later line with more doesn't win.
_MISSING = BadCell("", "is missing: the row ends too soon. Look for an unquoted line break.")


@dataclass(frozen=True)
class Line:
    cells: Sequence[str | BadCell]
    place: str

    @property
    def filled(self) -> int:
        return sum(not is_blank(cell) for cell in self.cells)

    @property
    def names(self) -> list[str]:
        return list(map(_name, self.cells))

    def likeness(self, expected: Expected) -> int:
        """How much it looks like a header."""
        return min(sum(map(expected, set(self.names))), _CONVINCING)


@dataclass(frozen=True)
class Table:
    header: Line
    body: Iterator[Line]
    has_rows: bool

    @classmethod
    def find(cls, lines: Iterable[Line], expected: Expected) -> "Table | None":
        """Its header is the first line with the most expected names, else the first wide one."""
        filled = (line for line in lines if not all(map(is_blank, line.cells)))
        head = list(islice(filled, HEAD))
        if not head:
            return None
        width = max(line.filled for line in head)
        ranks = [(line.likeness(expected), 2 * line.filled > width) for line in head]
        header, *rest = head[ranks.index(max(ranks)) :]
        return cls(header, chain(rest, filled), bool(rest))

    def rows(self, *, gridded: bool) -> Iterator[Row]:
        """In a `gridded` table a cell can't slip sideways, so a line's length means nothing."""
        names = self.header.names
        positions = [i for i, name in enumerate(names) if name]
        limits.check(len(positions), limits.MAX_COLUMNS, "columns", self.header.place)
        columns = dict(zip(positions, distinct(names[i] for i in positions), strict=True))
        is_verdict_file = bool(judges_winners(names))
        for line in self.body:
            cells = line.cells
            if not gridded:
                _check_width(line, len(names), positions[-1] + 1)
            absent = "" if gridded else _MISSING
            values = {name: cells[i] if i < len(cells) else absent for i, name in columns.items()}
            # A note in the margin is no row. Nor is the header of a second file, joined on.
            if all(map(is_blank, values.values())) or _repeats(line, names):
                continue
            for i, cell in enumerate(cells):
                if cell and i not in columns:
                    values.setdefault(f"column {i + 1}", cell)
            yield Row(restored(values) if is_verdict_file else values, line.place, flat=True)


def _check_width(line: Line, width: int, named: int) -> None:
    if len(line.cells) > width and not all(map(is_blank, line.cells[named:])):
        raise InputError(
            f"{line.place}: {len(line.cells)} cells, and the header has {width}. "
            "Put double quotes around a cell that holds the separator."
        )


def _repeats(line: Line, header: list[str]) -> bool:
    """Whether it is the header again, in any letter case."""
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
