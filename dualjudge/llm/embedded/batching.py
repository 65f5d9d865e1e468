"""Gathering what concurrent replies want read into shared forward passes."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Generic

from dualjudge.llm.embedded.network import Cache, LogProbs, Network


@dataclass(frozen=True)
class _Read(Generic[Cache]):
    cache: Cache
    tokens: Sequence[int]
    result: asyncio.Future[LogProbs]


class Batcher(Generic[Cache]):
    """Runs one pass after another on `worker`, each for all the reads that are waiting."""

    def __init__(self, network: Network[Cache], worker: Executor) -> None:
        self.network = network
        self._worker = worker
        self._waiting: list[_Read[Cache]] = []
        self._task: asyncio.Task[None] | None = None

    async def read(self, cache: Cache, tokens: Sequence[int]) -> LogProbs:
        """Add `tokens` to `cache`, and say what follows."""
        read = _Read(cache, tokens, asyncio.get_running_loop().create_future())
        self._waiting.append(read)
        if not self._task or self._task.done():
            self._task = asyncio.create_task(self._run())
        return await read.result

    async def _run(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, []
            await self._pass(batch)
            await asyncio.sleep(0)  # Each reply chooses its next token,
            await asyncio.sleep(0)  # and the next prompt in line takes its turn.

    async def _pass(self, batch: list[_Read[Cache]]) -> None:
        if not (batch := [read for read in batch if not read.result.cancelled()]):
            return
        work = self._worker.submit(self.network.forward, [(r.cache, r.tokens) for r in batch])
        try:
            results = await asyncio.wrap_future(work)
        except Exception as error:
            if len(batch) > 1:  # As when memory runs out. Only a read that fails alone has failed.
                error.__traceback__ = None  # Its frames hold the failed pass's tensors.
                for read in batch:
                    await self._pass([read])
            elif not batch[0].result.cancelled():
                batch[0].result.set_exception(error)
            return
        for read, log_probs in zip(batch, results, strict=True):
            if not read.result.cancelled():
                read.result.set_result(log_probs)
