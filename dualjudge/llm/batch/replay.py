"""The providers that a job sees while it is being replayed round after round."""

from contextvars import ContextVar
from dataclasses import replace

from dualjudge.errors import JudgeError, RunStopped
from dualjudge.llm.batch.queue import Attempt
from dualjudge.llm.batch.store import BatchStore
from dualjudge.llm.middleware.cache import cache_key, cost_at
from dualjudge.llm.provider import Provider, Reply, Request, Wrapper

current_attempt: ContextVar[Attempt] = ContextVar("current_attempt")


class NoReplyYet(RunStopped):
    """The request is queued for a batch. Its item is run again when the batch has ended."""


class Queueing(Wrapper):
    """Makes no call. It queues the request, and raises NoReplyYet."""

    async def complete(self, request: Request) -> Reply:
        if attempt := current_attempt.get(None):
            attempt.unanswered[cache_key(self.identity(), request)] = (self.inner, request)
        raise NoReplyYet("With provider.batch_api, a job can call only from `work` and `prepare`.")


async def replayed(provider: Provider, request: Request, store: BatchStore) -> Reply:
    """The reply exactly as the item first got it, even from a provider that uses no batches.

    The reply cache can't do this. It may be off, and it marks a reply as cached, which tells the
    reader of an unreadable reply that an earlier command has failed on it and to ask afresh.
    """
    key = cache_key(provider.identity(), request)
    if not (reply := store.reply(key)):
        if (failure := store.failures.get(key)) and failure.final:
            raise JudgeError(failure.message)
        reply = await provider.complete(request)
        store.replies.add(key, reply)
        reply = store.reply(key) or reply  # Of two items that asked at once, the first one's.
    reply = replace(reply, cost=cost_at(provider.price(), reply))
    if attempt := current_attempt.get(None):
        attempt.spent += reply.cost or 0
    return reply
