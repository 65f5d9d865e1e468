"""The only retry loop: when a failed call is made again, and when to give up."""

from collections import Counter

from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception_type,
    wait_exponential,
    wait_random,
)

from dualjudge.errors import RunStopped
from dualjudge.llm.middleware.health_check import HealthCheck
from dualjudge.llm.provider import (
    Overloaded,
    Reply,
    Request,
    TransientError,
    Unreachable,
    Wrapper,
)

MAX_TRIES = 5
# In seconds:
FIRST_WAIT = 0.5
LONGEST_BACKOFF = 60.0
LONGEST_RETRY_AFTER = 900.0


class Retrying(Wrapper):
    """Backs off, and waits at least as long as the service asks."""

    def __init__(self, inner: HealthCheck) -> None:
        super().__init__(inner)
        self._health = inner
        self.recovered = 0
        """How many calls succeeded on a retry."""
        self._backoff = wait_exponential(FIRST_WAIT, LONGEST_BACKOFF) + wait_random(0, FIRST_WAIT)

    async def complete(self, request: Request) -> Reply:
        failures = Counter[str]()
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(TransientError),
            stop=lambda state: self._gives_up(state, failures),
            wait=lambda state: max(self._backoff(state), _last_error(state).retry_after),
            reraise=True,
        )
        reply: Reply = await retrying(self.inner.complete, request)
        self.recovered += bool(failures)
        return reply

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


def _last_error(state: RetryCallState) -> TransientError:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, TransientError)
    return error
