"""The one retry loop: when a call goes out again, and when trying again is hopeless."""

import time
from collections import Counter

from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception_type,
    wait_exponential,
    wait_random,
)

from dualjudge.errors import RunStopped
from dualjudge.llm.provider import (
    Overloaded,
    Provider,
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
PATIENCE = 120.0
"""How long a judge may answer nothing before it counts as down."""

_MORE_THAN_ONE_PAIRS_CALLS = 40


class Retrying(Wrapper):
    """Backs off, and waits at least as long as the service asks."""

    def __init__(self, inner: Provider) -> None:
        super().__init__(inner)
        self.recovered = 0
        """Calls that were answered after a fault."""
        self._backoff = wait_exponential(FIRST_WAIT, LONGEST_BACKOFF) + wait_random(0, FIRST_WAIT)
        self._ever_answered = False
        self._silent_since = time.monotonic()
        self._lost_in_a_row = 0

    async def complete(self, request: Request) -> Reply:
        faults = Counter[str]()
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(TransientError),
            stop=lambda state: self._gives_up(state, faults),
            wait=lambda state: max(self._backoff(state), _fault(state).retry_after),
            reraise=True,
        )
        reply: Reply = await retrying(self.inner.complete, request)
        self.recovered += bool(faults)
        self._ever_answered, self._silent_since, self._lost_in_a_row = True, time.monotonic(), 0
        return reply

    def _gives_up(self, state: RetryCallState, faults: Counter[str]) -> bool:
        """Whether this call fails. Where every other would too, it raises RunStopped."""
        fault, silence = _fault(state), time.monotonic() - self._silent_since
        down = f"The judge has answered nothing for {silence:.0f} seconds. Last, {fault}"
        if fault.retry_after > LONGEST_RETRY_AFTER:
            raise RunStopped(
                f"The judge asks to wait {fault.retry_after / 60:.0f} minutes: {fault}"
            )
        if isinstance(fault, Overloaded):  # That is no fault of this call, so it uses up no try.
            faults["pushback"] += 1
            if min(silence, state.seconds_since_start or 0) > PATIENCE + fault.retry_after:
                raise RunStopped(down)
            return False
        faults["other"] += 1
        spent = faults["other"] >= MAX_TRIES
        # A server that has answered may only be restarting.
        if isinstance(fault, Unreachable) and (spent or not self._ever_answered):
            raise RunStopped(str(fault))
        self._lost_in_a_row += spent
        if self._lost_in_a_row >= _MORE_THAN_ONE_PAIRS_CALLS and silence > PATIENCE:
            self._lost_in_a_row = 0
            raise RunStopped(down)
        return spent


def _fault(state: RetryCallState) -> TransientError:
    fault = state.outcome and state.outcome.exception()
    assert isinstance(fault, TransientError)
    return fault
