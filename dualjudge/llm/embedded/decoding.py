"""Writing a reply token by token: JSON within a grammar, a plain answer, or a choice's reason.

Text is decoded greedily. A small model's likeliest score follows a response's position rather than
its content, so a score is instead the probability-weighted mean of the allowed answers.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from llguidance import LLMatcher

from dualjudge.errors import JudgeError
from dualjudge.llm.embedded.engine import Context, Engine, split_shared
from dualjudge.llm.embedded.model import Model
from dualjudge.llm.provider import Reply, Request, Schema
from dualjudge.text import digest

# A text field is limited in words. The limit in characters ends one that has no spaces.
_CHARACTERS_PER_WORD = 10
_NEEDS_ESCAPE = r'"\\\x00-\x1f\x7f'

_TEMPERATURE = 0.7  # Only for a later draw or attempt. The first is greedy.
_AT_VALUE = re.compile(rb'[{ ]"(\w+)": $')
_AT_TEXT = re.compile(rb'[{ ]"(\w+)": "([^"]*)$')

_IN_A_NUMBER = re.compile(rb"[0-9.]")

_TOKENS_PER_WORD = 4  # An upper bound, which ends a text that has no spaces.
_ANSWER_WORDS = 80
_SENTENCE_END = r"\S\s*\n|\w\w[.!?]$"
_ROOM_FOR_THE_CHOICE = 16  # Tokens.


@dataclass
class Grammar:
    """A reply's JSON Schema, tightened into a grammar that even a very small model can follow.

    It also lists the fields that decoding treats specially.
    `confidence` is left out of the grammar, since it is computed from the score's probabilities.
    """

    schema: Schema
    reason_words: int
    max_criteria: int
    answers: dict[str, range] = field(default_factory=dict)
    """The allowed answers of each number field."""
    words: dict[str, int] = field(default_factory=dict)
    """The word limit of each text field."""
    with_confidence: set[str] = field(default_factory=set)
    """The number fields that have a `confidence` beside them."""
    distinct: set[str] = field(default_factory=set)
    """Text fields that tell the items of a `uniqueItems` list apart."""

    def __post_init__(self) -> None:
        self.source = LLMatcher.grammar_from_json_schema(
            self._tighten(self.schema, key=""),
            overrides={"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "},
        )

    def _tighten(self, node: Schema, key: str) -> dict[str, Any]:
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
        most = min(node["maxItems"], self.max_criteria) if key == "criteria" else node["maxItems"]
        return {
            "type": "array",
            "items": self._tighten(node["items"], key),
            "minItems": node["minItems"],
            "maxItems": most,
        }


async def write_reply(engine: Engine, request: Request, grammar: Grammar) -> Reply:
    """The model's reply to `request`."""
    model = engine.model
    prompt = model.encode_chat(request.prompt)
    async with engine.open(prompt) as context:
        decoder = _Decoder(model, context, grammar, _seeded_rng(request))
        while not decoder.done():
            model.check_fits(len(prompt), decoder.length)
            await decoder.step()
    text = decoder.text.decode(errors="replace")
    return Reply(text, input_tokens=len(prompt), output_tokens=decoder.length, cost=0.0)


def mean_and_confidence(answers: range, probabilities: Sequence[float]) -> tuple[float, float]:
    """Confidence is 1 with all the weight on one answer, and 0 with half on each extreme."""
    mean = float(np.average(answers, weights=probabilities))
    spread = float(np.sqrt(np.average((np.array(answers) - mean) ** 2, weights=probabilities)))
    return mean, max(0.0, 1 - 2 * spread / (answers[-1] - answers[0]))


def _seeded_rng(request: Request) -> torch.Generator | None:
    if not (request.draw or request.attempt):
        return None
    seed = int(digest(request.prompt, request.draw, request.attempt)[:8], 16)
    return torch.Generator().manual_seed(seed)


class _Decoder:
    """The state of one reply while it is being decoded."""

    def __init__(
        self, model: Model, context: Context, grammar: Grammar, rng: torch.Generator | None
    ) -> None:
        self.text = b""
        self.length = 0  # In tokens.
        self._vocabulary = model.vocabulary
        self._context = context
        self._grammar = grammar
        self._matcher = LLMatcher(model.vocabulary, grammar.source, log_level=0)
        self._rng = rng

    def done(self) -> bool:
        if self._matcher.is_error():
            cause = self._matcher.get_error().partition("\n")[0]
            raise JudgeError(f"constrained decoding failed: {cause}")
        return self._matcher.is_stopped()

    async def step(self) -> None:
        """Write what the grammar forces, or else one score, or else one token of text."""
        if forced := self._matcher.compute_ff_tokens():
            self._write(forced)
            return
        # Forced text that could still merge with the next token, such as the space before a score.
        lead = self._matcher.compute_ff_bytes()
        value = _AT_VALUE.search(self.text + lead)
        if value and value[1].decode() in self._grammar.answers:
            await self._write_score(value[1].decode(), lead)
        else:
            await self._write_text()

    def _write(self, tokens: list[int], shown_as: bytes | None = None) -> None:
        self._matcher.consume_tokens(tokens)
        self._context.extend(tokens)
        self.length += len(tokens)
        self.text += shown_as or self._vocabulary.decode_bytes(tokens)

    async def _write_text(self) -> None:
        token = await self._next_token(lambda piece: not self._repeats(piece))
        text = _AT_TEXT.search(self.text)
        max_words = text and self._grammar.words.get(text[1].decode())
        if text and max_words and len((text[2] + self._token_bytes(token)).split()) > max_words:
            token = await self._next_token(lambda piece: piece.startswith(b'"'))
            self.text = self.text.rstrip()
            self._write([token], shown_as="…".encode() + self._token_bytes(token))
        else:
            self._write([token])

    async def _write_score(self, key: str, lead: bytes) -> None:
        answers = self._grammar.answers[key]
        candidates = [self._vocabulary.tokenize_bytes(lead + b"%d" % answer) for answer in answers]
        shared, candidates = split_shared(candidates)
        self._write(shared)
        mean, confidence = mean_and_confidence(
            answers, await self._context.probabilities_of(candidates)
        )
        shown = lead[len(self._vocabulary.decode_bytes(shared)) :] + b"%.4f" % mean
        if key in self._grammar.with_confidence:
            shown += b', "confidence": %.4f' % confidence
        # The model continues from the nearest allowed answer, and the reply holds the mean.
        self._write(candidates[answers.index(round(mean))], shown_as=shown)
        await self._end_number()

    async def _end_number(self) -> None:
        if not self._matcher.compute_ff_bytes():  # After a 1 the grammar may still take a 0.
            self._write([await self._next_token(lambda piece: not _IN_A_NUMBER.match(piece))])

    async def _next_token(self, acceptable: Callable[[bytes], bool]) -> int:
        # In NumPy, since torch would start a second thread pool for the event loop's thread.
        log_probs = await self._context.log_probs()
        allowed = np.frombuffer(self._matcher.compute_logit_bias(), dtype=np.uint8)
        scores = np.where(allowed[: len(log_probs)], log_probs, -np.inf)
        if self._rng is not None:  # Gumbel-max sampling: add noise, then take the argmax.
            noise = torch.empty(len(scores)).exponential_(generator=self._rng).numpy()
            scores = scores / _TEMPERATURE - np.log(noise)
        while np.isfinite(scores[token := int(scores.argmax())]):
            if acceptable(self._token_bytes(token)):
                return token
            scores[token] = -np.inf
        raise JudgeError("the model has no token that fits the reply's format")

    def _token_bytes(self, token: int) -> bytes:
        return self._vocabulary.decode_bytes([token])

    def _repeats(self, piece: bytes) -> bool:
        """Whether `piece` would start a field that must be unique as an earlier item's started.

        Left alone, small models list the same criterion again and again.
        """
        begun, after = _AT_TEXT.search(self.text), _AT_TEXT.search(self.text + piece)
        if (begun and begun[2]) or not (after and after[2]):
            return False
        if after[1].decode() not in self._grammar.distinct:
            return False
        start = after[2].lower()
        earlier = re.findall(rb'"%s": "([^"]+)"' % after[1], self.text.lower())
        return any(value.startswith(start) or start.startswith(value) for value in earlier)


async def write_answer(engine: Engine, request: Request, max_tokens: int | None) -> Reply:
    """The reply to a prompt that asks for no format. With no `max_tokens`, it is kept short."""
    model, most = engine.model, max_tokens or _ANSWER_WORDS * _TOKENS_PER_WORD
    tokens = model.encode_turns(request.turns)
    model.check_fits(len(tokens), most)
    async with engine.open(tokens) as context:
        text, length = await _write_words(model, context, max_tokens or _ANSWER_WORDS, None, most)
    cut_off = length == max_tokens
    return Reply(text, cut_off, input_tokens=len(tokens), output_tokens=length, cost=0.0)


async def _write_words(
    model: Model, context: Context, max_words: int, end: str | None, max_tokens: int
) -> tuple[str, int]:
    """Decode greedily, up to `max_words` or a match of `end`. Returns text and token count."""
    tokens: list[int] = []
    text = ""
    while len(tokens) < max_tokens and not (end and re.search(end, text)):
        token = int((await context.log_probs()).argmax())
        longer = model.vocabulary.decode_bytes([*tokens, token]).decode(errors="ignore")
        if model.vocabulary.is_special_token(token):
            break
        if len(longer.split()) > max_words:
            text = f"{text.rstrip()}…"
            break
        context.extend([token])
        tokens, text = [*tokens, token], longer
    return text.strip(), len(tokens)


def room_for_answer(reason_words: int) -> int:
    """The most tokens that a choice takes, with its reason."""
    return _ROOM_FOR_THE_CHOICE + reason_words * _TOKENS_PER_WORD


async def write_reason(model: Model, context: Context, max_words: int) -> tuple[str, int]:
    """One sentence at most, and its length in tokens."""
    return await _write_words(
        model, context, max_words, _SENTENCE_END, max_words * _TOKENS_PER_WORD
    )
