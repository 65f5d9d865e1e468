"""Anthropic's Message Batches API."""

from collections.abc import AsyncIterator, Sequence
from datetime import datetime, timezone

from dualjudge.llm.batch.service import BatchService, Json, Result, Status, Undecided
from dualjudge.llm.batch.store import Batch
from dualjudge.llm.hosted.transport import HttpRequest, HttpResponse

_CLOCK_SKEW = 3600  # Seconds by which the service's clock may be behind ours.
_STATUS_OF_ERROR = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "overloaded_error": 529,
}


class AnthropicBatches(BatchService):
    max_requests = 100_000
    max_bytes = 256_000_000

    def line(self, key: str, request: HttpRequest) -> Json:
        return {"custom_id": key, "params": request.body}

    async def create(self, batch: Batch, lines: Sequence[bytes]) -> str:
        body = b'{"requests":[%b]}' % b",".join(lines)
        return str((await self._post(self._root, body, "id"))["id"])

    async def find(self, batch: Batch, other_ids: set[str]) -> str | None:
        """A batch has no name here, so only the keys in its results prove that it is ours."""
        undecided = False
        async for entry in self._created_since(batch.created - _CLOCK_SKEW):
            size = sum((entry.get("request_counts") or {}).values())
            if entry["id"] in other_ids or size != len(batch.keys):
                continue
            status = await self.status(entry["id"])
            if not status.ended:
                undecided = True
            elif {line.get("custom_id") for line in await self._lines(status)} == set(batch.keys):
                return str(entry["id"])
        if undecided:
            raise Undecided
        return None

    async def status(self, id_: str) -> Status:
        body = await self._json("GET", f"{self._root}/{id_}", "processing_status")
        cancelled = bool(body.get("cancel_initiated_at"))
        ended = body["processing_status"] == "ended"
        return Status(ended, cancelled=cancelled, body=body, complete=not cancelled)

    async def results(self, status: Status) -> list[Result]:
        results: list[Result] = []
        for line in await self._lines(status):
            match line:
                case {"custom_id": key, "result": {"type": "succeeded", "message": message}}:
                    results.append((key, HttpResponse.of(200, message)))
                case {"custom_id": key, "result": {"type": "errored", "error": dict(body)}}:
                    code = _STATUS_OF_ERROR.get(body.get("error", body).get("type"), 500)
                    results.append((key, HttpResponse.of(code, body)))
                case {"custom_id": key, "result": {"type": "expired" | "canceled"}}:
                    results.append((key, None))
        return results

    async def cancel(self, id_: str) -> None:
        await self._call("POST", f"{self._root}/{id_}/cancel")

    @property
    def _root(self) -> str:
        return f"{self.provider.base_url}/v1/messages/batches"

    async def _lines(self, status: Status) -> list[Json]:
        url = status.body.get("results_url") or ""
        if not url.startswith(f"{self.provider.base_url}/"):  # The key goes to no other address.
            url = f"{self._root}/{status.body['id']}/results"
        return await self._json_lines(url)

    async def _created_since(self, earliest: float) -> AsyncIterator[Json]:
        """The service lists the newest first, with times in UTC, which sort as text."""
        after, cutoff = "", datetime.fromtimestamp(earliest, timezone.utc).isoformat()
        while True:
            page = await self._json("GET", f"{self._root}?limit=100{after}")
            for entry in page.get("data") or ():
                if (entry.get("created_at") or cutoff) < cutoff:
                    return
                yield entry
            if not (page.get("has_more") and page.get("data")):
                return
            after = f"&after_id={page['data'][-1]['id']}"
