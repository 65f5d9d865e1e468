"""The blocks that are text in every format: facts, tables, and the links in them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass


class Link(str):
    """Text that the page shows as a link, and that is plain text in every other format.

    It can be a table's cell, a line of facts or the label of a chart's row. It opens the listed
    item with the id `item`, or else the file at `path`, which is relative to the page's folder.
    """

    item: str | None
    path: str | None

    def __new__(cls, text: str, *, item: str | None = None, path: str | None = None) -> "Link":
        link = super().__new__(cls, text)
        link.item, link.path = item, path
        return link


@dataclass(frozen=True, kw_only=True)
class Block:
    detail: bool = False
    """True for a block that the page shows, and that the terminal and Markdown leave out."""
    text_only: bool = False
    """True for a block that the page leaves out, because it has a fuller one."""


@dataclass(frozen=True)
class Facts(Block):
    """Findings, one on each line."""

    label: str
    """A word or two that leads the lines."""
    lines: Sequence[str]
    more_in: str | None = None
    """A file that holds all the lines. With one, the terminal shows only the first few."""


def notes(lines: Iterable[str]) -> Facts:
    """Remarks that only the page has room for."""
    return Facts("", list(lines), detail=True)


@dataclass(frozen=True, kw_only=True)
class Figure(Block):
    """A table or a chart. A format that can't draw a chart shows it as a table."""

    caption: str = ""

    def as_table(self) -> "Table":
        raise NotImplementedError


@dataclass(frozen=True)
class Table(Figure):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: Sequence[int] = (0,)
    """The other columns hold numbers, and are aligned to the right."""
    main_rows: Sequence[int] = ()

    def as_table(self) -> "Table":
        return self

    def long_columns(self) -> list[int]:
        """The columns that hold sentences, which a narrow page can't put side by side."""
        long = {i for row in self.rows for i, cell in enumerate(row) if len(cell) > 40}
        return [i for i in self.text_columns if i in long]
