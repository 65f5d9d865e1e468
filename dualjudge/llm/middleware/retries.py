"""When a failed call is made again, when it is given up, and when failures stop the run."""

import asyncio
import time
from collections import Counter

from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception_type,
    wait_exponential,
    wait_random,
)

from dualjudge.errors import JudgeError, RunStopped
from dualjudge.llm.provider import (
    SCORE,
    AmbiguousRefusal,
    Overloaded,
    Provider,
    Reply,
    Request,
    TransientError,
    Unreachable,
    Wrapper,
    service_info,
)

PATIENCE = 120.0
"""Seconds of failures with no reply, after which a test call is made."""
TEST_CALL = Request("Reply with the number 0.", SCORE)

_REFUSALS_IN_A_ROW = 20

MAX_TRIES = 5
# In seconds:
FIRST_WAIT = 0.5
LONGEST_BACKOFF = 60.0
LONGEST_RETRY_AFTER = 900.0


class HealthCheck(Wrapper):
    """Makes a test call when a failure may affect every call. If that fails too, the run stops.

    The test call goes to `unqueued`, so that it doesn't wait behind calls that hang.
    """

    def __init__(self, inner: Provider, unqueued: Provider) -> None:
        super().__init__(inner)
        self._unqueued = unqueued
        self._test_lock = asyncio.Lock()
        self.replies = self._failures_in_a_row = 0
        self._last_reply_at = time.monotonic()
        self._silent_since: float | None = None

    @property
    def patience(self) -> float:
        return service_info(self.inner).patience() or PATIENCE

    @property
    def silence(self) -> float:
        """Seconds for which calls have been failing with no reply in between."""
        return 0 if self._silent_since is None else time.monotonic() - self._silent_since

    async def complete(self, request: Request) -> Reply:
        began = time.monotonic()
        try:
            reply = await self.inner.complete(request)
        except JudgeError as error:
            self._silent_since = self._silent_since or max(began, self._last_reply_at)
            self._failures_in_a_row += 1
            if self._may_affect_all_calls(error):
                await self._test(self.replies)
            raise
        self._record_reply()
        return reply

    def _may_affect_all_calls(self, error: JudgeError) -> bool:
        if isinstance(error, Overloaded | Unreachable):  # `Retrying` decides when these stop a run.
            return False
        if isinstance(error, TransientError):
            return self.silence > self.patience and self._failures_in_a_row > 1
        return isinstance(error, AmbiguousRefusal) or self._failures_in_a_row >= _REFUSALS_IN_A_ROW

    async def _test(self, replies_before: int) -> None:
        async with self._test_lock:
            if self.replies > replies_before:
                return
            try:
                await self._unqueued.complete(TEST_CALL)
            except TransientError as error:
                if self.silence > self.patience and not isinstance(error, Overloaded):
                    raise self.outage_error(error) from None
            except JudgeError as error:
                raise RunStopped(f"Every call fails, even a short test: {error}") from None
            else:
                self._record_reply()

    def outage_error(self, error: JudgeError) -> RunStopped:
        seconds, self._silent_since = self.silence, None  # A resumed session counts from 0.
        return RunStopped(
            f"The judge has answered nothing for {seconds:.0f} seconds. Last error: {error}"
        )

    def _record_reply(self) -> None:
        self.replies += 1
        self._failures_in_a_row, self._silent_since, self._last_reply_at = 0, None, time.monotonic()


class Retrying(Wrapper):
    """Backs off, and waits at least as long as the service asks."""

    def __init__(self, inner: HealthCheck) -> None:
        super().__init__(inner)
        self._health = inner
        self.recovered = 0
        """How many calls succeeded on a retry."""

    async def complete(self, request: Request) -> Reply:
        failures = Counter[str]()
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(TransientError),
            stop=lambda state: self._gives_up(state, failures),
            wait=self._wait,
            reraise=True,
        )
        reply: Reply = await retrying(self.inner.complete, request)
        self.recovered += bool(failures)
        return reply

    def _wait(self, state: RetryCallState) -> float:
        """While other calls get replies, one that is often refused has only been unlucky.

        If its waits went on doubling, the whole run would end up waiting for it.
        """
        if not isinstance(_last_error(state), Overloaded):
            return wait_before_retry(state)
        longest = min(max(2 * FIRST_WAIT, self._health.silence), LONGEST_BACKOFF)
        return wait_before_retry(state, longest)

    def _gives_up(self, state: RetryCallState, failures: Counter[str]) -> bool:
        """Whether to stop retrying this call. Raises RunStopped if every call would fail too."""
        error, health = _last_error(state), self._health
        if error.retry_after > LONGEST_RETRY_AFTER:
            raise RunStopped(
                f"The judge asks to wait {error.retry_after / 60:.0f} minutes: {error}"
            )
        if isinstance(error, Overloaded):  # A rate limit doesn't count toward MAX_TRIES.
            failures["rate_limit"] += 1
            waited = min(health.silence, state.seconds_since_start or 0)
            if waited > health.patience + error.retry_after:
                raise health.outage_error(error)
            return False
        failures["other"] += 1
        out_of_tries = failures["other"] >= MAX_TRIES
        # A server that has replied before may only be restarting, so it gets all the tries.
        if isinstance(error, Unreachable) and (out_of_tries or not health.replies):
            raise RunStopped(str(error))
        return out_of_tries


def wait_before_retry(state: RetryCallState, longest: float = LONGEST_BACKOFF) -> float:
    """Seconds that double with each try, and at least as many as the service asks for."""
    backoff = wait_exponential(FIRST_WAIT, longest) + wait_random(0, FIRST_WAIT)
    return max(backoff(state), _last_error(state).retry_after)


def _last_error(state: RetryCallState) -> TransientError:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, TransientError)
    return error
