"""The batch mode of the Gemini API, with the requests inline."""

from collections.abc import Iterable, Sequence
from urllib.parse import quote

from dualjudge.llm.batch.service import BatchService, Json, Result, Status
from dualjudge.llm.batch.store import Batch
from dualjudge.llm.hosted.transport import HttpRequest, HttpResponse

_ENDED = ("SUCCEEDED", "FAILED", "CANCELLED", "EXPIRED")
# A request's error has a gRPC code.
_CANCELLED = 1
_STATUS_OF_CODE = {3: 400, 4: 504, 5: 404, 7: 403, 8: 429, 9: 400, 11: 400, 14: 503, 16: 401}


class GeminiBatches(BatchService):
    max_requests = 100_000  # The service states no limit.
    max_bytes = 20_000_000

    def line(self, key: str, request: HttpRequest) -> Json:
        return {"request": request.body, "metadata": {"key": key}}

    async def create(self, batch: Batch, lines: Sequence[bytes]) -> str:
        body = b'{"batch":{"display_name":"%b","input_config":{"requests":{"requests":[%b]}}}}' % (
            batch.name.encode(),
            b",".join(lines),
        )
        url = f"{self.provider.base_url}/models/{self.provider.model}:batchGenerateContent"
        return str((await self._post(url, body, "name"))["name"])

    async def find(self, batch: Batch, other_ids: set[str]) -> str | None:
        after = ""
        while True:
            page = await self._json("GET", f"{self.provider.base_url}/batches?pageSize=100{after}")
            for entry in page.get("operations") or ():
                if entry.get("metadata", {}).get("displayName") == batch.name:
                    return str(entry["name"])
            if not page.get("nextPageToken"):
                return None
            after = f"&pageToken={quote(page['nextPageToken'], safe='')}"

    async def status(self, id_: str) -> Status:
        body = await self._json("GET", f"{self.provider.base_url}/{id_}", "metadata")
        state = body["metadata"].get("state", "").rpartition("_")[2]
        counts = body["metadata"].get("batchStats") or {}
        failure = (body.get("error") or {}).get("message") or "no reason given"
        return Status(
            ended=state in _ENDED,
            done=sum(int(counts.get(f"{end}RequestCount", 0)) for end in ("successful", "failed")),
            cancelled=state == "CANCELLED",
            failure=failure if state == "FAILED" else "",
            body=body,
            complete=state == "SUCCEEDED",
        )

    async def results(self, status: Status) -> list[Result]:
        results: list[Result] = []
        for line in await self._lines(status):
            key = str(line.get("key") or (line.get("metadata") or {}).get("key"))
            error = line.get("error") or line.get("status") or {}
            if "response" in line and not error:
                results.append((key, HttpResponse.of(200, line["response"])))
            elif (code := error.get("code", 0)) == _CANCELLED:
                results.append((key, None))
            else:
                code = code if code >= 400 else _STATUS_OF_CODE.get(code, 500)
                results.append((key, HttpResponse.of(code, {"error": error})))
        return results

    async def cancel(self, id_: str) -> None:
        await self._call("POST", f"{self.provider.base_url}/{id_}:cancel")

    async def _lines(self, status: Status) -> Iterable[Json]:
        match status.body["metadata"].get("output") or status.body.get("response"):
            case {"inlinedResponses": {"inlinedResponses": [*lines]} | [*lines]}:
                return lines
            case {"responsesFile": str(file)}:
                host, _, version = str(self.provider.base_url).rpartition("/")
                url = f"{host}/download/{version}/{file}:download?alt=media"
                return await self._json_lines(url)
        return ()
