"""The caches of recent prompts, for later prompts that begin with the same tokens."""

from collections import deque
from collections.abc import Sequence
from itertools import takewhile

from dualjudge.llm.embedded.packed import SPARE_TOKENS, KeyValues


class Prefixes:
    """Keeps the newest prompts, up to `most` tokens in all, their caches' spare room included."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._kept = deque[tuple[Sequence[int], KeyValues]]()

    def longest(self, tokens: Sequence[int]) -> KeyValues:
        """A cache of as many of the first `tokens` as any kept prompt shares."""
        heads = ((shared_length([tokens, prompt]), cache) for prompt, cache in self._kept)
        length, cache = max(heads, key=lambda head: head[0], default=(0, KeyValues()))
        return cache.head(length)

    def keep(self, prompt: Sequence[int], cache: KeyValues) -> None:
        self._kept.append((prompt, cache.head(len(prompt))))
        while sum(len(kept) + SPARE_TOKENS for kept, _ in self._kept) > self._most:
            self._kept.popleft()


def shared_length(texts: Sequence[Sequence[int]]) -> int:
    """How many tokens they all begin with."""
    columns = zip(*texts, strict=False)
    return sum(1 for _ in takewhile(lambda column: len(set(column)) == 1, columns))
