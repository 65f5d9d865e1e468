"""Putting a provider together."""

from pathlib import Path

from dualjudge.llm.budget import Budget, Budgeted
from dualjudge.llm.cache import Cached
from dualjudge.llm.halting import Halt, Halting
from dualjudge.llm.limiting import Limited
from dualjudge.llm.metering import Meter, Metered
from dualjudge.llm.provider import Provider
from dualjudge.llm.retrying import Retrying


class Equipped(Halting):
    """A bare provider with its concurrency limit, retries, meter, and a budget and cache if wanted.

    A request meets them in the opposite order: what the cache answers needs no budget, and a call
    that waits for a retry holds no place in the limit.
    """

    def __init__(
        self, provider: Provider, cache: Path | None = None, max_cost: float | None = None
    ) -> None:
        halt = Halt()
        self.meter = Meter()
        self.budget = None if max_cost is None else Budget(max_cost, self.meter)
        self.retrying = Retrying(Limited(provider, halt))
        stack: Provider = Metered(self.retrying, self.meter)
        if self.budget:
            stack = Budgeted(stack, self.budget)
        if cache:
            stack = Cached(stack, cache, self.meter)
        super().__init__(stack, halt)
