"""Rows as votes between named systems, for `task=rank`.

A file may hold a million votes, so the columns are found once, and each distinct name and winner is
parsed once.
"""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

from dualjudge.data.items import ANY_CATEGORY, Winner
from dualjudge.data.readers.rows import Row, is_blank
from dualjudge.data.shapes import labels
from dualjudge.data.shapes.cells import number, optional_text, read_cell, text
from dualjudge.data.shapes.columns import VOTE_COLUMNS, ColumnFinder, Columns, Role, first_named
from dualjudge.data.shapes.reading import is_total
from dualjudge.data.shapes.system_names import Spellings, system_name
from dualjudge.data.verdict_file import judges_winners
from dualjudge.data.votes import SCORES, VoteList, Votes
from dualjudge.errors import InputError
from dualjudge.text import counted, name_key, printable

Layout = Mapping[Role, str]

_MORE_WINNERS: Mapping[str, Winner] = {
    **dict.fromkeys(("left", "first", "system a", "system 1"), "A"),
    **dict.fromkeys(("right", "second", "system b", "system 2"), "B"),
    **dict.fromkeys(("equal", "same", "both", "neither", "tied", "="), "tie"),
}
_MAX_REMEMBERED = 100_000
_one_hot_columns = lru_cache(labels.one_hot_columns)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([,.'\s]\d{3})+")
_ADVICE = f"Write a system's name, or say what each value means, as in {labels.PAIR_EXAMPLE}."


def to_votes(
    rows: Iterable[Row], columns: Columns, label_map: labels.LabelMap | None = None
) -> tuple[Votes, str]:
    """The votes, and a line on how they were read."""
    if label_map:
        label_map.check(("A", "B", "tie"), labels.PAIR_EXAMPLE)
    reader = _Reader(ColumnFinder(columns, VOTE_COLUMNS, "votes"), label_map)
    for row in rows:
        try:
            reader.add(row)
        except InputError as error:
            if not all(map(is_blank, row.values.values())):
                cause = "this row is a total, and not data. Remove it." if is_total(row) else error
                raise InputError(f"{row.place}: {cause}") from None
    return reader.finish()


@dataclass
class _Winners:
    """Reads a column that gives each winner's side or its name.

    Systems may themselves be named A and B, or 1 and 2. The other rows then show which is meant.
    """

    label_map: labels.LabelMap | None
    reversed_by_name: list[int] = field(default_factory=list)
    """The votes whose winner is one side, and also the name of the system on the other."""
    has_sides: bool = False
    has_names: bool = False

    def score(
        self, parsed: tuple[str, float, str], a: str, b: str, vote: int, column: str
    ) -> float:
        key, side, problem = parsed
        named = 1.0 if key == a.casefold() else 0.0 if key == b.casefold() else None
        if named is None:
            if problem:
                raise InputError(f"the column {column!r} {problem}")
            self.has_sides |= side in (0, 1)
            return side
        self.has_names |= bool(problem)
        if side == 1 - named and a != b and not self.label_map:
            self.reversed_by_name.append(vote)
        return side if side in (0, 1) else named

    def parse(self, value: object) -> tuple[str, float, str]:
        """The text as a name, A's score if it is a side, and else why it is not one."""
        written = optional_text(value)
        key = written.casefold()
        try:
            if self.label_map:
                written = self.label_map.translated(written) or ""
            winner = _MORE_WINNERS.get(name_key(written)) or labels.label(written, _ADVICE)
            return key, SCORES[winner], ""
        except InputError as error:
            return key, math.nan, str(error)


class _Reader:
    def __init__(self, finder: ColumnFinder, label_map: labels.LabelMap | None) -> None:
        self._finder, self._label_map = finder, label_map
        self._layouts: dict[tuple[str, ...], Layout] = {}
        self._winners, self._labels = _Winners(label_map), _Winners(label_map)
        systems, categories = Spellings(), Spellings()
        self._parsers: Mapping[Role, Callable[[object], object]] = {
            "system_a": lambda value: systems[system_name(value)],
            "system_b": lambda value: systems[system_name(value)],
            "winner": self._winners.parse,
            "label": self._labels.parse,
            "category": lambda value: categories[optional_text(value) or ANY_CATEGORY],
            "question": _question,
            "p_a": _probability,
            "length_a": _length,
            "length_b": _length,
            "response_a": _size,
            "response_b": _size,
        }
        self._parsed: dict[Role, dict[object, object]] = {role: {} for role in self._parsers}
        self._votes, self._count, self._note = VoteList(), 0, ""

    def add(self, row: Row) -> None:
        columns = tuple(row.values)
        if not (layout := self._layouts.get(columns)):
            layout = self._layouts[columns] = _layout(self._finder, columns)
        self._note = row.note
        cells: dict[Role, Any] = {}
        for role, column in layout.items():
            value, parsed = row.values[column], self._parsed[role]
            if type(value) in (str, int) and value in parsed:
                cells[role] = parsed[value]
                continue
            cells[role] = read_cell(row, column, self._parsers[role])
            if (
                type(value) in (str, int)
                and len(parsed) < _MAX_REMEMBERED
                and len(str(value)) < 100
            ):
                parsed[value] = cells[role]

        a, b, score, label = cells["system_a"], cells["system_b"], math.nan, math.nan
        if "winner" in cells:
            score = self._winners.score(cells["winner"], a, b, self._count, layout["winner"])
        elif "p_a" not in cells:
            is_marked = partial(read_cell, row, read=labels.is_set)
            score = SCORES[labels.one_hot(_one_hot_columns(columns), is_marked)]
        if math.isnan(score):
            score = cells.get("p_a", math.nan)
        if "label" in cells:
            label = self._labels.score(cells["label"], a, b, self._count, layout["label"])
            if not math.isnan(label) and _is_correction(row):
                score, label = label, math.nan
        lengths = None
        if "length_a" in cells:
            lengths = cells["length_a"], cells["length_b"]
        elif "response_a" in cells:
            lengths = cells["response_a"], cells["response_b"]
        category = cells.get("category", ANY_CATEGORY)
        self._votes.add(a, b, score, cells.get("question"), category, lengths, label)
        self._count += a != b

    def finish(self) -> tuple[Votes, str]:
        votes, notes = self._votes.votes(), [self._note] if self._note else []
        used = {role: name for layout in self._layouts.values() for role, name in layout.items()}
        for role, name in self._finder.named.items():
            if used and role not in used:
                raise InputError(f"data.columns.{role}: no row has a column {name!r}.")
        for winners, scores in ((self._winners, votes.score), (self._labels, votes.label)):
            if not (doubtful := winners.reversed_by_name):
                continue
            if winners.has_names and winners.has_sides:
                raise InputError(
                    "Some winners are given by side and some by name, and the systems' names look "
                    "like sides. Write all the winners one way."
                )
            if winners.has_names:
                scores[doubtful] = 1 - scores[doubtful]
            elif not winners.has_sides:
                notes.append(
                    "the systems' names look like sides, and each winner was read as a side. If "
                    "the winners are names, rename the systems"
                )
        if "question" not in used:
            notes.append("with no question_id, each vote counts as a question of its own")
        roles = (role if name == role else f"{role} = {name!r}" for role, name in used.items())
        sentences = [
            f"Read {counted(len(votes), 'vote')} on {counted(len(votes.systems), 'system')}: "
            + ", ".join(roles)
        ]
        names = dict.fromkeys(name for columns in self._layouts for name in columns)
        read = {*used.values(), *(() if "winner" in used else labels.one_hot_columns(names))}
        if unread := [name for name in names if name not in read]:
            sentences.append(f"Not used: {', '.join(map(repr, unread)):.300}")
        return votes, printable(". ".join([*sentences, *(f"Note: {n}" for n in notes)]) + ".")


def _layout(finder: ColumnFinder, names: Sequence[str]) -> Layout:
    layout = {role: name for role in VOTE_COLUMNS if (name := finder.find(role, names))}
    chosen = {*finder.named, *finder.disabled}
    if (question_id := first_named(names, "questionid")) and "question" not in chosen:
        layout["question"] = question_id
    if (verdicts := judges_winners(names)) and "winner" not in finder.named:
        if "side_a" in names:
            raise InputError(
                "this is the verdicts.csv of preference data, whose sides were shuffled. "
                "The report of that run ranks its systems."
            )
        layout["winner"] = verdicts[-1]
    if (reviewed := first_named(names, "humanlabel")) and "label" not in chosen:
        layout["label"] = reviewed
    for role in ("system_a", "system_b"):
        if role not in layout:
            raise finder.missing(role, names)
    if not (layout.keys() & {"winner", "p_a"} or labels.one_hot_columns(names)):
        if "label" not in layout:
            raise finder.missing("winner", names)
        layout["winner"] = layout.pop("label")
    if ("length_a" in layout) != ("length_b" in layout):
        raise finder.missing("length_b" if "length_a" in layout else "length_a", names)
    if "length_a" in layout or not layout.keys() >= {"response_a", "response_b"}:
        return {role: name for role, name in layout.items() if not role.startswith("response")}
    return layout


def _is_correction(row: Row) -> bool:
    """A label that was picked after seeing the verdict replaces it, and corrects no win rate."""
    column = first_named(row.values, "humanhow", "how")
    return column is not None and name_key(str(row.values[column])) == "picked"


def _probability(value: object) -> float:
    if not (written := optional_text(value)):
        return math.nan
    found = number(written.removesuffix("%"))
    if found is not None and 0 <= (found := found / 100 if written[-1] == "%" else found) <= 1:
        return found
    raise InputError(f"must hold a probability from 0 to 1, not {written!r:.60}.")


def _length(value: object) -> float:
    """A spreadsheet may show 1234 as 1,234 or 1.234, and either is taken for that."""
    if not (written := optional_text(value)):
        return math.nan
    if not written.isdecimal() and _THOUSANDS.fullmatch(written):
        written = re.sub(r"\D", "", written)
    if (found := number(written)) is None or found < 0:
        raise InputError(f"must hold a length such as 250, not {written!r:.60}.")
    return found


def _size(value: object) -> float:
    """A response's length. A list of messages has no plain length, and gives none."""
    return len(text(value)) if isinstance(value, str) else math.nan


def _question(value: object) -> int | None:
    """A hash, since a question's text may be long."""
    written = str(value) if isinstance(value, list | dict) else optional_text(value)
    return hash(written) if written else None
