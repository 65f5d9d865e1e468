"""A score from 0.0 to 1.0 and a few words of reason, for a prompt that a user wrote.

The reply is begun for the model, so that it has the format whatever the prompt's wording.
"""

import json
import re
import threading
from concurrent.futures import CancelledError

import numpy as np

from dualjudge.llm.embedded.model import Context, Model, split_shared
from dualjudge.llm.provider import Reply

_TENTHS = [tenth / 10 for tenth in range(11)]
_TOKENS_PER_WORD = 4  # At most. It ends a reason that has no spaces.
_ROOM_FOR_THE_SCORE = 16  # Tokens.


def write_score(model: Model, prompt: str, reason_words: int, cancelled: threading.Event) -> Reply:
    """The score is the mean of the eleven answers under their probabilities."""
    tokens, spell = model.encode_chat(prompt), model.vocabulary.tokenize_str
    longest = reason_words * _TOKENS_PER_WORD
    model.check_room(len(tokens), _ROOM_FOR_THE_SCORE + longest)
    lead, answers = split_shared([spell(f"SCORE: {tenth:.1f}") for tenth in _TENTHS])
    context = Context(model, tokens + lead)
    score = float(np.average(_TENTHS, weights=context.odds_of(answers)))
    written = answers[round(score * 10)] + (spell(" REASON:") if reason_words else [])
    context.extend(written)
    reason: list[int] = []
    text = ""
    while len(reason) < longest and not re.search(r"\S\s*\n|\w\w[.!?]$", text):
        if cancelled.is_set():
            raise CancelledError
        token = int(context.log_probs().argmax())
        longer = model.vocabulary.decode_bytes([*reason, token]).decode(errors="ignore")
        if model.vocabulary.is_special_token(token):
            break
        if len(longer.split()) > reason_words:
            text = f"{text.rstrip()}…"
            break
        context.extend([token])
        reason, text = [*reason, token], longer
    reply = json.dumps({"score": round(score, 4), "reason": text.strip()}, ensure_ascii=False)
    return Reply(
        reply, input_tokens=len(tokens), output_tokens=len(lead + written + reason), cost=0.0
    )
