"""Rows as votes between named systems, for `task=rank`.

A file may hold a million votes, so they are read a batch of rows and a column at a time.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dualjudge.data.items import ANY_CATEGORY
from dualjudge.data.readers.rows import Row, is_blank
from dualjudge.data.shapes import labels, vote_cells
from dualjudge.data.shapes.cells import optional_text
from dualjudge.data.shapes.columns import VOTE_COLUMNS, ColumnFinder, Columns, Role, first_named
from dualjudge.data.shapes.fields import Layout
from dualjudge.data.shapes.reading import is_total
from dualjudge.data.shapes.system_names import system_name
from dualjudge.data.shapes.vote_cells import Parser, Winners, cached, parsed
from dualjudge.data.verdict_file import judges_winners
from dualjudge.data.votes import Gap, Votes, check_system_count
from dualjudge.errors import InputError
from dualjudge.text import counted, name_key, printable

_BATCH = 500  # Rows, which may hold whole responses.


def to_votes(
    rows: Iterable[Row], columns: Columns, label_map: labels.LabelMap | None = None
) -> tuple[Votes, str]:
    """The votes, and a line on how they were read."""
    if label_map:
        label_map.check(("A", "B", "tie"), labels.PAIR_EXAMPLE)
    reader = _Reader(ColumnFinder(columns, VOTE_COLUMNS, "votes"), label_map)
    filled = (row for row in rows if not all(map(is_blank, row.values.values())))
    while batch := list(islice(filled, _BATCH)):
        by_columns = defaultdict[tuple[str, ...], list[Row]](list)  # They can differ in JSON.
        for row in batch:
            by_columns[tuple(row.values)].append(row)
        for names, alike in by_columns.items():
            reader.add(alike, names)
    votes = reader.votes()
    return votes, reader.how_read(votes)


class _Numbering:
    """Numbers the names as they first appear. `GPT-4` and `gpt-4` are one, as first spelt."""

    def __init__(self, read: Parser) -> None:
        self.names: list[str] = []
        self.by_key: dict[str, int] = {}
        self.number = cached(lambda value: self._number(read(value)))

    def _number(self, name: str) -> int:
        if self.by_key.setdefault(name_key(name), len(self.names)) == len(self.names):
            self.names.append(name)
        return self.by_key[name_key(name)]


class _Reader:
    def __init__(self, finder: ColumnFinder, label_map: labels.LabelMap | None) -> None:
        self._finder, self._layouts = finder, dict[tuple[str, ...], Layout]()
        self._systems = _Numbering(system_name)
        self._categories = _Numbering(lambda value: optional_text(value) or ANY_CATEGORY)
        self._winners, self._labels = Winners(label_map), Winners(label_map)
        self._batches = defaultdict[str, list[NDArray[Any]]](list)
        self._notes: dict[str, None] = {}

    def add(self, rows: Sequence[Row], names: tuple[str, ...]) -> None:
        """Where a batch can't be read, its rows are read one by one, to find the place."""
        try:
            for name, array in self._arrays(rows, names).items():
                self._batches[name].append(array)
        except InputError as error:
            for row in rows if len(rows) > 1 else ():
                self.add([row], names)
            cause = "this row is a total, and not data. Remove it." if is_total(rows[0]) else error
            raise InputError(f"{rows[0].place}: {cause}") from None
        self._notes[rows[0].note] = None

    def _arrays(self, rows: Sequence[Row], names: tuple[str, ...]) -> Mapping[str, NDArray[Any]]:
        if not (layout := self._layouts.get(names)):
            layout = self._layouts[names] = _layout(self._finder, names)

        def column(role: Role, parse: Parser) -> NDArray[Any]:
            if role in layout:
                return np.array(parsed(rows, layout[role], parse))
            return np.full(len(rows), parse(None))

        def winners(role: Role, reader: Winners) -> NDArray[Any]:
            if role in layout:
                return reader.scores(rows, layout[role], self._systems.by_key, a, b)
            return np.full((2, len(rows)), math.nan)

        a, b = column("system_a", self._systems.number), column("system_b", self._systems.number)
        check_system_count(len(self._systems.names))
        score, label = winners("winner", self._winners), winners("label", self._labels)
        if not layout.keys() & {"winner", "p_a"}:
            score[:] = vote_cells.one_hot_scores(rows, labels.one_hot_columns(names))
        score = np.where(np.isnan(score), column("p_a", vote_cells.probability), score)
        if how := first_named(names, "humanhow", "how"):
            # A label that was picked after seeing the verdict replaces it, and is not random.
            picked = np.array(parsed(rows, how, vote_cells.is_picked)) & ~np.isnan(label)
            score, label = np.where(picked, label, score), np.where(picked, math.nan, label)
        if "length_a" in layout:
            one, other = (column(role, vote_cells.length) for role in ("length_a", "length_b"))
        else:
            one = column("response_a", vote_cells.response_length)
            other = column("response_b", vote_cells.response_length)
        return {
            "a": a,
            "b": b,
            "question": column("question", vote_cells.question_hash),
            "category": column("category", self._categories.number),
            "score": score,
            "longer": (one - other) / np.where(one + other == 0, 1, one + other),
            "label": label,
        }

    def votes(self) -> Votes:
        if not self._batches:
            raise InputError("The data holds no votes.")
        for role, name in self._finder.named.items():
            if not any(role in layout for layout in self._layouts.values()):
                raise InputError(f"data.columns.{role}: no row has a column {name!r}.")
        read = {name: np.concatenate(parts, axis=-1) for name, parts in self._batches.items()}
        score = self._winners.settled(read["score"], self._notes)
        alone = np.arange(1, len(score) + 1)
        questions = np.where(read["question"] == 0, alone, read["question"])
        votes = Votes(
            tuple(self._systems.names),
            tuple(self._categories.names),
            a=read["a"].astype(np.int32),
            b=read["b"].astype(np.int32),
            question=np.unique(questions, return_inverse=True)[1].astype(np.int32),
            category=read["category"].astype(np.int32),
            gap=np.where(np.isnan(score), Gap.FAILED.value, 0).astype(np.int32),
            score=score,
            longer=read["longer"],
            label=self._labels.settled(read["label"], self._notes),
            left_out=int(np.count_nonzero(read["a"] == read["b"])),
        )
        return votes[votes.a != votes.b] if votes.left_out else votes

    def how_read(self, votes: Votes) -> str:
        used = {role: name for layout in self._layouts.values() for role, name in layout.items()}
        roles = (role if name == role else f"{role} = {name!r}" for role, name in used.items())
        systems = counted(len(votes.systems), "system")
        sentences = [f"Read {counted(len(votes), 'vote')} on {systems}: {', '.join(roles)}"]
        names = dict.fromkeys(name for columns in self._layouts for name in columns)
        read = {*used.values(), first_named(names, "humanhow", "how")}
        if not used.keys() & {"winner", "p_a"}:
            read |= labels.one_hot_columns(names).keys()
        if unread := [name for name in names if name not in read]:
            sentences.append(f"Not used: {', '.join(map(repr, unread)):.300}")
        if "question" not in used:
            sentences.append("With no question_id, each vote counts as a question of its own")
        sentences += [f"Note: {note}" for note in self._notes if note]
        return printable(". ".join(sentences) + ".")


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
