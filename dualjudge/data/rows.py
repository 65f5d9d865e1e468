"""A row of data, whatever it was read from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """A row's values by column, and where it stands, in words fit for a message."""

    values: Mapping[str, object]
    place: str
    flat: bool = False
    """From a table whose cells are all text, so that a list arrives written out."""


@dataclass(frozen=True)
class BadCell:
    """A cell with no value to read. That is an error only in a column that is used."""

    shown: str
    problem: str

    def __str__(self) -> str:
        return self.shown


def is_blank(value: object) -> bool:
    if isinstance(value, str):
        return not value or value.isspace()
    return value is None or value == [] or (isinstance(value, BadCell) and not value.shown)


def distinct(names: Iterable[str]) -> list[str]:
    """The second `notes` becomes `notes.2`, so that no column hides another."""
    taken: dict[str, int] = {}
    for name in names:
        unique = name
        while unique in taken:
            taken[name] += 1
            unique = f"{name}.{taken[name]}"
        taken[unique] = 1
    return list(taken)
