"""A text that a reply is being added to, and the odds of how it goes on."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dualjudge.errors import JudgeError
from dualjudge.llm.embedded.batching import Batcher
from dualjudge.llm.embedded.network import LogProbs
from dualjudge.llm.embedded.prefixes import shared_length


class Context:
    """A growing text. The model reads new tokens only when asked what follows, and all at once."""

    def __init__(self, batcher: Batcher[Any], cache: object) -> None:
        self._batcher = batcher
        self._cache = cache
        self._unread: list[int] = []
        self._log_probs: LogProbs = np.empty(0, np.float32)

    def extend(self, tokens: Sequence[int]) -> None:
        self._unread += tokens

    async def log_probs(self) -> LogProbs:
        if self._unread:
            self._log_probs = await self._batcher.read(self._cache, self._unread)
            self._unread = []
        return self._log_probs

    async def odds_of(self, spellings: Sequence[Sequence[int]]) -> list[float]:
        """How likely the text is to go on with each, up to a factor. The text stays as it is.

        "1" gets none of what belongs to "10".
        """
        logs = np.array(await self.log_probs_of(spellings))
        if not np.isfinite(logs.max()):
            raise JudgeError("the model's probabilities overflowed: try provider.dtype=float32")
        starts = np.exp(logs - logs.max())
        extends = np.array([[a != b and b[: len(a)] == a for b in spellings] for a in spellings])
        return list(np.maximum(starts - extends @ starts, 0))

    async def log_probs_of(self, spellings: Sequence[Sequence[int]]) -> list[float]:
        """The log probability of going on with each. Tokens that they share are read once."""
        log_probs = await self.log_probs()
        logs = [float(log_probs[spelling[0]]) for spelling in spellings]
        for first in {spelling[0] for spelling in spellings if len(spelling) > 1}:
            branch = Context(self._batcher, self._batcher.network.fork(self._cache))
            branch.extend([first])
            places = [i for i, s in enumerate(spellings) if s[0] == first and len(s) > 1]
            rests = await branch.log_probs_of([spellings[i][1:] for i in places])
            for place, rest in zip(places, rests, strict=True):
                logs[place] += rest
        return logs


def split_shared(spellings: list[list[int]]) -> tuple[list[int], list[list[int]]]:
    """The tokens that they all begin with, and the rest of each."""
    length = shared_length(spellings)
    return spellings[0][:length], [spelling[length:] for spelling in spellings]
