"""Writing a reply token by token, inside a grammar.

Text is the model's likeliest. A score is not: a small model's likeliest answer follows position
rather than content, so a score is the mean of the allowed answers under their probabilities.
"""

import re
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError

import numpy as np
import torch
from llguidance import LLMatcher

from dualjudge.errors import JudgeError
from dualjudge.llm.embedded.grammar import Grammar
from dualjudge.llm.embedded.model import Context, Model, split_shared
from dualjudge.llm.provider import Reply, Request
from dualjudge.text import digest

_TEMPERATURE = 0.7  # For a new draw or attempt. The first is greedy.
_AT_VALUE = re.compile(rb'[{ ]"(\w+)": $')
_AT_TEXT = re.compile(rb'[{ ]"(\w+)": "([^"]*)$')


def write_reply(
    model: Model, request: Request, grammar: Grammar, cancelled: threading.Event
) -> Reply:
    """The model's reply to `request`. The same request always gets the same reply."""
    prompt = model.encode_chat(request.prompt)
    writer = _Writer(model, prompt, grammar, _randomness(request))
    while not writer.done():
        if cancelled.is_set():
            raise CancelledError
        model.check_room(len(prompt), writer.length)
        writer.step()
    text = writer.text.decode(errors="replace")
    return Reply(text, input_tokens=len(prompt), output_tokens=writer.length, cost=0.0)


def mean_and_confidence(answers: range, probabilities: Sequence[float]) -> tuple[float, float]:
    """Confidence is 1 with all the weight on one answer, and 0 with half on each extreme."""
    mean = float(np.average(answers, weights=probabilities))
    spread = float(np.sqrt(np.average((np.array(answers) - mean) ** 2, weights=probabilities)))
    return mean, max(0.0, 1 - 2 * spread / (answers[-1] - answers[0]))


def _randomness(request: Request) -> torch.Generator | None:
    if not (request.draw or request.attempt):
        return None
    seed = int(digest(request.prompt, request.draw, request.attempt)[:8], 16)
    return torch.Generator().manual_seed(seed)


class _Writer:
    """One reply in the making."""

    def __init__(
        self, model: Model, prompt: list[int], grammar: Grammar, rng: torch.Generator | None
    ) -> None:
        self.text = b""
        self.length = 0  # In tokens.
        self._vocabulary = model.vocabulary
        self._context = Context(model, prompt)
        self._grammar = grammar
        self._matcher = LLMatcher(model.vocabulary, grammar.source, log_level=0)
        self._rng = rng

    def done(self) -> bool:
        if self._matcher.is_error():
            cause = self._matcher.get_error().partition("\n")[0]
            raise JudgeError(f"constrained decoding failed: {cause}")
        return self._matcher.is_stopped()

    def step(self) -> None:
        """Write what the grammar forces, or else one score, or else one token of text."""
        if forced := self._matcher.compute_ff_tokens():
            self._write(forced)
            return
        # Forced text that could still merge with the next token, such as the space before a score.
        lead = self._matcher.compute_ff_bytes()
        value = _AT_VALUE.search(self.text + lead)
        if value and value[1].decode() in self._grammar.answers:
            self._write_score(value[1].decode(), lead)
        else:
            self._write_text()

    def _write(self, tokens: list[int], shown_as: bytes | None = None) -> None:
        self._matcher.consume_tokens(tokens)
        self._context.extend(tokens)
        self.length += len(tokens)
        self.text += shown_as or self._vocabulary.decode_bytes(tokens)

    def _write_text(self) -> None:
        token = self._next_token(lambda piece: not self._repeats(piece))
        text = _AT_TEXT.search(self.text)
        most = text and self._grammar.words.get(text[1].decode())
        if text and most and len((text[2] + self._spelling(token)).split()) > most:
            token = self._next_token(lambda piece: piece.startswith(b'"'))
            self.text = self.text.rstrip()
            self._write([token], shown_as="…".encode() + self._spelling(token))
        else:
            self._write([token])

    def _write_score(self, key: str, lead: bytes) -> None:
        answers = self._grammar.answers[key]
        spellings = [self._vocabulary.tokenize_bytes(lead + b"%d" % answer) for answer in answers]
        shared, spellings = split_shared(spellings)
        self._write(shared)
        mean, confidence = mean_and_confidence(answers, self._context.odds_of(spellings))
        shown = lead[len(self._vocabulary.decode_bytes(shared)) :] + b"%.4f" % mean
        if key in self._grammar.with_confidence:
            shown += b', "confidence": %.4f' % confidence
        # The model goes on from the nearest allowed answer, and the reply holds the mean.
        self._write(spellings[answers.index(round(mean))], shown_as=shown)
        if not self._matcher.compute_ff_bytes():  # After a 1 the grammar would still take a 0.
            self._write([self._next_token(lambda piece: not piece.startswith(b"0"))])

    def _next_token(self, acceptable: Callable[[bytes], bool]) -> int:
        log_probs = self._context.log_probs()
        allowed = torch.frombuffer(bytearray(self._matcher.compute_logit_bias()), dtype=torch.uint8)
        scores = log_probs.masked_fill(allowed[: len(log_probs)] == 0, -torch.inf)
        if self._rng is not None:  # The Gumbel trick: the best of these is a sample.
            noise = torch.empty_like(scores).exponential_(generator=self._rng).log()
            scores = scores / _TEMPERATURE - noise
        for token in map(int, scores.argsort(descending=True).numpy()):
            if not scores[token].isfinite():
                break
            if acceptable(self._spelling(token)):
                return token
        raise JudgeError("the model has no token that fits the reply's format")

    def _spelling(self, token: int) -> bytes:
        return self._vocabulary.decode_bytes([token])

    def _repeats(self, piece: bytes) -> bool:
        """Whether `piece` would begin a distinct field as an earlier one began.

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
