"""How many calls go out at once, and when one goes out again."""

import asyncio

from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception_type,
    stop_after_attempt,
    wait_random_exponential,
)

from dualjudge.errors import RunStopped
from dualjudge.llm.provider import Provider, Reply, Request, TransientError, Wrapper

MAX_TRIES = 5
LONGEST_WAIT = 60.0  # Seconds, whatever the service asks for.


class Limited(Wrapper):
    """Keeps at most `concurrency` calls in flight. One that stops the run stops those in line."""

    def __init__(self, inner: Provider) -> None:
        super().__init__(inner)
        self._slots = asyncio.Semaphore(inner.concurrency)
        self._stop: RunStopped | None = None

    async def complete(self, request: Request) -> Reply:
        earlier_stop = self._stop
        async with self._slots:
            if self._stop and self._stop is not earlier_stop:
                raise self._stop
            try:
                return await self.inner.complete(request)
            except RunStopped as stop:
                self._stop = stop
                raise


class Retrying(Wrapper):
    """The one retry loop. It waits at least as long as the service asks."""

    def __init__(self, inner: Provider, first_wait: float = 1.0) -> None:
        super().__init__(inner)
        self._backoff = wait_random_exponential(multiplier=first_wait)

    async def complete(self, request: Request) -> Reply:
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(TransientError),
            stop=stop_after_attempt(MAX_TRIES),
            wait=self._pause,
            reraise=True,
        )
        return await retrying(self.inner.complete, request)

    def _pause(self, state: RetryCallState) -> float:
        error = state.outcome.exception() if state.outcome else None
        asked = error.retry_after if isinstance(error, TransientError) else 0.0
        return min(max(self._backoff(state), asked), LONGEST_WAIT)
