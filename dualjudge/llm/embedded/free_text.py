"""Replies that have no JSON Schema to follow: a plain answer, or a detector's score and reason."""

import json
import re

import numpy as np

from dualjudge.llm.embedded.engine import Context, Engine
from dualjudge.llm.embedded.model import Model
from dualjudge.llm.embedded.prefixes import split_shared
from dualjudge.llm.provider import Reply, Request

_TOKENS_PER_WORD = 4  # An upper bound, which ends a text that has no spaces.
_ANSWER_WORDS = 80
_TENTHS = [tenth / 10 for tenth in range(11)]
_SENTENCE_END = r"\S\s*\n|\w\w[.!?]$"
_ROOM_FOR_THE_SCORE = 16  # Tokens.


async def write_answer(engine: Engine, request: Request, max_tokens: int | None) -> Reply:
    """The reply to a prompt that asks for no format. With no `max_tokens`, it is kept short."""
    model, most = engine.model, max_tokens or _ANSWER_WORDS * _TOKENS_PER_WORD
    tokens = model.encode_chat(request.prompt, request.system)
    model.check_fits(len(tokens), most)
    async with engine.open(tokens) as context:
        text, length = await _write_words(model, context, max_tokens or _ANSWER_WORDS, None, most)
    cut_off = length == max_tokens
    return Reply(text, cut_off, input_tokens=len(tokens), output_tokens=length, cost=0.0)


async def _write_words(
    model: Model, context: Context, max_words: int, end: str | None, max_tokens: int = 0
) -> tuple[str, int]:
    """Decode greedily, up to `max_words` or a match of `end`. Returns text and token count."""
    tokens: list[int] = []
    text = ""
    most = max_tokens or max_words * _TOKENS_PER_WORD
    while len(tokens) < most and not (end and re.search(end, text)):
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


async def write_score(engine: Engine, prompt: str, reason_words: int) -> Reply:
    """A detector's reply. The score is the probability-weighted mean of 0.0, 0.1, ... 1.0.

    "SCORE:" is written for the model, so the reply has this format whatever the user's prompt says.
    """
    model = engine.model
    tokens, tokenize = model.encode_chat(prompt), model.vocabulary.tokenize_str
    model.check_fits(len(tokens), _ROOM_FOR_THE_SCORE + reason_words * _TOKENS_PER_WORD)
    lead, answers = split_shared([tokenize(f"SCORE: {tenth:.1f}") for tenth in _TENTHS])
    async with engine.open(tokens + lead) as context:
        score = float(np.average(_TENTHS, weights=await context.probabilities_of(answers)))
        written = answers[round(score * 10)] + (tokenize(" REASON:") if reason_words else [])
        context.extend(written)
        reason, length = await _write_words(model, context, reason_words, _SENTENCE_END)
    reply = json.dumps({"score": round(score, 4), "reason": reason}, ensure_ascii=False)
    length += len(lead + written)
    return Reply(reply, input_tokens=len(tokens), output_tokens=length, cost=0.0)
