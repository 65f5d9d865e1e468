"""Ollama, by its own API: on the route that imitates OpenAI's, long prompts are cut in silence."""

import re
from dataclasses import KW_ONLY
from typing import Any

from pydantic.dataclasses import dataclass

from dualjudge.llm.hosted import schemas
from dualjudge.llm.hosted.base import SETTINGS, Count, Hosted, Name, Seconds
from dualjudge.llm.provider import CallError, Price, Reply, Schema


@dataclass(config=SETTINGS)
class Ollama(Hosted):
    """A model on an Ollama server. Only Ollama's cloud needs a key."""

    kind = "ollama"
    route = "ollama_chat"
    default_url = "http://localhost:11434"
    url_variables = ("OLLAMA_HOST", "OLLAMA_API_BASE")
    key_variables = ("OLLAMA_API_KEY",)

    model: Name = "gemma4"
    _: KW_ONLY
    # Unless told otherwise Ollama answers one call at a time, and a call's wait counts as its time.
    concurrency: Count = 2
    timeout: Seconds = 600.0
    num_ctx: Count = 16_384
    """Tokens for the prompt and the reply together."""

    def price(self) -> Price | None:
        in_the_cloud = self._needs_key() or self.model.endswith((":cloud", "-cloud"))
        return super().price() or (None if in_the_cloud else Price(0.0, 0.0))

    def _root(self, url: str) -> str:
        """Read as Ollama reads OLLAMA_HOST, which may be no more than `0.0.0.0` or `:8000`."""
        if "://" not in url:
            host, slash, path = url.partition("/")
            port = "" if re.search(r":\d+$", host) else ":11434"
            url = (
                "https://ollama.com"
                if host == "ollama.com"
                else f"http://{host}{port}{slash}{path}"
            )
        url = re.sub(r"://(0\.0\.0\.0|\[::\])?(?=:\d)", "://127.0.0.1", url)
        return re.sub(r"/(v1|api|api/chat)$", "", super()._root(url))

    def _names(self) -> dict[str, object]:
        return {**super()._names(), "window": f" with provider.num_ctx={self.num_ctx}"}

    def _needs_key(self) -> bool:
        return self.base_url == "https://ollama.com"

    def _options(self) -> dict[str, Any]:
        # `truncate` cuts a long prompt, and `shift` drops its start while the reply is written.
        whole = {"truncate": False, "shift": False}
        return {**super()._options(), "num_ctx": self.num_ctx, "extra_body": whole}

    def _fit(self, schema: Schema) -> Schema:
        return schemas.exact(schema)

    def _check_read_whole(self, prompt: str, reply: Reply) -> None:
        """Older servers ignore `truncate` and `shift`. Then the counts of tokens show a cut."""
        super()._check_read_whole(prompt, reply)
        used = reply.input_tokens + reply.output_tokens
        if reply.input_tokens >= self.num_ctx or (used > self.num_ctx and not reply.cut_off):
            raise CallError(
                f"the prompt is too long for {self.model}: with its reply it overran "
                f"provider.num_ctx={self.num_ctx}, so the server cut it. Raise that.",
                billed=reply,
            )
