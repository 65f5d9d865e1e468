"""Files that hold something for each pair's id: a judge's recorded verdicts, or labels."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from dualjudge.data.cells import optional_text, read_cell
from dualjudge.data.labels import label
from dualjudge.data.pairs import Winner
from dualjudge.data.readers import read_rows
from dualjudge.data.rows import Row, is_blank
from dualjudge.data.verdict_file import restored
from dualjudge.errors import InputError
from dualjudge.text import name_key

T = TypeVar("T")

_IDS = ("recordid", "id", "pairid")
_KNOWN = {*_IDS, "margins", "scorea", "scoreb", "label"}
_LARGEST = 1e100  # Its square must still be a number.


@dataclass(frozen=True)
class Recorded:
    """A judge's margins for A. None is one that was unreadable."""

    margins: tuple[float | None, ...]
    ordered: bool
    """One for each order, A first. Or else the one difference of two separate scores."""


def read_recorded(path: Path) -> dict[str, Recorded]:
    found = _by_id(path, _recorded)
    if not found:
        raise InputError(f"{path} holds no verdicts.")
    if len({recorded.ordered for recorded in found.values()}) > 1:
        raise InputError(f"{path} has margins in some rows and scores in others. Keep to one.")
    return found


def read_labels(path: Path) -> dict[str, Winner]:
    """The rows that have one."""
    labels = _by_id(path, lambda cells: cells.read("label", label))
    return {id_: winner for id_, winner in labels.items() if winner}


@dataclass(frozen=True)
class _Cells:
    row: Row
    names: Mapping[str, str]
    """Each column's name, by its plain spelling."""

    def read(self, name: str, read: Callable[[object], T]) -> T:
        if _plain(name) not in self.names:
            raise InputError(f"there is no {name}, only {', '.join(self.row.values):.200}.")
        return read_cell(self.row, self.names[_plain(name)], read)


def _by_id(path: Path, read: Callable[[_Cells], T]) -> dict[str, T]:
    found: dict[str, T] = {}
    for cells in _rows(path):
        try:
            id_ = cells.read(next((n for n in _IDS if n in cells.names), "id"), optional_text)
            if not id_ or id_ in found:
                raise InputError(f"the id {id_!r} is there twice." if id_ else "the id is empty.")
            found[id_] = read(cells)
        except InputError as error:
            raise InputError(f"{cells.row.place}: {error}") from None
    return found


def _rows(path: Path) -> Iterator[_Cells]:
    for row in read_rows(path, expected=lambda name: _plain(name) in _KNOWN):
        if not all(map(is_blank, row.values.values())):
            names = {_plain(name): name for name in row.values}
            written_by_us = row.flat and "recordid" in names
            yield _Cells(Row(restored(row.values), row.place) if written_by_us else row, names)


def _recorded(cells: _Cells) -> Recorded:
    if "margins" in cells.names:
        return Recorded(cells.read("margins", _margins), ordered=True)
    if not {"scorea", "scoreb"} <= cells.names.keys():
        raise InputError("a judge's row needs margins, or else score_a and score_b.")
    a, b = cells.read("score_a", _number), cells.read("score_b", _number)
    return Recorded((None if a is None or b is None else a - b,), ordered=False)


def _margins(value: object) -> tuple[float | None, ...]:
    try:
        listed = json.loads(value) if isinstance(value, str) else value
    except ValueError:
        listed = None
    if not (isinstance(listed, list) and 1 <= len(listed) <= 2):
        raise InputError(f"must list a margin for each order, as in [0.5, -1], not {value!r:.60}.")
    return tuple(map(_number, listed))


def _number(value: object) -> float | None:
    text = optional_text(value)
    try:
        number = float(text or "nan")
    except ValueError:
        number = math.inf
    if abs(number) > _LARGEST:
        raise InputError(f"must hold a number such as 0.5, or null, not {text!r:.60}.")
    return None if math.isnan(number) else number


def _plain(name: str) -> str:
    return name_key(name).replace(" ", "")
