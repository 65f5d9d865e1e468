"""Turning rows into pairs."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from typing import TypeVar

from dualjudge.data import conversations
from dualjudge.data.cells import is_null, optional_text, read_cell, text
from dualjudge.data.columns import ColumnFinder, Columns, Role
from dualjudge.data.ids import UniqueIds
from dualjudge.data.labels import label
from dualjudge.data.messages import ASSISTANT, USER, Turn, turns
from dualjudge.data.pairs import ANY_CATEGORY, Pair
from dualjudge.data.rows import Row, is_blank
from dualjudge.data.verdict_file import judges_winners
from dualjudge.errors import InputError
from dualjudge.text import digest

T = TypeVar("T")

_SIDES: tuple[Role, Role] = ("response_a", "response_b")
_PREFERENCE: tuple[Role, Role] = ("chosen", "rejected")


def to_pairs(rows: Iterable[Row], columns: Columns, seed: int) -> Iterator[Pair]:
    """A pair for each row that holds anything. `columns` names those that can't be guessed."""
    finder, ids = ColumnFinder(columns), UniqueIds()
    layout_of = lru_cache(maxsize=64)(partial(_layout, finder))
    filled: set[Role] = set()
    footer = None
    for row in rows:
        if all(map(is_blank, row.values.values())):
            continue
        try:
            layout = layout_of(tuple(row.values))
            pair = _pair(row, layout, seed)
            if not pair.question.strip():
                raise _no_question(row, layout, finder)
            footer = row.place if filled and _may_be_footer(row, layout) else None
            filled.update(layout)
            yield ids.claim(pair, row.place)
        except InputError as error:
            raise InputError(f"{row.place}: {error}") from None
    if footer:
        raise InputError(
            f"{footer}: the last row has a question and no response, like a total or a footnote. "
            "Remove it, or move it up if it is a pair."
        )
    for role, name in finder.named.items():
        if filled and role not in filled:
            raise InputError(f"data.columns.{role}: no row has a column {name!r}.")


def _layout(finder: ColumnFinder, names: Sequence[str]) -> dict[Role, str]:
    """The column for each role that these columns fill."""
    named = finder.named.keys()
    preference = bool(named & {*_PREFERENCE})
    if not preference and not named & {*_SIDES}:
        has_sides = any(finder.find(role, names) for role in _SIDES)
        preference = not has_sides and any(finder.find(role, names) for role in _PREFERENCE)
    if preference and (clash := sorted(named & {*_SIDES, "label"})):
        raise InputError(
            f"data.columns.{clash[0]} doesn't go with chosen and rejected, "
            "which give both the responses and the label."
        )
    responses = _PREFERENCE if preference else _SIDES
    roles: list[Role] = ["question", *responses, "id", "category", "reference"]
    if not preference:
        roles.append("label")
    layout = {role: name for role in roles if (name := finder.find(role, names)) is not None}
    for role in roles:
        if role not in layout and (role in responses or (role == "question" and role in named)):
            raise finder.missing(role, names)
    return layout


def _pair(row: Row, layout: Mapping[Role, str], seed: int) -> Pair:
    def said(role: Role, speaker: str) -> list[Turn]:
        return read_cell(row, layout[role], lambda value: turns(value, speaker, row.flat))

    def optional(role: Role, read: Callable[[object], T | None]) -> T | None:
        advice = f"To ignore the column, set data.columns.{role}=none."
        return read_cell(row, layout[role], read, advice) if role in layout else None

    has_question = "question" in layout and not is_null(row.values[layout["question"]])
    preference = "chosen" in layout
    question, a, b = conversations.texts(
        said("question", USER) if has_question else [],
        *(said(role, ASSISTANT) for role in (_PREFERENCE if preference else _SIDES)),
    )
    swap = preference and not _chosen_is_a(question, a, b, seed)
    return Pair(
        question,
        *((b, a) if swap else (a, b)),
        id=optional("id", optional_text) or "",
        category=optional("category", optional_text) or ANY_CATEGORY,
        label=("B" if swap else "A") if preference else optional("label", label),
        reference=optional("reference", _reference),
        side_a=("rejected" if swap else "chosen") if preference else None,
        row=row.values,
    )


def _chosen_is_a(question: str, chosen: str, rejected: str, seed: int) -> bool:
    """The texts alone decide their sides, so moving a row or reversing its choice loses no work."""
    heads = int(digest(seed, question, *sorted((chosen, rejected))), 16) % 2 == 0
    return heads == (chosen <= rejected)


def _reference(value: object) -> str | None:
    """No prompt shows a reference, so none can be wrong."""
    try:
        return text(value) or None
    except InputError:
        return None


def _may_be_footer(row: Row, layout: Mapping[Role, str]) -> bool:
    others = (row.values[name] for role, name in layout.items() if role != "question")
    return row.flat and all(map(is_blank, others)) and not judges_winners(row.values)


def _no_question(row: Row, layout: Mapping[Role, str], finder: ColumnFinder) -> InputError:
    if "question" not in layout:
        return finder.missing("question", list(row.values))
    return InputError(
        f"the column {layout['question']!r} is empty. Write the question, or remove the row."
    )
