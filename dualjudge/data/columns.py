"""Turning rows into pairs: which column is which, and what a label means."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Literal

from dualjudge.data.pairs import ANY_CATEGORY, Pair, Winner
from dualjudge.data.readers import Row
from dualjudge.errors import InputError
from dualjudge.text import well_formed

Role = Literal["question", "response_a", "response_b", "id", "category", "label", "reference"]
Columns = Mapping[Role, str | None]

_REQUIRED: tuple[Role, ...] = ("question", "response_a", "response_b")
_NO_COLUMN = ("none", "")
_RESPONSE = ("response", "output", "answer", "completion")
_OTHER_SPELLINGS: dict[Role, tuple[str, ...]] = {
    "question": ("prompt", "input", "instruction", "query"),
    "response_a": tuple(word + side for word in _RESPONSE for side in "a1"),
    "response_b": tuple(word + side for word in _RESPONSE for side in "b2"),
    "id": ("pairid",),
    "category": ("source",),
    "label": ("winner",),
    "reference": ("referenceanswer",),
}
_LABELS: dict[str, Winner] = {
    **dict.fromkeys(("a", "a>b", "b<a", "a>>b", "1", "1.0", "model_a", "response_a"), "A"),
    **dict.fromkeys(("b", "b>a", "a<b", "b>>a", "2", "2.0", "model_b", "response_b"), "B"),
    **dict.fromkeys(("tie", "a=b", "b=a"), "tie"),
}


def to_pairs(rows: Iterable[Row], columns: Columns) -> Iterator[Pair]:
    """A pair for each row that holds anything. `columns` names those that can't be guessed."""
    named = tuple((role, name) for role, name in columns.items() if name is not None)
    unseen = {role: name for role, name in named if name not in _NO_COLUMN}
    places: dict[str, str] = {}
    copies = Counter[str]()
    for row in rows:
        if all(value is None or not str(value).strip() for value in row.values.values()):
            continue
        try:
            found = _find_columns(tuple(row.values), named)
            pair = _pair(
                {role: _text(row.values[name], role, name) for role, name in found.items()}
            )
        except InputError as error:
            raise InputError(f"{row.place}: {error}") from None
        if pair.id in places and pair.id != pair.text_hash:
            raise InputError(
                f"{row.place}: the id {pair.id!r} is already that of {places[pair.id]}. "
                "Make the ids unique, or set data.columns.id to another column or to none."
            )
        copies[pair.id] += 1
        if copies[pair.id] > 1:  # Rows with no id may repeat, and each one counts.
            pair = replace(pair, id=f"{pair.id}-{copies[pair.id]}")
        places[pair.id] = row.place
        unseen = {role: name for role, name in unseen.items() if role not in found}
        yield replace(pair, row=row.values)
    if places and unseen:
        role, name = unseen.popitem()
        raise InputError(f"data.columns.{role}: no row has a column {name!r}.")


@lru_cache(maxsize=64)
def _find_columns(names: tuple[str, ...], named: tuple[tuple[Role, str], ...]) -> dict[Role, str]:
    """The column for each role: the one named, else the role's own name, else another spelling."""
    given = dict(named)
    texts = {_plain(name) for role, name in named if role in _REQUIRED}
    shareable = [name for name in names if _plain(name) not in texts]
    free = [name for name in names if _plain(name) not in map(_plain, given.values())]
    found = {}
    for role, spellings in _OTHER_SPELLINGS.items():
        if role in given:
            matches = [n for n in names if n == given[role]] or _like(names, given[role])
        else:
            matches = _like(shareable, role) or _like(free, *spellings)
        if len(matches) > 1:
            raise InputError(
                f"{matches[0]!r} and {matches[1]!r} could both be the {role}. "
                f"Choose one with data.columns.{role}=NAME."
            )
        if matches:
            found[role] = matches[0]
        elif role in _REQUIRED:
            raise InputError(
                f"no column {given.get(role, role)!r} among {', '.join(map(repr, names)):.300}. "
                f"Name the one that holds the {role} with data.columns.{role}=NAME."
            )
    return found


def _like(names: Iterable[str], *spellings: str) -> list[str]:
    return [name for name in names if _plain(name) in map(_plain, spellings)]


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()


def _text(value: object, role: Role, column: str) -> str | None:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str | int | float):
        return well_formed(str(value))
    if value is None or role == "reference":  # No prompt shows a reference, so none can be wrong.
        return None
    advice = "" if role in _REQUIRED else f" To ignore it, set data.columns.{role}=none."
    raise InputError(f"the column {column!r} must hold text, not {value!r:.60}.{advice}")


def _pair(cells: Mapping[Role, str | None]) -> Pair:
    def stripped(role: Role) -> str:
        return (cells.get(role) or "").strip()

    question, response_a, response_b = (cells[role] for role in _REQUIRED)
    if not question or not question.strip():
        raise InputError("the question is empty.")
    if response_a is None or response_b is None:
        side = "response_a" if response_a is None else "response_b"
        raise InputError(f'{side} is null. Write "" for a response that was empty.')
    return Pair(
        question,
        response_a,
        response_b,
        id=stripped("id"),
        category=stripped("category") or ANY_CATEGORY,
        label=_label(stripped("label")),
        reference=cells.get("reference"),
    )


def _label(text: str) -> Winner | None:
    plain = "".join(text.casefold().split())
    if plain in ("0", "0.0", "true", "false"):
        raise InputError(
            f"the label {text} is ambiguous: with 0 and 1, or true and false, either could mean A. "
            "Write A, B or tie, or 1 for A and 2 for B."
        )
    if plain and plain not in _LABELS:
        raise InputError(
            f"the label {text!r:.60} is none of A, B, tie, A>B, B>A, A=B, 1 and 2. "
            "If the column means something else, set data.columns.label=none."
        )
    return _LABELS.get(plain)
