"""What all checks share: their base class, and the evidence that they read in an item."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from pydantic import BaseModel

from dualjudge.data import Answer, Item, Response
from dualjudge.data.messages import ToolCall
from dualjudge.data.rows import decoded, is_empty, number, text_or_json
from dualjudge.data.shapes.columns import LATENCY_UNITS, first_named
from dualjudge.errors import InputError, JudgeError
from dualjudge.files import Unquoted, as_json
from dualjudge.llm.quoting import (
    PLACEHOLDER,
    ColumnPicker,
    column_for,
    column_tag,
    no_column,
    placeholders,
)
from dualjudge.scores import Score
from dualjudge.text import clipped, digest, map_texts, printable

Finding = tuple[float | None, str]
"""How far the check is met, from 0 to 1, and why. None where it does not apply."""

_TAGGED_CALL = re.compile(r"<tool_call>\s*\{.*?(?:</tool_call>|\Z)", re.DOTALL)


class CodeCheck(BaseModel, frozen=True, extra="forbid", coerce_numbers_to_str=True):
    """A `Scorer` that makes no call. Its fields are its keys in a file, with its kind first."""

    searches: ClassVar[bool] = False
    """Whether it is met by finding something in the text, as a pack's keyword is."""

    async def test(self, item: Response) -> Finding:
        """Raises JudgeError where evidence is missing, which never passes."""
        raise NotImplementedError

    async def score(self, item: Response) -> list[Score]:
        value, reason = await self.test(item)
        kind = next(iter(type(self).model_fields))
        return [Score(kind, None if value is None else float(value), reason)]

    def used_for(self, *, fault: bool) -> "CodeCheck":
        """The check for finding a fault, or else for finding what is wanted."""
        return self

    def identity(self) -> Mapping[str, object]:
        return self.contents()

    def contents(self) -> dict[str, object]:
        """The check as a file holds it. Files are passed around, so it has no absolute path."""
        return self.model_dump(exclude_defaults=True)

    @property
    def columns(self) -> tuple[str, ...]:
        """The names that it has in braces."""
        return ()

    def evidence(self, item: Response) -> object:
        """All that it reads besides the texts."""
        return [_cell(name, item) for name in self.columns]

    def lack(self, items: Iterable[Response]) -> str:
        """Says what it reads and none of the items has. Empty where nothing is lacking."""
        lacking, seen = self.columns, dict[str, None]()
        for item in items if lacking else ():
            seen.update(dict.fromkeys(item.row))
            lacking = tuple(n for n in lacking if not (column_for(n, item.row) or _cell(n, item)))
            if not lacking or item.answers[0].may_add_columns:
                return ""
        return no_column(lacking[0], seen) if lacking else ""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CodeCheck) and self.identity() == other.identity()

    def __hash__(self) -> int:
        return hash(digest(self.identity()))


def responses_in(item: Item, picker: ColumnPicker) -> Iterator[Response]:
    """Each answer as an item of its own, with its system's columns and never its rival's."""
    is_pair = len(item.answers) > 1
    # A check that took what it expects from the response itself could never fail.
    cells = {name: cell for name, cell in item.row.items() if name not in item.response_columns}
    for suffix, answer in zip(("_a", "_b"), item.answers, strict=False):
        sided = cells if is_pair and not item.source else {}  # As in a file of pairs.
        own = {name[:-2]: cell for name, cell in sided.items() if column_tag(name).endswith(suffix)}
        question = item.source
        # The row of a question that has no file of its own holds the rival's columns.
        rivals = set(question.row if question and not question.has_own_row else ())
        rivals -= {"id", "question", "category"}
        row = {**{n: c for n, c in cells.items() if n not in rivals}, **own, **answer.row}
        if (column := picker.column("reference", item.row)) and not item.reference:
            row["reference"] = item.row[column]
        elif item.reference:
            # It is text. Its cell, which may have any name, says whether it is a number.
            numbers = (cell for cell in row.values() if type(cell) in (int, float, Unquoted))
            same = (cell for cell in numbers if str(cell) == item.reference)
            row["reference"] = next(same, item.reference)
        timed = answer.row if item.source else own if is_pair else item.row
        seconds = _seconds_in(timed) if answer.seconds is None else answer.seconds
        yield Response(
            id=item.id,
            category=item.category,
            asked=item.asked,
            answers=(replace(answer, seconds=seconds),),
            reference=item.reference,
            row=row,
            source=question,
        )


def evidence_hash(checks: Iterable[CodeCheck], item: Item, picker: ColumnPicker) -> str:
    """For a record. Empty where there is no check."""
    read = [check.evidence(each) for check in checks for each in responses_in(item, picker)]
    return digest(repr(read))[:16] if read else ""


def require_evidence(
    checks: Mapping[str, CodeCheck], items: Sequence[Item], picker: ColumnPicker
) -> None:
    """Raise InputError for a check, of these by name, that no item has the evidence for."""
    for name, check in checks.items() if items else ():
        if lack := check.lack(each for item in items for each in responses_in(item, picker)):
            raise InputError(f"The check {name!r:.60}: {lack}")


# What a response did


def final_text(answer: Answer) -> str:
    """The text of the last turn in which the assistant said anything."""
    turns = (message for message in reversed(answer.messages) if message.is_assistant)
    texts = ("\n".join(part for part in turn.parts if isinstance(part, str)) for turn in turns)
    return next(filter(str.strip, texts), "")


def spoken_text(answer: Answer) -> str:
    """What the assistant says in every turn, without its tool calls."""
    parts = (part for turn in answer.messages if turn.is_assistant for part in turn.parts)
    return "\n".join(_TAGGED_CALL.sub("\n", part) for part in parts if isinstance(part, str))


def tool_calls(answer: Answer) -> list[ToolCall]:
    calls = []
    for message in answer.messages:
        for part in message.parts:
            if isinstance(part, ToolCall):
                calls.append(replace(part, arguments=as_json(part.arguments)))
            elif isinstance(part, str) and message.is_assistant:
                calls += _tagged_calls(part)
    return calls


def _tagged_calls(text: str) -> Iterator[ToolCall]:
    """Hermes's and Qwen's chat templates write a call in the text, and raw logs keep it there."""
    for rest in text.split("<tool_call>")[1:]:
        match decoded(rest.partition("</tool_call>")[0].strip()):
            case {"name": str(name), **others}:
                yield ToolCall(name, decoded(others.get("arguments")))


def _seconds_in(row: Mapping[str, object]) -> float | None:
    """The latency that a row records. A comma could be a decimal point or mark thousands."""
    for name, per_second in LATENCY_UNITS.items():
        cell = row.get(first_named(row, name) or "")
        if "," not in str(cell) and (found := number(cell)) is not None and found >= 0:
            return found / per_second
    return None


# What was expected of it


def names_in(expected: object) -> tuple[str, ...]:
    """The names in braces, at any depth."""
    if isinstance(expected, Mapping | list):
        inner = expected.values() if isinstance(expected, Mapping) else expected
        return tuple(name for value in inner for name in names_in(value))
    return placeholders(expected) if isinstance(expected, str) else ()


def filled(expected: Any, item: Response) -> Any:
    """With the item's cells for the names in braces. A name alone gives the cell as it is typed."""
    return map_texts(lambda text: _filled_text(text, item), expected)


def _filled_text(expected: str, item: Response) -> object:
    def cell(name: str) -> object:
        value = _cell(name, item)
        try:
            if value != [] and is_empty(value):  # An empty list may say that no call is expected.
                raise InputError("is empty in this row.")
            text_or_json(value)
        except InputError as error:
            raise JudgeError(f"{{{name}}} {error}") from None
        return value

    def cell_text(match: re.Match[str]) -> str:
        return text_or_json(cell(name)) if (name := match[1] or match[2]) else match[0]

    if (alone := PLACEHOLDER.fullmatch(expected)) and (name := alone[1] or alone[2]):
        return cell(name)
    parts = expected.split("\\{")  # A backslash makes a brace plain text.
    return "{".join(PLACEHOLDER.sub(cell_text, part) for part in parts)


def _cell(name: str, item: Response) -> object:
    if column_tag(name) in ("prompt", "question"):
        return item.question
    rows = [item.row]
    if question := item.source:  # What is expected serves all, and no function can replace it.
        is_returned = question.answer_of(item.system or "").may_add_columns
        rows.insert(0 if is_returned and column_tag(name) != "reference" else 1, question.row)
    cell: Any = next((row[c] for row in rows if (c := column_for(name, row))), None)
    return as_json(cell.tolist() if hasattr(cell, "tolist") else cell)


def same_json(one: object, other: object) -> bool:
    """1 is 1.0, but it is not true. A null is as good as an absent key, since Arrow fills those."""
    if isinstance(one, Mapping) and isinstance(other, Mapping):
        return all(same_json(one.get(key), other.get(key)) for key in {*one, *other})
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(same_json, one, other))
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-14)
    return one == other and isinstance(one, bool) == isinstance(other, bool)


def shown(value: object) -> str:
    """A value, short enough for a reason."""
    return clipped(printable(json.dumps(value, ensure_ascii=False, default=str)), 160)
