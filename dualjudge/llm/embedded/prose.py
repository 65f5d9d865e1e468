"""Free text from the embedded model: its likeliest words, up to a limit."""

import re

from dualjudge.llm.embedded.context import Context
from dualjudge.llm.embedded.model import Model
from dualjudge.llm.embedded.reader import Reader
from dualjudge.llm.provider import Reply

TOKENS_PER_WORD = 4  # At most. It ends a text that has no spaces.
_ANSWER_WORDS = 80


async def write_answer(reader: Reader, prompt: str) -> Reply:
    """The reply to a prompt that asks for no format."""
    model = reader.model
    tokens = model.encode_chat(prompt)
    model.check_room(len(tokens), _ANSWER_WORDS * TOKENS_PER_WORD)
    async with reader.open(tokens) as context:
        text, length = await write_words(model, context, _ANSWER_WORDS)
    return Reply(text, input_tokens=len(tokens), output_tokens=length, cost=0.0)


async def write_words(
    model: Model, context: Context, most: int, end: str | None = None
) -> tuple[str, int]:
    """The text and its length in tokens. It stops early where it matches the pattern `end`."""
    tokens: list[int] = []
    text = ""
    while len(tokens) < most * TOKENS_PER_WORD and not (end and re.search(end, text)):
        token = int((await context.log_probs()).argmax())
        longer = model.vocabulary.decode_bytes([*tokens, token]).decode(errors="ignore")
        if model.vocabulary.is_special_token(token):
            break
        if len(longer.split()) > most:
            text = f"{text.rstrip()}…"
            break
        context.extend([token])
        tokens, text = [*tokens, token], longer
    return text.strip(), len(tokens)
