"""A row of data, whatever it was read from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Row:
    """A row's values by column. `place` says where the row is, for error messages."""

    values: Mapping[str, object]
    place: str
    flat: bool = False
    """True in CSV and xlsx, where every cell is text, so that a list arrives as JSON or Python."""
    note: str = ""
    """Something that the reader did and the user should know, such as skipping lines."""


@dataclass(frozen=True)
class BadCell:
    """A cell that can't be read, such as `#N/A`. It is an error only if its column is used."""

    shown: str
    problem: str

    def __str__(self) -> str:
        return self.shown


def suffix_of(path: Path) -> str:
    """In lower case, and without a final `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_blank(value: object) -> bool:
    if isinstance(value, str):
        return not value or value.isspace()
    return value is None or value == [] or (isinstance(value, BadCell) and not value.shown)


def distinct(names: Iterable[str]) -> list[str]:
    """Make column names unique: the second `notes` becomes `notes.2`."""
    taken: dict[str, int] = {}
    for name in names:
        unique = name
        while unique in taken:
            taken[name] += 1
            unique = f"{name}.{taken[name]}"
        taken[unique] = 1
    return list(taken)
