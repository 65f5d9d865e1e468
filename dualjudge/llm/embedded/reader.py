"""Letting prompts into the batch, and reading only what is new in each."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import Executor
from contextlib import asynccontextmanager

from dualjudge.llm.embedded.batching import Batcher
from dualjudge.llm.embedded.context import Context
from dualjudge.llm.embedded.model import Model
from dualjudge.llm.embedded.packed import SPARE_TOKENS, Packed
from dualjudge.llm.embedded.prefixes import Prefixes

_TOKENS_A_PASS = 512  # Of a prompt. It bounds a pass's memory, and how long Ctrl-C waits for one.


class Reader:
    """A model at work. One that is not packed takes one text at a time, and reuses nothing."""

    def __init__(
        self, model: Model, worker: Executor, batch_tokens: int, reuse_tokens: int
    ) -> None:
        self.model = model
        self._batcher = Batcher(model.network, worker)
        self._packed = isinstance(model.network, Packed)
        self._prefixes = Prefixes(reuse_tokens)
        self._most = batch_tokens if self._packed else 0
        self._held = 0  # In tokens.
        self._freed = asyncio.Event()
        # Prompts are read in turn, so that each finds the cache of those that came with it.
        self._turn = asyncio.Lock()

    @asynccontextmanager
    async def open(self, prompt: Sequence[int]) -> AsyncIterator[Context]:
        """`prompt`, read once the batch has room. One too long for any batch goes alone."""
        self.model.check_room(len(prompt), 0)
        size, taken = len(prompt) + SPARE_TOKENS, 0
        try:
            async with self._turn:
                while self._held and self._held + size > self._most:
                    self._freed.clear()
                    await self._freed.wait()
                taken = size
                self._held += taken
                context = await (self._read_rest if self._packed else self._read_all)(prompt)
            yield context
        finally:
            self._held -= taken
            self._freed.set()

    async def _read_all(self, prompt: Sequence[int]) -> Context:
        context = Context(self._batcher, self.model.network.blank())
        context.extend(prompt)
        await context.log_probs()
        return context

    async def _read_rest(self, prompt: Sequence[int]) -> Context:
        cache = self._prefixes.longest(prompt[:-1])  # Only reading a token tells what follows it.
        context = Context(self._batcher, cache)
        for start in range(cache.length, len(prompt), _TOKENS_A_PASS):
            context.extend(prompt[start : start + _TOKENS_A_PASS])
            await context.log_probs()
        self._prefixes.keep(prompt, cache)
        return context
