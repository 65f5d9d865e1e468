"""The results of a batch that has ended, as replies and errors."""

from collections.abc import Iterable
from pathlib import Path

from dualjudge.errors import DualJudgeError
from dualjudge.llm.batch.service import Result
from dualjudge.llm.batch.store import BatchStore, Failure
from dualjudge.llm.hosted.base import Hosted
from dualjudge.llm.middleware.cache import ReplyStore
from dualjudge.llm.middleware.metering import Meter, Usage, with_cost
from dualjudge.llm.middleware.retries import MAX_TRIES
from dualjudge.llm.provider import CallError, Reply, Request, TransientError
from dualjudge.text import counted

_NO_RESULT = "its batch expired, or had no result for it"
_NO_RESULTS = "the service ran its batch, and returned no result under any of the batch's ids"


class Results:
    """Each response is read as that of an ordinary call would be."""

    def __init__(
        self,
        provider: Hosted,
        requests: Iterable[tuple[str, Request]],
        results: Iterable[Result],
        complete: bool,
    ) -> None:
        # Of two lines for one request, the success is kept.
        responses = dict(sorted(results, key=lambda result: bool(result[1] and result[1].ok)))
        self._model = provider.model
        self.replies: dict[str, Reply] = {}
        self.errors: dict[str, DualJudgeError] = {}
        self.missing: list[str] = []
        self.lost = 0
        """How many of the `missing` a complete batch left out. They may have been billed."""
        self._billed: list[Reply] = []
        price = provider.price()
        for key, request in requests:
            if not (response := responses.get(key)):
                self.missing.append(key)
                self.lost += complete and key not in responses
                continue
            try:
                reply = provider.read_reply(request, response, batch=True)
            except DualJudgeError as error:
                self.errors[key] = error.with_traceback(None)
                if isinstance(error, CallError) and error.billed:
                    self._billed.append(with_cost(error.billed, price, request.prompt))
            else:
                self.replies[key] = with_cost(reply, price, request.prompt)

    def save_replies(self, store: BatchStore | None, cache: Path | None) -> None:
        stores = [store.replies] if store else []
        for replies in [*stores, *([ReplyStore(cache)] if cache else [])]:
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
        all_lost = self.lost == len(self.missing) > 1 and not self.errors
        no_result = TransientError(_NO_RESULTS if all_lost else _NO_RESULT)
        expired = {} if self.replies else dict.fromkeys(self.missing, no_result)
        for key, error in {**expired, **self.errors}.items():
            last = store.failures.get(key)
            tries = last.tries + 1 if last else 1
            # Each such batch is paid for in full, and a third would fare no better.
            lost_twice = last is not None and last.message == str(error) == _NO_RESULTS
            final = tries >= MAX_TRIES or lost_twice or not isinstance(error, TransientError)
            store.failures[key] = Failure(str(error), tries, final)
        store.save_failures()

    def summary(self, failure: str) -> str:
        if failure:
            return f"was turned down: {failure:.300}"
        parts = [counted(len(self.replies), "reply", "replies")]
        if self.errors:
            parts.append(counted(len(self.errors), "error"))
        if not_run := len(self.missing) - self.lost:
            parts.append(f"{counted(not_run, 'request')} not run")
        if self.lost:
            parts.append(f"{counted(self.lost, 'request')} with no result, perhaps billed")
        return f"ended: {', '.join(parts)}."
