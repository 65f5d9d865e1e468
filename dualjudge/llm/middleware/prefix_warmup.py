"""Prompt-cache warm-up: of the calls that share a long prefix, one is sent before the others."""

import asyncio
import weakref

from dualjudge.llm.middleware.metering import token_range
from dualjudge.llm.provider import Provider, Reply, Request, ServiceInfo, Wrapper, service_info

MIN_CACHED_PREFIX = 1024  # Tokens, unless the model is known to have another minimum.


def needs_warmup(provider: Provider) -> bool:
    """A provider opts in with `marks_prefixes = True`. Users' own providers need not define it."""
    return bool(getattr(provider, "marks_prefixes", False))


def may_be_cached(request: Request, min_tokens: int) -> bool:
    """Whether the request's shared prefix may be long enough for the service to cache it."""
    return token_range(request.prompt[: request.shared])[1] >= min_tokens


class PrefixWarmup(Wrapper):
    """If all were sent at once, each would pay to write the service's cache and none read it."""

    def __init__(self, inner: Provider) -> None:
        super().__init__(inner)
        self._service = service_info(inner)
        self._written = weakref.WeakValueDictionary[tuple[str, ...], asyncio.Event]()

    async def complete(self, request: Request) -> Reply:
        prefix = request.prompt[: request.shared]
        if not self._is_cached(request):
            return await self.inner.complete(request)
        # The service puts the schema before the prompt, so two steps share nothing.
        key = (prefix, *request.kind)
        if written := self._written.get(key):
            await written.wait()
        else:
            written = self._written[key] = asyncio.Event()
        try:
            return await self.inner.complete(request)
        finally:
            written.set()

    def _is_cached(self, request: Request) -> bool:
        if type(self._service) is ServiceInfo:  # A user's own provider.
            return may_be_cached(request, MIN_CACHED_PREFIX)
        return self._service.caches_prefix(request)
