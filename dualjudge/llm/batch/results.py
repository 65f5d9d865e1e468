"""The results of a batch that has ended, as replies and errors."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from dualjudge.errors import DualJudgeError
from dualjudge.llm.batch.store import BatchStore, Failure
from dualjudge.llm.hosted.base import Hosted
from dualjudge.llm.hosted.transport import HttpResponse
from dualjudge.llm.middleware.cache import ReplyStore
from dualjudge.llm.middleware.metering import Meter, Usage, with_cost
from dualjudge.llm.middleware.retries import MAX_TRIES
from dualjudge.llm.provider import CallError, Reply, Request, TransientError
from dualjudge.text import counted

_NO_RESULT = "its batch expired, or had no result for it"


class Results:
    """Each response is read as that of an ordinary call would be."""

    def __init__(
        self,
        provider: Hosted,
        requests: Iterable[tuple[str, Request]],
        responses: Mapping[str, HttpResponse],
    ) -> None:
        self._model = provider.model
        self.replies: dict[str, Reply] = {}
        self.errors: dict[str, DualJudgeError] = {}
        self.missing: list[str] = []
        self._billed: list[Reply] = []
        price = provider.price()
        for key, request in requests:
            if key not in responses:
                self.missing.append(key)
                continue
            try:
                reply = provider.read_reply(request, responses[key], batch=True)
            except DualJudgeError as error:
                self.errors[key] = error.with_traceback(None)
                if isinstance(error, CallError) and error.billed:
                    self._billed.append(with_cost(error.billed, price, request.prompt))
            else:
                self.replies[key] = with_cost(reply, price, request.prompt)

    def save_replies(self, store: BatchStore, cache: Path | None) -> None:
        for replies in [store.replies, *([ReplyStore(cache)] if cache else [])]:
            for key, reply in self.replies.items():
                replies.add(key, reply)

    def charge(self, meter: Meter, batch_id: str) -> None:
        if batch_id not in meter.charged_batches:
            billed = [*self.replies.values(), *self._billed]
            usage = sum((Usage.of_reply(self._model, reply) for reply in billed), Usage())
            meter.charged_batches.add(batch_id)
            meter.add(usage, max((reply.cost or 0 for reply in billed), default=0))

    def save_failures(self, store: BatchStore) -> None:
        """A request is sent again until its failure is final, as often as a call is retried."""
        # A large batch may expire before its end. That counts as a try only if it got nowhere.
        expired = {} if self.replies else dict.fromkeys(self.missing, TransientError(_NO_RESULT))
        for key, error in {**expired, **self.errors}.items():
            tries = store.failures[key].tries + 1 if key in store.failures else 1
            final = tries >= MAX_TRIES or not isinstance(error, TransientError)
            store.failures[key] = Failure(str(error), tries, final)
        store.save_failures()

    def summary(self, failure: str) -> str:
        if failure:
            return f"was turned down: {failure:.300}"
        parts = [counted(len(self.replies), "reply", "replies")]
        if self.errors:
            parts.append(counted(len(self.errors), "error"))
        if self.missing:
            parts.append(f"{counted(len(self.missing), 'request')} not run")
        return f"ended: {', '.join(parts)}."
