"""Matching each system's recorded answers to the questions: by id, or else by the question."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from dualjudge.data import ANY_CATEGORY, LazyList, Row, disk_list
from dualjudge.data.readers import read_rows
from dualjudge.data.shapes.columns import Columns, expected_names, first_named
from dualjudge.errors import InputError
from dualjudge.systems.definitions import System
from dualjudge.systems.questions import MISSING, Answer, Question
from dualjudge.systems.reading import Entry, EntryReader, answer_in
from dualjudge.systems.recorded import Column, RecordedFile
from dualjudge.text import clipped, counted, digest, name_key

_QUESTIONS = ""  # Stands for the file of questions, among the names of the systems.
_WHERE_ARE_QUESTIONS = "Give the questions with data=file data.path=FILE."


@dataclass(frozen=True)
class Joined:
    questions: Sequence[Question]
    how_read: str
    warnings: Sequence[str]
    """What didn't join, and what the judge won't see."""


def join(
    systems: Mapping[str, System],
    questions: Iterable[Row] | None,
    columns: Columns,
    encoding: str = "utf-8-sig",
    spill_to: Path | None = None,
) -> Joined:
    """With no rows of `questions`, the questions are all those that any system's file has."""
    reader, table = EntryReader(columns), _Table(systems)
    if questions is not None:
        table.add(_QUESTIONS, disk_list(reader.questions(questions), spill_to))
    for name, system in systems.items():
        if isinstance(system, RecordedFile):
            named = {**columns, "response": system.column or columns.get("response")}
            rows = read_rows(system.path, encoding, expected=expected_names(named))
            table.add(name, disk_list(reader.answers(rows, system.column), spill_to))
    used = set(map(name_key, reader.used))
    for role, column in columns.items():
        if column not in (None, "none", "") and name_key(str(column)) not in used:
            raise InputError(f"data.columns.{role}: no row has a column {column!r}.")
    table.check()
    joins = " and ".join(f"by {way}" for way in sorted(table.joined_by))
    how_read = f"Read {counted(len(table.rows), 'question')}" + (
        f", joined {joins}." if joins else "."
    )
    notes = list(reader.notes)
    if unread := [
        name for name in reader.seen if name not in {*reader.used, *table.columns.values()}
    ]:
        notes.append(f"Other columns: {clipped(', '.join(unread), 120)}.")
    return Joined(
        LazyList(range(len(table.rows)), lru_cache(maxsize=2)(table.question)),
        " ".join([how_read, *notes]),
        list(table.warnings),
    )


@dataclass
class _Table:
    """For each question, which row of each file belongs to it. The texts stay on disk."""

    systems: Mapping[str, System]
    files: dict[str, Sequence[Entry]] = field(default_factory=dict)
    rows: list[dict[str, int]] = field(default_factory=list)
    joined_by: set[str] = field(default_factory=set)
    warnings: dict[str, None] = field(default_factory=dict)
    _by_id: dict[str, int] = field(default_factory=dict)
    _by_text: dict[str, int | None] = field(default_factory=dict)
    """By the text's hash. None where several ids share the text."""
    columns: dict[str, str] = field(default_factory=dict)
    """The column of each system that is one, as the data spells it."""

    def add(self, name: str, entries: Sequence[Entry]) -> None:
        if not entries:
            raise InputError(f"{self._file(name)} holds no rows.")
        is_first, self.files[name] = not self.files, entries
        by_id = is_first or any(entry.id in self._by_id for entry in entries)
        if not by_id and self._by_id and any(entry.id and entry.key for entry in entries):
            self._warn(f"No id in {self._file(name)} matches, so it was joined by its questions.")
        strays, seen = [], dict[str, str]()
        for place, entry in enumerate(entries):
            own = entry.id if by_id and entry.id else digest(entry.key or entry.id)
            if own in seen:
                raise _repeated(entry, seen[own], by_id)
            seen[own] = entry.place
            index = None if is_first else self._find(entry, by_id)
            if index is None and name != _QUESTIONS and _QUESTIONS in self.files:
                strays.append(entry.id or entry.key)
                continue
            if index is None:
                index = len(self.rows)
                self.rows.append({})
            if name in self.rows[index]:
                raise _repeated(entry, entries[self.rows[index][name]].place, by_id=False)
            self.rows[index][name] = place
            self._index(entry, index, by_id)
        if strays:
            self._warn(
                f"{counted(len(strays), 'row')} of {self._file(name)} matched no question in the "
                f"data, and went unjudged: {_examples(strays)}."
            )

    def check(self) -> None:
        """Raises what `question` would raise later, and warns of answers that are absent."""
        self._find_columns()
        absent: dict[str, list[str]] = {}
        for question in map(self.question, range(len(self.rows))):
            for name, answer in question.answers.items():
                if answer.status == "missing":
                    shown = question.text if question.id == question.text_hash else question.id
                    absent.setdefault(name, []).append(clipped(shown, 60))
        for name, ids in absent.items():
            if len(ids) == len(self.rows):
                raise InputError(
                    f"{name} answers none of the {counted(len(ids), 'question')}, such as "
                    f"{_examples(ids)}. Files are joined by id, or else by the question's text."
                )
            self._warn(
                f"{name} has no answer to {len(ids):,} of {counted(len(self.rows), 'question')}: "
                f"{_examples(ids)}."
            )

    def question(self, index: int) -> Question:
        entries = {name: self.files[name][place] for name, place in self.rows[index].items()}
        first, found = next(iter(entries.values())), entries.values()
        asking = next((entry for entry in found if entry.key), None)
        if asking is None:
            raise InputError(
                f"{first.place}: no file has the question of the id {first.id!r}. "
                f"{_WHERE_ARE_QUESTIONS}"
            )
        text = asking.text
        texts = {" ".join(entry.text.split()) for entry in found if entry.key}
        if _QUESTIONS not in entries and len(texts) > 1:
            text = asking.bare_text
            self._warn("The files' system prompts differ, so the judge is shown neither.")
        answers = {
            name: self._answer(name, entries, asking.follow_ups)
            for name, system in self.systems.items()
            if isinstance(system, RecordedFile | Column)
        }
        return Question(
            text,
            first.id or digest(text)[:16],
            next(
                (entry.category for entry in found if entry.category != ANY_CATEGORY), ANY_CATEGORY
            ),
            next((entry.reference for entry in found if entry.reference), None),
            first.row if _QUESTIONS in entries else _shared_cells(list(found)),
            answers,
            {name: entry.row for name, entry in entries.items() if name != _QUESTIONS},
        )

    def _answer(self, name: str, entries: Mapping[str, Entry], follow_ups: Sequence[str]) -> Answer:
        if name in self.columns:
            column = self.columns[name]
            entry = next((entry for entry in entries.values() if column in entry.row), None)
            return answer_in(entry, column) if entry else MISSING
        if name not in entries:
            return MISSING
        answer, later = entries[name].answer, entries[name].later_answers
        if not (follow_ups or later) or answer.status != "ok":
            return answer
        turns = {len(entry.later_answers) for of, entry in entries.items() if of != _QUESTIONS}
        all_files = all(isinstance(system, RecordedFile) for system in self.systems.values())
        if not all_files or turns != {len(follow_ups)}:
            self._warn("Only the first turn is judged where some system lacks the later ones.")
            return answer
        rest = (f"\n\nUser: {q}\n\nAssistant: {a}" for q, a in zip(follow_ups, later, strict=True))
        return replace(answer, response=f"Assistant: {answer.response}{''.join(rest)}")

    def _find(self, entry: Entry, by_id: bool) -> int | None:
        if by_id and entry.id:
            self.joined_by.add("id")
            index = self._by_id.get(entry.id)
            if index is not None and entry.key:
                self._check_same_question(entry, index)
            return index
        if not entry.key:
            return None
        self.joined_by.add("the question's text")
        if self._by_text.get(key := digest(entry.key), 0) is None:
            raise InputError(
                f"{entry.place}: this question has several ids in another file, so this row can't "
                "be joined by its text. Give it the same id as there."
            )
        return self._by_text.get(key)

    def _index(self, entry: Entry, index: int, by_id: bool) -> None:
        if entry.id and by_id:
            self._by_id[entry.id] = index
        if entry.key and self._by_text.setdefault(key := digest(entry.key), index) != index:
            self._by_text[key] = None

    def _check_same_question(self, entry: Entry, index: int) -> None:
        for name, place in self.rows[index].items():
            other = self.files[name][place]
            if other.key and other.key != entry.key:
                raise InputError(
                    f"The id {entry.id!r} has two different questions: {other.key!r:.80} in "
                    f"{other.place}, and {entry.key!r:.80} in {entry.place}. Correct one, or join "
                    "by the questions with data.columns.id=none."
                )

    def _find_columns(self) -> None:
        columns = {name: s.name for name, s in self.systems.items() if isinstance(s, Column)}
        if not columns:
            return
        names = {name: None for file in self.files.values() for e in file for name in e.row}
        for system, column in columns.items():
            plain = name_key(column).replace(" ", "").replace("-", "")
            if not (found := column if column in names else first_named(names, plain)):
                raise InputError(
                    f"The system {system} is the column {column!r}, and the questions have only "
                    f"{', '.join(map(repr, names)):.300}."
                )
            self.columns[system] = found

    def _file(self, name: str) -> str:
        system = self.systems.get(name)
        return str(system.path) if isinstance(system, RecordedFile) else "the data"

    def _warn(self, text: str) -> None:
        self.warnings[text] = None


def _shared_cells(entries: Sequence[Entry]) -> dict[str, object]:
    """The cells that no two files disagree on. They describe the question, and not one system."""
    cells = {name: value for entry in reversed(entries) for name, value in entry.row.items()}
    return {
        name: value
        for name, value in cells.items()
        if all(entry.row.get(name, value) == value for entry in entries)
    }


def _repeated(entry: Entry, earlier: str, by_id: bool) -> InputError:
    if by_id and entry.id:
        return InputError(
            f"{entry.place}: the id {entry.id!r} is already that of {earlier}. Keep one answer for "
            "each id, or set data.columns.id to another column or to none."
        )
    return InputError(
        f"{entry.place}: the question is the same as that of {earlier}, and rows are never joined "
        "by position. Remove one, or give the rows of every file the same ids."
    )


def _examples(names: Sequence[str]) -> str:
    shown = ", ".join(repr(clipped(name, 60)) for name in names[:3])
    return f"{shown} and {len(names) - 3:,} more" if len(names) > 3 else shown
