"""Tightening a reply's JSON Schema into a grammar that even a very small model can follow."""

from dataclasses import dataclass, field
from typing import Any

from llguidance import LLMatcher

from dualjudge.llm.provider import Schema

# A text field is limited in words. The limit in characters ends one that has no spaces.
_CHARACTERS_PER_WORD = 10
_NEEDS_ESCAPE = r'"\\\x00-\x1f\x7f'


@dataclass
class Grammar:
    """llguidance's grammar for a schema, and the fields that decoding treats specially.

    `confidence` is left out of the grammar, since it is computed from the score's probabilities.
    """

    schema: Schema
    reason_words: int
    max_items: int
    """The longest list that the model may write, where the schema leaves the length to it."""
    answers: dict[str, range] = field(default_factory=dict)
    """The allowed answers of each number field."""
    words: dict[str, int] = field(default_factory=dict)
    """The word limit of each text field."""
    with_confidence: set[str] = field(default_factory=set)
    """The number fields that have a `confidence` beside them."""
    distinct: set[str] = field(default_factory=set)
    """Text fields that tell the items of a `uniqueItems` list apart."""
    grades: list[list[float]] = field(default_factory=list)
    """The allowed numbers of each score that may also be "n/a", in the order of the reply."""

    def __post_init__(self) -> None:
        self.source = LLMatcher.grammar_from_json_schema(
            self._tighten(self.schema, key=""),
            overrides={"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "},
        )

    def _tighten(self, node: Schema, key: str) -> dict[str, Any]:
        if key == "score" and "anyOf" in node:
            numbers, not_applicable = (part["enum"] for part in node["anyOf"])
            self.grades.append(numbers)
            return {"enum": [*numbers, *not_applicable]}
        match node.get("type"):
            case "object":
                return self._object(node["properties"])
            case "array":
                return self._array(node, key)
            case "number":
                self.answers[key] = range(node["minimum"], node["maximum"] + 1)
                return {"enum": list(self.answers[key])}
            case "string":
                max_length = node.get("maxLength", self.reason_words * _CHARACTERS_PER_WORD)
                self.words[key] = max_length // _CHARACTERS_PER_WORD
                pattern = rf"^[^\s*_{_NEEDS_ESCAPE}][^{_NEEDS_ESCAPE}]{{0,{max_length - 1}}}$"
                return {"type": "string", "pattern": pattern}
        return dict(node)

    def _object(self, properties: Schema) -> dict[str, Any]:
        dropped = {"confidence"} if self.reason_words else {"confidence", "reason"}
        kept = {k: self._tighten(node, k) for k, node in properties.items() if k not in dropped}
        if "confidence" in properties:
            self.with_confidence |= kept.keys() & self.answers.keys()
        return {
            "type": "object",
            "properties": kept,
            "required": list(kept),
            "additionalProperties": False,
        }

    def _array(self, node: Schema, key: str) -> dict[str, Any]:
        if "prefixItems" in node:
            items = [self._tighten(item, key) for item in node["prefixItems"]]
            return {"type": "array", "prefixItems": items, "items": False, "minItems": len(items)}
        if node.get("uniqueItems"):
            self.distinct.add(next(iter(node["items"]["properties"])))
        return {
            "type": "array",
            "items": self._tighten(node["items"], key),
            "minItems": node["minItems"],
            "maxItems": max(node["minItems"], min(node["maxItems"], self.max_items)),
        }
