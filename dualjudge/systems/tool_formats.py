"""Rows as other tools save them, rewritten with plain columns."""

from collections.abc import Mapping
from typing import Any

FOLLOW_UPS, LATER_ANSWERS = "follow_ups", "later_answers"
"""The turns after the first, where a benchmark scripts a whole conversation."""


def with_plain_columns(row: Mapping[str, Any]) -> Mapping[str, object]:
    match row:
        case {"custom_id": id_, "body": {"messages": messages}}:  # An OpenAI batch's input.
            return {"id": id_, "messages": messages}
        case {"custom_id": id_, "response": dict() | None as response}:  # Its output.
            return {"id": id_, **_batch_result(response or {}, row.get("error"))}
        case {"choices": [{"turns": [first, *later]}, *others]} if not others:  # MT-Bench.
            answers = {"response": _text(first), LATER_ANSWERS: list(map(_text, later))}
            return {**_without(row, "choices"), **answers}
        case {"turns": [first, *later]}:  # MT-Bench's questions.
            questions = {"question": _text(first), FOLLOW_UPS: list(map(_text, later))}
            match row.get("reference"):
                case [reference, *_]:
                    questions["reference"] = reference
            return {**_without(row, "turns"), **questions}
        case {"messages": [*asked, {"content": {"answer": answer}} as last]}:  # Arena-Hard.
            return {**row, "messages": [*asked, {**last, "content": answer}]}
    return row


def _batch_result(response: Mapping[str, Any], error: object) -> dict[str, object]:
    match response.get("body"):
        case {"choices": [{"message": dict(message)} as choice]}:
            return {
                "response": message.get("content")
                or ([message] if message.get("tool_calls") else ""),
                "finish_reason": choice.get("finish_reason"),
                "error": message.get("refusal"),
            }
        case {"choices": [_, _, *_]} as body:
            return {"response": body}  # Reading it fails, since it is not one answer.
        case {"output": list(), "incomplete_details": {"reason": reason}} as body:
            return {"response": body, "finish_reason": reason}
        case {"output": list(), "error": None} as body:  # This and the last: the Responses API.
            return {"response": body}
        case {"error": cause}:
            error = error or cause
    return {"response": "", "error": error or f"status {response.get('status_code')}"}


def _text(turn: object) -> object:
    return turn.get("content") if isinstance(turn, dict) else turn


def _without(row: Mapping[str, object], column: str) -> dict[str, object]:
    return {name: value for name, value in row.items() if name != column}
