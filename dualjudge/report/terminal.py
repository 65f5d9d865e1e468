"""What every summary is printed with."""

import re
from collections.abc import Iterable, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

MAX_CATEGORIES = 20
_MAX_LISTED = 5
_LABEL_WIDTH = 8
_GUTTER = 3  # Between columns.
_STANDING_STYLES = {"better": "green", "worse": "red", "can't tell": "yellow"}

Cell = str | Text


class Terminal:
    """Everything goes through `styled`, so users' and models' text is never markup or an escape."""

    def __init__(self) -> None:
        self._console = Console(highlight=False)

    def heading(self, *parts: str) -> None:
        self._console.print(Text.assemble(("DualJudge  ", "bold"), styled(" · ".join(parts))))

    def gap(self) -> None:
        self._console.print()

    def say(self, message: str, style: str = "", wrap: bool = True) -> None:
        self.gap()
        self._console.print(
            styled(message, style), soft_wrap=not (wrap and self._console.is_terminal)
        )

    def fact(self, label: str, value: str) -> None:
        """A labelled line. It is never wrapped, so that a path can be copied whole."""
        indented = value.replace("\n", "\n" + " " * _LABEL_WIDTH)
        line = Text.assemble((label.ljust(_LABEL_WIDTH), "bold"), styled(indented))
        self._console.print(line, soft_wrap=True)

    def listed(self, label: str, items: Iterable[str], file: str = "results.json") -> None:
        """The first few, if there are any. `file` has the others."""
        lines = list(items)
        if len(lines) > _MAX_LISTED + 1:
            lines[_MAX_LISTED:] = [f"and {len(lines) - _MAX_LISTED:,} more in {file}"]
        if lines:
            self.fact(label, "\n".join(lines))

    def more(self, categories: int, file: str) -> None:
        if categories > MAX_CATEGORIES:
            self._console.print(f"and {categories - MAX_CATEGORIES:,} more in {file}")

    def table(
        self, header: Sequence[str], rows: Iterable[Sequence[Cell]], left: Iterable[int] = (0,)
    ) -> None:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for index, title in enumerate(header):
            if index in left:
                table.add_column(styled(title), overflow="fold")
            else:
                table.add_column(styled(title), justify="right", no_wrap=True)
        for row in rows:
            table.add_row(*(cell if isinstance(cell, Text) else styled(cell) for cell in row))
        self.gap()
        self._console.print(table)

    def wide_table(self, header: Sequence[str], rows: Sequence[Sequence[str]], left: int) -> None:
        """In as many parts as the width takes, each led by the first column. `left` are text."""
        widths = [
            max(map(cell_len, column)) + _GUTTER for column in zip(header, *rows, strict=True)
        ]
        parts = [[0]]
        for column in range(1, len(header)):
            taken = sum(widths[other] for other in (*parts[-1], column)) - _GUTTER
            if taken > self._console.width and len(parts[-1]) > 1:
                parts.append([0])
            parts[-1].append(column)
        for part in parts:
            cells = [[row[column] for column in part] for row in (header, *rows)]
            self.table(cells[0], cells[1:], [i for i, column in enumerate(part) if column < left])


def styled(text: str, style: str = "") -> Text:
    return Text(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text), style)


def standing_cell(standing: str | None) -> Text:
    return styled(standing, _STANDING_STYLES[standing]) if standing else styled("")
