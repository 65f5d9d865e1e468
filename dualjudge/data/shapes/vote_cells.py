"""What the cells of a vote mean. Most of them repeat, so each distinct value is parsed once."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dualjudge.data.items import Winner
from dualjudge.data.readers.rows import Row
from dualjudge.data.shapes import labels
from dualjudge.data.shapes.cells import number, optional_text, read_cell, text
from dualjudge.data.votes import SCORES
from dualjudge.errors import InputError
from dualjudge.text import name_key

Parser = Callable[[Any], Any]

_MORE_WINNERS: Mapping[str, Winner] = {
    **dict.fromkeys(("left", "first", "system a", "system 1"), "A"),
    **dict.fromkeys(("right", "second", "system b", "system 2"), "B"),
    **dict.fromkeys(("equal", "same", "both", "neither", "tied", "="), "tie"),
}
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([,.'\s]\d{3})+")
_ADVICE = f"Write a system's name, or say what each value means, as in {labels.PAIR_EXAMPLE}."


def parsed(rows: Sequence[Row], column: str, parse: Parser) -> list[Any]:
    try:
        return [parse(row.values[column]) for row in rows]
    except (InputError, TypeError):  # Again, with no cache (a list is no key), for the message.
        return [read_cell(row, column, getattr(parse, "__wrapped__", parse)) for row in rows]


def cached(parse: Parser) -> Parser:
    return lru_cache(maxsize=2**15, typed=True)(parse)


@dataclass
class Winners:
    """Reads a column that gives each winner's side or its name.

    Systems may themselves be named A and B, or 1 and 2. The other rows then show which is meant.
    """

    label_map: labels.LabelMap | None
    has_sides: bool = False
    has_names: bool = False

    def __post_init__(self) -> None:
        self._parse = cached(self._meanings)

    def scores(
        self, rows: Sequence[Row], column: str, systems: Mapping[str, int], a: Any, b: Any
    ) -> NDArray[np.float64]:
        """A's scores twice: with a winner that could be either read as a side, and as a name."""
        keys, sides, problems = zip(*parsed(rows, column, self._parse), strict=True)
        side, is_no_side = np.array(sides), np.array(list(map(bool, problems)))
        named = np.array([systems.get(key, -1) for key in keys])
        is_name, is_side = (named == a) | (named == b), np.isin(side, (0, 1))
        if (unknown := is_no_side & ~is_name).any():
            raise InputError(f"the column {column!r} {problems[unknown.argmax()]}")
        self.has_names |= bool(is_no_side.any())
        self.has_sides |= bool((is_side & ~is_name).any())
        by_side = np.where(is_no_side, named == a, side)
        by_name = np.where(is_name & is_side & (a != b), named == a, by_side)
        return np.array([by_side, by_side if self.label_map else by_name])

    def settled(self, scores: NDArray[np.float64], notes: dict[str, None]) -> NDArray[np.float64]:
        """One of the two readings, once all the rows have been seen."""
        if not np.array_equal(scores[0], scores[1], equal_nan=True):
            if self.has_names and self.has_sides:
                raise InputError(
                    "Some winners are given by side and some by name, and the systems' names look "
                    "like sides. Write all the winners one way."
                )
            if not (self.has_names or self.has_sides):
                note = "the systems' names look like sides, and each winner was read as a side"
                notes[f"{note}. If the winners are names, rename the systems"] = None
        return np.array(scores[int(self.has_names)])

    def _meanings(self, value: object) -> tuple[str, float, str]:
        """The cell as a name, A's score if the cell is a side, and else why it is not one."""
        written = optional_text(value)
        try:
            side = (self.label_map.translated(written) or "") if self.label_map else written
            winner = _MORE_WINNERS.get(name_key(side)) or labels.label(side, _ADVICE)
            return name_key(written), SCORES[winner], ""
        except InputError as error:
            return name_key(written), math.nan, str(error)


_is_set = cached(labels.is_set)


def one_hot_scores(rows: Sequence[Row], columns: Mapping[str, Winner]) -> list[float]:
    marks = zip(*(parsed(rows, column, _is_set) for column in columns), strict=True)
    by_name = (dict(zip(columns, marked, strict=True)) for marked in marks)
    return [SCORES[labels.one_hot(columns, marked.__getitem__)] for marked in by_name]


def probability(value: object) -> float:
    if not (written := optional_text(value)):
        return math.nan
    found, whole = number(written.removesuffix("%")), 100 if written.endswith("%") else 1
    if found is None or not 0 <= found <= whole:
        raise InputError(f"must hold a probability from 0 to 1, not {written!r:.60}.")
    return found / whole


@cached
def length(value: object) -> float:
    """A spreadsheet may show 1234 as 1,234 or 1.234, and either is taken for that."""
    if not (written := optional_text(value)):
        return math.nan
    if isinstance(value, str) and _THOUSANDS.fullmatch(written):
        written = re.sub(r"\D", "", written)
    if (found := number(written)) is None or found < 0:
        raise InputError(f"must hold a length such as 250, not {written!r:.60}.")
    return found


def response_length(value: object) -> float:
    """A list of messages has no plain length, and gives none."""
    return len(text(value)) if isinstance(value, str) else math.nan


def question_hash(value: object) -> int:
    """0 for an empty cell. A question's text may be too long to keep."""
    if isinstance(value, str):
        return hash(value.strip())
    return hash(str(value) if isinstance(value, list | dict) else optional_text(value))


@cached
def is_picked(value: object) -> bool:
    return name_key(str(value)) == "picked"
