"""The inference engine: it admits prompts, reuses their prefixes, and batches forward passes."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import Executor
from contextlib import asynccontextmanager
from dataclasses import dataclass
from itertools import count, takewhile
from typing import Any, Generic

import numpy as np

from dualjudge.errors import JudgeError
from dualjudge.llm.embedded.model import Model
from dualjudge.llm.embedded.network import (
    SPARE_TOKENS,
    Cache,
    KeyValues,
    LogProbs,
    Network,
    PackedNetwork,
)

# The most prompt tokens in one pass. It bounds the pass's memory, and how long Ctrl-C waits for it.
_PREFILL_CHUNK = 512
_SHORT_ENDING = 64  # Tokens. A kept prompt gives way to a new one that differs only in its ending.
# A pass for eight replies takes little longer than one for two. Each finished reply adds one.
_FIRST_BATCH = 8


@dataclass(frozen=True)
class _Input(Generic[Cache]):
    cache: Cache
    tokens: Sequence[int]
    result: asyncio.Future[LogProbs]


class Batcher(Generic[Cache]):
    """Runs forward passes on `worker`, one at a time. Each serves all the inputs that wait."""

    def __init__(self, network: Network[Cache], worker: Executor) -> None:
        self.network = network
        self._worker = worker
        self._waiting: list[_Input[Cache]] = []
        self._task: asyncio.Task[None] | None = None

    async def feed(self, cache: Cache, tokens: Sequence[int]) -> LogProbs:
        """Add `tokens` to `cache`, and return the log probabilities of the next token."""
        item = _Input(cache, tokens, asyncio.get_running_loop().create_future())
        self._waiting.append(item)
        if not self._task or self._task.done():
            self._task = asyncio.create_task(self._run())
        return await item.result

    async def _run(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, []
            await self._forward(batch)
            # Yield twice, so that the next pass is full: once for each reply to choose its next
            # token, and once for the next waiting prompt to be admitted.
            await asyncio.sleep(0)
            await asyncio.sleep(0)

    async def _forward(self, batch: list[_Input[Cache]]) -> None:
        if not (batch := [item for item in batch if not item.result.cancelled()]):
            return
        work = self._worker.submit(self.network.forward, [(i.cache, i.tokens) for i in batch])
        try:
            results = await asyncio.wrap_future(work)
        except Exception as error:
            if len(batch) > 1:  # Memory may have run out, so try each input by itself.
                error.__traceback__ = None  # Its frames hold the failed pass's tensors.
                for item in batch:
                    await self._forward([item])
            elif not batch[0].result.cancelled():
                batch[0].result.set_exception(error)
            return
        for item, log_probs in zip(batch, results, strict=True):
            if not item.result.cancelled():
                item.result.set_result(log_probs)


class Context:
    """A prompt and its reply so far. New tokens go to the model only when a result is needed."""

    def __init__(self, batcher: Batcher[Any], cache: object) -> None:
        self._batcher = batcher
        self._cache = cache
        self._pending: list[int] = []
        self._log_probs: LogProbs = np.empty(0, np.float32)

    def extend(self, tokens: Sequence[int]) -> None:
        self._pending += tokens

    async def log_probs(self) -> LogProbs:
        if self._pending:
            self._log_probs = await self._batcher.feed(self._cache, self._pending)
            self._pending = []
        return self._log_probs

    async def probabilities_of(self, candidates: Sequence[Sequence[int]]) -> list[float]:
        """The relative probability that each candidate comes next. The context is not changed.

        If one candidate is a prefix of another, as "1" is of "10", the longer one is subtracted.
        """
        logs = np.array(await self.log_probs_of(candidates))
        if not np.isfinite(logs.max()):
            raise JudgeError("the model's probabilities overflowed: try provider.dtype=float32")
        starts = np.exp(logs - logs.max())
        extends = np.array([[a != b and b[: len(a)] == a for b in candidates] for a in candidates])
        return list(np.maximum(starts - extends @ starts, 0))

    async def log_probs_of(self, candidates: Sequence[Sequence[int]]) -> list[float]:
        """The log probability that each candidate comes next. Shared tokens are computed once."""
        log_probs = await self.log_probs()
        logs = [float(log_probs[candidate[0]]) for candidate in candidates]
        for first in {candidate[0] for candidate in candidates if len(candidate) > 1}:
            branch = Context(self._batcher, self._batcher.network.fork(self._cache))
            branch.extend([first])
            places = [i for i, s in enumerate(candidates) if s[0] == first and len(s) > 1]
            rests = await branch.log_probs_of([candidates[i][1:] for i in places])
            for place, rest in zip(places, rests, strict=True):
                logs[place] += rest
        return logs


class Engine:
    """Serves prompts on one model. Without packed attention, it batches and reuses nothing.

    If all items took each step together, none would finish until nearly the end. So the batch
    starts small and grows, and a prompt that follows a finished reply goes before older prompts.
    """

    def __init__(
        self, model: Model, worker: Executor, batch_tokens: int, reuse_tokens: int
    ) -> None:
        self.model = model
        self._batcher = Batcher(model.network, worker)
        self._packed = isinstance(model.network, PackedNetwork)
        self._prefixes = PrefixCache(reuse_tokens)
        self._max_tokens = batch_tokens if self._packed else 0
        self._tokens_in_use = 0
        self._in_flight = self._finished = 0  # Replies.
        self._arrivals = count()
        self._waiting: list[tuple[int, int]] = []
        """Each waiting prompt's place in the queue. The lowest goes next."""
        # Prompts are prefilled one at a time, so that each can reuse the prefix of the one before.
        self._prefilling = False
        self._changed = asyncio.Event()

    @asynccontextmanager
    async def open(self, prompt: Sequence[int]) -> AsyncIterator[Context]:
        """Prefill `prompt` once the batch has room. A prompt too long for any batch runs alone."""
        self.model.check_fits(len(prompt), 0)
        size = len(prompt) + SPARE_TOKENS
        await self._admit(size)
        try:
            try:
                prefill = self._prefill_with_reuse if self._packed else self._prefill
                context = await prefill(prompt)
            finally:
                self._prefilling = False
                self._changed.set()
            yield context
        finally:
            self._tokens_in_use -= size
            self._in_flight -= 1
            self._finished += 1
            self._changed.set()

    async def _admit(self, size: int) -> None:
        self._waiting.append(place := (-self._finished, next(self._arrivals)))
        try:
            while place != min(self._waiting) or not self._has_room(size):
                self._changed.clear()
                await self._changed.wait()
        finally:
            self._waiting.remove(place)
            self._changed.set()
        self._prefilling = True
        self._tokens_in_use += size
        self._in_flight += 1

    def _has_room(self, size: int) -> bool:
        fits = self._tokens_in_use + size <= self._max_tokens
        allowed = self._in_flight < _FIRST_BATCH + self._finished
        return not self._prefilling and (not self._in_flight or (fits and allowed))

    async def _prefill(self, prompt: Sequence[int]) -> Context:
        context = Context(self._batcher, self.model.network.empty_cache())
        context.extend(prompt)
        await context.log_probs()
        return context

    async def _prefill_with_reuse(self, prompt: Sequence[int]) -> Context:
        # The last token is always computed, since the cache holds no next-token probabilities.
        cache = self._prefixes.longest(prompt[:-1])
        context = Context(self._batcher, cache)
        for start in range(cache.length, len(prompt), _PREFILL_CHUNK):
            context.extend(prompt[start : start + _PREFILL_CHUNK])
            await context.log_probs()
        self._prefixes.keep(prompt, cache)
        return context


class PrefixCache:
    """Keeps the newest prompts, up to `max_tokens` in all, their caches' spare room included.

    The very newest is kept however long it is, since the next question is usually about it.
    """

    def __init__(self, max_tokens: int) -> None:
        self._max_tokens = max_tokens
        self._kept = deque[tuple[Sequence[int], KeyValues]]()

    def longest(self, tokens: Sequence[int]) -> KeyValues:
        """The key-value cache of the longest prefix that `tokens` shares with a kept prompt."""
        heads = ((shared_length([tokens, prompt]), cache) for prompt, cache in self._kept)
        length, cache = max(heads, key=lambda head: head[0], default=(0, KeyValues()))
        return cache.head(length)

    def keep(self, prompt: Sequence[int], cache: KeyValues) -> None:
        self._kept = deque(
            (kept, held)
            for kept, held in self._kept
            if len(kept) - shared_length([kept, prompt]) > _SHORT_ENDING
        )
        room = self._max_tokens - len(prompt) - SPARE_TOKENS
        while self._kept and sum(len(kept) + SPARE_TOKENS for kept, _ in self._kept) > room:
            self._kept.popleft()
        if self._max_tokens:
            self._kept.append((prompt, cache.head(len(prompt))))


def shared_length(texts: Sequence[Sequence[int]]) -> int:
    """The length of the prefix that all of `texts` share."""
    columns = zip(*texts, strict=False)
    return sum(1 for _ in takewhile(lambda column: len(set(column)) == 1, columns))


def split_shared(candidates: list[list[int]]) -> tuple[list[int], list[list[int]]]:
    """The prefix that all of `candidates` share, and the rest of each, which is never empty."""
    length = shared_length([candidate[:-1] for candidate in candidates])
    return candidates[0][:length], [candidate[length:] for candidate in candidates]
