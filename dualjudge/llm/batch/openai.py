"""The batch API of OpenAI, and of Azure OpenAI."""

import asyncio
import json
import time
from collections.abc import Sequence

from dualjudge.errors import RunStopped
from dualjudge.llm.batch.service import BatchService, Json, Result, Status
from dualjudge.llm.batch.store import Batch
from dualjudge.llm.hosted.transport import HttpRequest, HttpResponse

_ENDED = ("completed", "failed", "expired", "cancelled", "canceled")
_NEVER_RUN = ("batch_expired", "batch_cancelled")


class OpenAIBatches(BatchService):
    max_requests = 50_000
    max_bytes = 200_000_000

    def line(self, key: str, request: HttpRequest) -> Json:
        route = "responses" if request.url.endswith("/responses") else "chat/completions"
        return {"custom_id": key, "method": "POST", "url": f"/v1/{route}", "body": request.body}

    async def upload(self, lines: Sequence[bytes]) -> str:
        from aiohttp import FormData

        form = FormData({"purpose": "batch"})
        content = b"\n".join([*lines, b""])
        form.add_field("file", content, filename="dualjudge.jsonl", content_type="application/json")
        file = await self._json("POST", f"{self._root}/files", "id", data=form)
        await self._until_usable(file)
        return str(file["id"])

    async def create(self, batch: Batch, lines: Sequence[bytes]) -> str:
        body = {
            "input_file_id": batch.file_id,
            "endpoint": self._endpoint(json.loads(lines[0])["url"]),
            "completion_window": "24h",
            "metadata": {"dualjudge": batch.name},
        }
        return str((await self._json("POST", f"{self._root}/batches", "id", json=body))["id"])

    async def find(self, batch: Batch, other_ids: set[str]) -> str | None:
        after = ""
        while True:
            page = await self._json("GET", f"{self._root}/batches?limit=100{after}")
            for entry in page.get("data") or ():
                if entry.get("input_file_id") == batch.file_id:
                    return str(entry["id"])
            if not (page.get("has_more") and page.get("data")):
                return None
            after = f"&after={page['data'][-1]['id']}"

    async def status(self, id_: str) -> Status:
        body = await self._json("GET", f"{self._root}/batches/{id_}", "status")
        state, counts = body["status"].lower(), body.get("request_counts") or {}
        errors = (body.get("errors") or {}).get("data") or ()
        failure = "; ".join(f"{error.get('code')}: {error.get('message')}" for error in errors)
        return Status(
            ended=state in _ENDED,
            done=(counts.get("completed") or 0) + (counts.get("failed") or 0),
            cancelled=state.startswith("cancel"),
            failure=(failure or "no reason given") if state == "failed" else "",
            body=body,
            complete=state == "completed",
        )

    async def results(self, status: Status) -> list[Result]:
        results: list[Result] = []
        for file_id in filter(None, map(status.body.get, ("output_file_id", "error_file_id"))):
            for line in await self._json_lines(f"{self._root}/files/{file_id}/content"):
                response, error = line.get("response") or {}, line.get("error") or {}
                body = response.get("body") or {"error": error}
                code = response.get("status_code") or (500 if error else 200)
                result = None if error.get("code") in _NEVER_RUN else HttpResponse.of(code, body)
                results.append((str(line.get("custom_id")), result))
        return results

    async def cancel(self, id_: str) -> None:
        await self._call("POST", f"{self._root}/batches/{id_}/cancel")

    async def delete_upload(self, batch: Batch) -> None:
        await self._call("DELETE", f"{self._root}/files/{batch.file_id}")

    @property
    def _root(self) -> str:
        return str(self.provider.base_url)

    def _endpoint(self, url: str) -> str:
        return url

    async def _until_usable(self, file: Json) -> None:
        return


class AzureBatches(OpenAIBatches):
    max_requests = 100_000

    @property
    def _root(self) -> str:
        return f"{self.provider.base_url}/openai/v1"

    def _endpoint(self, url: str) -> str:
        return url.removeprefix("/v1")

    async def _until_usable(self, file: Json) -> None:
        url, began = f"{self._root}/files/{file['id']}", time.monotonic()
        while (state := str(file.get("status", "processed")).lower()) != "processed":
            waited = time.monotonic() - began
            if state == "error" or waited > self.provider.timeout:
                raise RunStopped(f"Azure did not take the batch's file {url}: it is {state!r}.")
            await asyncio.sleep(waited / 2)
            file = await self._json("GET", url)
