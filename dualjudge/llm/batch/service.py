"""What DualJudge needs from a batch API. A subclass writes one service's wire format."""

import asyncio
import json
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeVar

from dualjudge.errors import RunStopped
from dualjudge.llm.batch.store import Batch
from dualjudge.llm.hosted.base import Hosted
from dualjudge.llm.hosted.transport import HttpRequest, HttpResponse
from dualjudge.llm.middleware import retries
from dualjudge.llm.provider import TransientError

T = TypeVar("T")

Json = Mapping[str, Any]
Result = tuple[str, HttpResponse]
"""A request's key, and the response that an ordinary call would have had."""


class Refused(RunStopped):
    """The batch API turned down one of its own calls."""


class Undecided(Exception):
    """The service has a batch that may be ours. That will show when it ends."""


@dataclass(frozen=True)
class Status:
    ended: bool
    done: int = 0
    """How many requests have finished, where the service says."""
    cancelled: bool = False
    failure: str = ""
    """Why the service turned down the whole batch, if it did."""
    body: Json = field(default_factory=dict, repr=False)


class BatchService(ABC):
    max_requests: ClassVar[int]
    max_bytes: ClassVar[int]

    def __init__(self, provider: Hosted) -> None:
        self.provider = provider

    @abstractmethod
    def line(self, key: str, request: HttpRequest) -> Json:
        """One request of a batch."""

    async def upload(self, lines: Sequence[bytes]) -> str | None:
        """The id of the uploaded file, if the service takes its requests that way. It is free."""
        return None

    @abstractmethod
    async def create(self, batch: Batch, lines: Sequence[bytes]) -> str:
        """Start the batch, and return its id. Calling this twice pays twice."""

    @abstractmethod
    async def find(self, batch: Batch, other_ids: set[str]) -> str | None:
        """The id of a batch whose `create` gave no answer. None if it was never created."""

    @abstractmethod
    async def status(self, id_: str) -> Status: ...

    @abstractmethod
    async def results(self, status: Status) -> list[Result]:
        """In any order. A request that expired or was cancelled has none."""

    @abstractmethod
    async def cancel(self, id_: str) -> None: ...

    async def delete_upload(self, batch: Batch) -> None:
        return

    async def _call(self, method: str, url: str, **arguments: Any) -> HttpResponse:
        response = await self.provider.http(method, url, **arguments)
        if response.ok:
            return response
        error = self.provider.error_for(response)
        if isinstance(error, TransientError):
            raise error
        raise Refused(f"The batch API refused {method} {url}. {error}")

    async def _json(self, method: str, url: str, needs: str = "", **arguments: Any) -> Json:
        body = _json_object((await self._call(method, url, **arguments)).content)
        if needs and not body.get(needs):
            raise TransientError(f"the response of {url} has no {needs!r}")
        return body

    async def _post(self, url: str, body: bytes, needs: str) -> Json:
        headers = {"Content-Type": "application/json"}
        return await self._json("POST", url, needs, data=body, headers=headers)

    async def _json_lines(self, url: str) -> Iterator[Json]:
        content = (await self._call("GET", url)).content
        return (_json_object(line) for line in content.split(b"\n") if line.strip())


async def with_retries(call: Callable[[], Awaitable[T]]) -> T:
    """Call again after a temporary failure, as often as a model's call is retried."""
    for tried in range(retries.MAX_TRIES - 1):
        try:
            return await call()
        except TransientError as error:
            if error.retry_after > retries.LONGEST_RETRY_AFTER:
                raise
            await asyncio.sleep(max(retries.FIRST_WAIT * 2**tried, error.retry_after))
    return await call()


def _json_object(content: bytes) -> Json:
    try:
        parsed = json.loads(content)
    except (ValueError, RecursionError):
        parsed = None
    if not isinstance(parsed, dict):
        raise TransientError("the batch API's response is not JSON")
    return parsed
