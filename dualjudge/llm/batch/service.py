"""What DualJudge needs from a batch API. A subclass writes one service's wire format."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeVar

from dualjudge.errors import RunStopped
from dualjudge.llm.batch.store import Batch
from dualjudge.llm.hosted.base import Hosted
from dualjudge.llm.hosted.responses import json_object
from dualjudge.llm.hosted.transport import HttpRequest, HttpResponse
from dualjudge.llm.middleware import retries
from dualjudge.llm.provider import TransientError

T = TypeVar("T")

Json = Mapping[str, Any]
Result = tuple[str, HttpResponse | None]
"""A request's key, and the response that an ordinary call would have had. None if it never ran."""


class Refused(RunStopped):
    """The batch API turned down one of its own calls."""


class NotFound(Refused):
    """The account has no such batch or file."""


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
    complete: bool = False
    """Whether its results should have a line for every request."""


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
        """In any order. A batch that expired or was cancelled may leave requests out."""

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
        if response.status in (404, 410):
            raise NotFound(f"The batch API has nothing at {url} ({response.status}).")
        raise Refused(f"The batch API refused {method} {url}. {error}")

    async def _json(self, method: str, url: str, needs: str = "", **arguments: Any) -> Json:
        response = await self._call(method, url, **arguments)
        body = response.json()
        if not body and response.content.strip() != b"{}":  # Gemini's empty list is {}.
            raise TransientError(f"the response of {url} is not JSON")
        if needs and not body.get(needs):
            raise TransientError(f"the response of {url} has no {needs!r}")
        return body

    async def _post(self, url: str, body: bytes, needs: str) -> Json:
        headers = {"Content-Type": "application/json"}
        return await self._json("POST", url, needs, data=body, headers=headers)

    async def _json_lines(self, url: str) -> list[Json]:
        """A damaged line is left out, so that it loses one reply and not the whole batch."""
        content = (await self._call("GET", url)).content
        lines: list[Json] = [*filter(None, map(json_object, content.split(b"\n")))]
        if content.strip() and not lines:
            raise TransientError(f"the response of {url} is not JSON Lines")
        return lines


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
