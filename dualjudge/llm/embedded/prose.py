"""Free text from the embedded model: its likeliest words, up to a limit."""

import re
import threading
from concurrent.futures import CancelledError

from dualjudge.llm.embedded.model import Context, Model
from dualjudge.llm.provider import Reply

TOKENS_PER_WORD = 4  # At most. It ends a text that has no spaces.
_ANSWER_WORDS = 80


def write_answer(model: Model, prompt: str, cancelled: threading.Event) -> Reply:
    """The reply to a prompt that asks for no format."""
    tokens = model.encode_chat(prompt)
    model.check_room(len(tokens), _ANSWER_WORDS * TOKENS_PER_WORD)
    text, length = write_words(model, Context(model, tokens), _ANSWER_WORDS, cancelled)
    return Reply(text, input_tokens=len(tokens), output_tokens=length, cost=0.0)


def write_words(
    model: Model, context: Context, most: int, cancelled: threading.Event, end: str | None = None
) -> tuple[str, int]:
    """The text and its length in tokens. It stops early where it matches the pattern `end`."""
    tokens: list[int] = []
    text = ""
    while len(tokens) < most * TOKENS_PER_WORD and not (end and re.search(end, text)):
        if cancelled.is_set():
            raise CancelledError
        token = int(context.log_probs().argmax())
        longer = model.vocabulary.decode_bytes([*tokens, token]).decode(errors="ignore")
        if model.vocabulary.is_special_token(token):
            break
        if len(longer.split()) > most:
            text = f"{text.rstrip()}…"
            break
        context.extend([token])
        tokens, text = [*tokens, token], longer
    return text.strip(), len(tokens)
