"""A score from 0.0 to 1.0 and a few words of reason, for a prompt that a user wrote.

The reply is begun for the model, so that it has the format whatever the prompt's wording.
"""

import json

import numpy as np

from dualjudge.llm.embedded.context import split_shared
from dualjudge.llm.embedded.prose import TOKENS_PER_WORD, write_words
from dualjudge.llm.embedded.reader import Reader
from dualjudge.llm.provider import Reply

_TENTHS = [tenth / 10 for tenth in range(11)]
_SENTENCE_END = r"\S\s*\n|\w\w[.!?]$"
_ROOM_FOR_THE_SCORE = 16  # Tokens.


async def write_score(reader: Reader, prompt: str, reason_words: int) -> Reply:
    """The score is the mean of the eleven answers under their probabilities."""
    model = reader.model
    tokens, spell = model.encode_chat(prompt), model.vocabulary.tokenize_str
    model.check_room(len(tokens), _ROOM_FOR_THE_SCORE + reason_words * TOKENS_PER_WORD)
    lead, answers = split_shared([spell(f"SCORE: {tenth:.1f}") for tenth in _TENTHS])
    async with reader.open(tokens + lead) as context:
        score = float(np.average(_TENTHS, weights=await context.odds_of(answers)))
        written = answers[round(score * 10)] + (spell(" REASON:") if reason_words else [])
        context.extend(written)
        reason, length = await write_words(model, context, reason_words, _SENTENCE_END)
    reply = json.dumps({"score": round(score, 4), "reason": reason}, ensure_ascii=False)
    length += len(lead + written)
    return Reply(reply, input_tokens=len(tokens), output_tokens=length, cost=0.0)
