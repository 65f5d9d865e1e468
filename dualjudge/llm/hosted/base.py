"""The base class of hosted judges: the steps of one call."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar

from pydantic.dataclasses import dataclass

from dualjudge.errors import DualJudgeError
from dualjudge.llm.hosted import errors, litellm_client, openai_format, schemas, transport
from dualjudge.llm.hosted.billing import Billing
from dualjudge.llm.hosted.completions import Tokens, read_completion, read_tier, read_tokens
from dualjudge.llm.hosted.openai_format import Message
from dualjudge.llm.hosted.pricing import BATCH
from dualjudge.llm.hosted.responses import ErrorResponse
from dualjudge.llm.hosted.schema_fallback import SchemaFallback, SchemaRefused
from dualjudge.llm.hosted.settings import DEFAULT_TIMEOUT, SETTINGS
from dualjudge.llm.hosted.transport import HttpRequest, HttpResponse
from dualjudge.llm.middleware.metering import fewest_tokens
from dualjudge.llm.provider import (
    SCORE,
    CallError,
    Provider,
    Reply,
    Request,
    Schema,
    TransientError,
)
from dualjudge.text import well_formed

OPENAI_ROUTES = ("openai", "hosted_vllm")
"""LiteLLM's names for OpenAI's format. These routes are called directly."""

_MIN_CONTEXT_WINDOW = 1024  # Tokens. A server that reports fewer has not cut the prompt to fit.
# In seconds. A flex call may wait in the service's queue, or be turned away until there is room.
_FLEX_TIMEOUT, _FLEX_PATIENCE = 900.0, 3600.0


@dataclass(config=SETTINGS)
class Hosted(Billing, Provider):
    """A judge behind an HTTP API. A subclass says what is particular to its service."""

    route: ClassVar[str]
    """LiteLLM's name for the wire format."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._schemas = SchemaFallback()

    def patience(self) -> float | None:
        return _FLEX_PATIENCE if self.service_tier == "flex" else None

    def may_think(self) -> bool:
        if self.reasoning_effort == "none" and self._can_stop_thinking():
            return False
        info = self._model_info()
        return info is None or info.thinks

    async def complete(self, request: Request) -> Reply:
        self.check()
        if not self._is_direct():
            litellm_client.load()  # Its seconds are no part of the call's time or deadline.
        began = time.monotonic()
        reply = await self._ask(request)
        return replace(reply, seconds=round(time.monotonic() - began, 4))

    async def wire_request(self, request: Request) -> HttpRequest:
        """What `complete` would send first. Nothing is sent."""
        schema = self._schema_for(request)
        if self._is_direct():
            return self._direct_request(request, schema)
        return await litellm_client.request_for(self._litellm_call(request, schema))

    def headers(self) -> dict[str, str]:
        """The headers of every request to the service. They hold secrets."""
        return {**self._service_headers(self._key().value), **self._extra_headers()}

    async def http(
        self, method: str, url: str, *, headers: Mapping[str, str] | None = None, **body: Any
    ) -> HttpResponse:
        """Any request to the service, with its key. `body` is aiohttp's `json` or `data`."""
        headers = {**self.headers(), **(headers or {})}
        return await transport.exchange(method, url, headers, self._deadline(), **body)

    def read_reply(self, request: Request, response: HttpResponse, batch: bool = False) -> Reply:
        """The reply to a `wire_request`, with its cost. Raises as `complete` would."""
        had_schema = self._has_schema(request) and not self._schemas.was_refused(request)
        return self._reply(request, response, had_schema, batch)

    def error_for(
        self, response: HttpResponse, prompt: str = "", billed: Reply | None = None
    ) -> DualJudgeError:
        """The error to raise for a response that is not a success."""
        error = _error_in(response)
        rule = errors.classify(error, prompt)
        return rule.error(error, self._key(), self._error_fields(), billed)

    async def _ask(self, request: Request) -> Reply:
        if schema := self._schema_for(request):
            with suppress(SchemaRefused):
                return self._reply(request, await self._send(request, schema), had_schema=True)
        return self._reply(request, await self._send(request, None), had_schema=False)

    def _reply(
        self, request: Request, response: HttpResponse, had_schema: bool, batch: bool = False
    ) -> Reply:
        key, body = self._key(), response.json()
        tokens = read_tokens(body) if response.ok else Tokens()
        tier = BATCH if batch else read_tier(body, response.headers) or self.service_tier
        completion = read_completion(body) if response.ok else None
        if completion is None:
            error = _error_in(response)
            if errors.reached_output_limit(error):
                return replace(self._billed(self._most_tokens(request), tier), cut_off=True)
            if errors.classify(error, request.prompt).may_be_the_schema:
                self._schemas.record_refusal(request, had_schema, key.redact(error.searchable))
            billed = self._billed(tokens, tier) if tokens.input else None
            raise self.error_for(response, request.prompt, billed)
        if warning := self._schemas.record_reply(request, had_schema):
            self._note(f"{self.model} {warning}")
        reply = replace(
            self._billed(tokens, tier),
            text=key.redact_reply(completion.text),
            cut_off=completion.cut_off,
            refusal=completion.refusal and key.redact(completion.refusal),
        )
        if cause := completion.interruption:
            message = f"the server broke off its reply: {key.redact(cause)[:300]}"
            raise TransientError(message, billed=reply)
        self._check_not_truncated(request.prompt, reply)
        return reply

    async def _send(self, request: Request, schema: Schema | None) -> HttpResponse:
        if not self._is_direct():
            return await litellm_client.send(self._litellm_call(request, schema))
        sent = self._direct_request(request, schema)
        return await transport.exchange(
            "POST", sent.url, sent.headers, self._deadline(), json=sent.body
        )

    def _direct_request(self, request: Request, schema: Schema | None) -> HttpRequest:
        info = self._model_info()
        if info and info.needs_responses_api:
            url, build = self._call_url("responses"), openai_format.responses_body
        else:
            url, build = self._call_url("chat/completions"), openai_format.chat_body
        body = build(self.model, self._messages(request), self._options_for(request, schema))
        return HttpRequest(url, self.headers(), transport.merged(body, self._extra_body(schema)))

    def _litellm_call(self, request: Request, schema: Schema | None) -> litellm_client.Call:
        options = self._options_for(request, schema)
        if headers := self._extra_headers():
            options["extra_headers"] = headers
        target = (self.route, self.model, self.base_url, self._key())
        messages, extra_body = self._messages(request), self._extra_body(schema)
        return litellm_client.Call(*target, messages, options, self._deadline(), extra_body)

    def _messages(self, request: Request) -> list[Message]:
        prompt = well_formed(request.prompt)
        user: Message = {"role": "user", "content": prompt}
        if self.caches_prefix(request):
            user["content"] = [
                {"type": "text", "text": prompt[: request.shared], **self._cache_mark()},
                {"type": "text", "text": prompt[request.shared :]},
            ]
        if not request.system:
            return [user]
        return [{"role": "system", "content": well_formed(request.system)}, user]

    def _has_schema(self, request: Request) -> bool:
        is_json = bool(request.schema) and request.schema != SCORE
        return is_json and self.structured_output and self._takes_schema()

    def _schema_for(self, request: Request) -> Schema | None:
        if request.schema and self._has_schema(request) and self._schemas.allows(request):
            return self._adapt_schema(request.schema)
        return None

    def _deadline(self) -> float:
        is_flex_default = self.service_tier == "flex" and self.timeout == DEFAULT_TIMEOUT
        return _FLEX_TIMEOUT if is_flex_default else self.timeout

    # Hooks that a service's subclass may override.

    def _is_direct(self) -> bool:
        return self.route in OPENAI_ROUTES

    def _call_url(self, endpoint: str) -> str:
        return f"{self.base_url}/{endpoint}"

    def _service_headers(self, key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key or 'none'}"}

    def _error_fields(self) -> dict[str, object]:
        """The values of the placeholders in the messages of `errors.py`."""
        return {"model": self.model, "url": self.base_url, "key": self._key().place, "window": ""}

    def _options(self) -> dict[str, Any]:
        names = ("temperature", "max_tokens", "reasoning_effort", "service_tier")
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def _options_for(self, request: Request, schema: Schema | None) -> dict[str, Any]:
        return self._options() | ({"response_format": schemas.as_format(schema)} if schema else {})

    def _extra_body(self, schema: Schema | None) -> dict[str, Any]:
        return self.extra_body or {}

    def _takes_schema(self) -> bool:
        info = self._model_info()
        return info is None or info.takes_schema

    def _adapt_schema(self, schema: Schema) -> Schema:
        return schemas.portable(schema)

    def _can_stop_thinking(self) -> bool:
        info = self._model_info()
        return not info or info.takes_effort("none") is not False

    def _cache_mark(self) -> dict[str, Any]:
        return {"cache_control": {"type": "ephemeral"}}

    def _check_not_truncated(self, prompt: str, reply: Reply) -> None:
        """Some servers cut a long prompt and answer anyway."""
        if reply.input_tokens < _MIN_CONTEXT_WINDOW:
            return
        if reply.input_tokens < (fewest := fewest_tokens(prompt)):
            raise CallError(
                f"the prompt is too long for {self.model}: the server read {reply.input_tokens:,} "
                f"tokens of at least {fewest:,}. Give the server a longer context.",
                billed=reply,
            )


def _error_in(response: HttpResponse) -> ErrorResponse:
    return ErrorResponse(response.status, response.headers, response.text)
