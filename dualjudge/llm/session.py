"""The middleware stack around each provider, and the state that a run's providers share."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

from dualjudge.background import per_process
from dualjudge.llm.batch.batches import Batches, Queueing, replayed, uses_batches
from dualjudge.llm.middleware.budget import Budget, Budgeted
from dualjudge.llm.middleware.cache import Cached
from dualjudge.llm.middleware.concurrency import (
    CircuitBreaker,
    ConcurrencyLimit,
    FailFast,
    PrefixWarmup,
    needs_warmup,
)
from dualjudge.llm.middleware.metering import Meter, Metered
from dualjudge.llm.middleware.retries import HealthCheck, Retrying
from dualjudge.llm.provider import NotReady, Price, Provider, Reply, Request, Wrapper
from dualjudge.masking import masked, masked_strictly, remember_environment, remember_settings
from dualjudge.text import digest


def check_provider(provider: Provider, *stores: Path | None) -> bool:
    """Raise InputError if its calls can't work, or return whether it is ready for them.

    NotReady is no error yet if one of the `stores` exists, which may hold every reply.
    """
    try:
        provider.check()
    except NotReady:
        if not any(store and store.exists() for store in stores):
            raise
        return False
    return True


class Session:
    """What the judges of a run share: a usage meter, batches, and optionally a cache and budget."""

    def __init__(
        self,
        cache: Path | None = None,
        max_cost: float | None = None,
        run_folder: Path | None = None,
    ) -> None:
        remember_environment()
        self.cache = cache
        self.meter = Meter()
        self.budget = None if max_cost is None else Budget(max_cost, self.meter)
        self.batches = Batches(self.meter, self.budget, cache, run_folder, self.require_keys)
        self._judges: dict[str, ManagedProvider] = {}
        self._stores = (cache, run_folder)
        self._not_ready: list[Provider] = []

    def check(self, provider: Provider) -> None:
        """As `check_provider`. A missing key then stops the first call that would be paid for."""
        if not check_provider(provider, *self._stores):
            self._not_ready.append(provider)

    def require_keys(self) -> None:
        """A run must not pay one model and then find that another is not ready."""
        for provider in self._not_ready:
            try:
                provider.check()
            except NotReady as error:
                cause = str(error).replace("The judge", provider.model, 1)
                raise NotReady(f"Some replies are not cached. {cause}") from None
        self._not_ready.clear()

    def manage(self, provider: Provider) -> Provider:
        """Wrap `provider` in the middleware. Providers with the same identity share one stack."""
        if provider in self._judges.values():
            return provider
        key = digest(provider.identity(), uses_batches(provider))
        if key not in self._judges:
            self.batches.register(provider)
            self._judges[key] = ManagedProvider(provider, self)
        return self._judges[key]

    @property
    def concurrency(self) -> int:
        return sum(judge.concurrency for judge in self._judges.values()) or 1

    @property
    def recovered(self) -> int:
        """How many calls succeeded on a retry."""
        return sum(judge.retrying.recovered for judge in self._judges.values())

    def resume(self) -> None:
        """Let stopped judges try again, since the user may have fixed the cause."""
        for judge in self._judges.values():
            judge.breaker.reset()


class ManagedProvider(Wrapper):
    """A provider with all of the middleware."""

    def __init__(self, provider: Provider, session: Session) -> None:
        super().__init__(Metered(_Masked(provider), session.meter))
        # The middleware's locks and queues belong to one event loop, so a fork gets new ones.
        self._stack = per_process(lambda: _Stack(self.inner, session, needs_warmup(provider)))
        self._stack()  # Opens the cache, so that a problem with it shows before any call.
        self._batches = session.batches
        self._provider, self._cache, self._meter = provider, session.cache, session.meter

    @cached_property
    def _queueing(self) -> Provider:
        queueing = Queueing(self._provider)
        return Cached(queueing, self._cache, self._meter) if self._cache else queueing

    async def complete(self, request: Request) -> Reply:
        # A command that cancels batches spends nothing, even on a model that uses none.
        queues = uses_batches(self._provider) or self._batches.cancelling
        provider = self._queueing if queues else self._stack()
        if self._batches.replaying:
            return await replayed(provider, request, self._batches.store)
        return await provider.complete(request)

    @property
    def breaker(self) -> CircuitBreaker:
        return self._stack().breaker

    @property
    def limiter(self) -> ConcurrencyLimit:
        return self._stack().limiter

    @property
    def retrying(self) -> Retrying:
        return self._stack().retrying


class _Masked(Wrapper):
    """Masks and dates a reply before anything can read, cut or keep it."""

    def __init__(self, inner: Provider) -> None:
        super().__init__(inner)
        remember_settings(getattr(inner, "__dict__", {}))

    async def complete(self, request: Request) -> Reply:
        reply = await self.inner.complete(request)
        remember_environment()  # A user's code may load its keys only when it is called.
        refusal = reply.refusal and masked_strictly(reply.refusal)
        return request.dated(replace(reply, text=masked(reply.text), refusal=refusal))


class _KeysRequired(Wrapper):
    """A free model, such as a user's function, needs no other model's key."""

    def __init__(self, inner: Provider, session: Session) -> None:
        super().__init__(inner)
        self._session = session

    async def complete(self, request: Request) -> Reply:
        if self.price() != Price(0, 0):
            self._session.require_keys()
        return await self.inner.complete(request)


class _Stack(FailFast):
    """The middleware. A request passes through it in this order:

    circuit breaker, cache, prefix warm-up, keys, retries, health check, concurrency limit, budget,
    meter. So a cache hit needs no key or budget, every try needs a budget, and a call that waits
    for a retry holds no concurrency slot.
    """

    def __init__(self, metered: Provider, session: Session, warm_up: bool) -> None:
        breaker = CircuitBreaker()
        if session.budget:
            metered = Budgeted(metered, session.budget, breaker)
        self.limiter = ConcurrencyLimit(metered, breaker)
        self.retrying = Retrying(HealthCheck(self.limiter, unqueued=metered))
        stack: Provider = _KeysRequired(self.retrying, session)
        if warm_up:
            stack = PrefixWarmup(stack)
        if session.cache:
            stack = Cached(stack, session.cache, session.meter)
        super().__init__(stack, breaker)
