"""Calls through LiteLLM, and look-ups in its list of models. No other module imports LiteLLM."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from dualjudge.background import per_process
from dualjudge.errors import InputError
from dualjudge.llm.hosted import responses
from dualjudge.llm.hosted.credentials import Key
from dualjudge.llm.hosted.errors import connection_error
from dualjudge.llm.provider import Price, Reply, TransientError
from dualjudge.text import well_formed

CONNECT_TIMEOUT = 10.0  # Seconds.
_SPACING = 0.004  # Seconds between the starts of two calls: about half of what one costs in CPU.

Content = str | list[Mapping[str, object]]
"""A prompt, whole or in blocks."""
Message = dict[str, Any]

# LiteLLM rewords errors, statuses and stop reasons, so a call's raw HTTP responses are kept.
_received: ContextVar[list[Any]] = ContextVar("received")


@dataclass(frozen=True)
class Call:
    route: str
    model: str
    url: str
    key: Key
    timeout: float
    options: Mapping[str, Any] = field(repr=False)


@dataclass(frozen=True)
class ModelInfo:
    """A model's entry in the list that ships with LiteLLM."""

    name: str
    price: Price | None
    thinks: bool
    takes_schema: bool


def model_info(name: str) -> ModelInfo | None:
    entry = _litellm().model_cost.get(name, {})
    if "litellm_provider" not in entry:
        return None
    rates = (entry.get("tiered_pricing") or [entry])[0]
    prices = [rates.get(f"{side}_cost_per_token", 0) * 1e6 for side in ("input", "output")]
    return ModelInfo(
        name,
        Price(*prices) if all(prices) else None,  # The list has 0 for some that are not free.
        thinks=bool(entry.get("supports_reasoning")),
        takes_schema=bool(entry.get("supports_response_schema")),
    )


async def send(
    call: Call, messages: list[Message], info: ModelInfo | None, **more: object
) -> Reply:
    """Make one call. Raises ErrorResponse if the service responds with anything but a reply."""
    litellm, client = _litellm(), _http_client()
    model = f"{call.route}/{call.model}"
    if call.route == "ollama_chat":
        # LiteLLM would ask localhost:11434 about a model that its list lacks.
        litellm.model_cost.setdefault(model, {"litellm_provider": "ollama", "mode": "chat"})
    elif call.route == "hosted_vllm" and model not in litellm.model_cost:
        # LiteLLM would search its list for an unknown model several times in every call.
        litellm.register_model({model: {"litellm_provider": call.route, "mode": "chat"}})
    async with _stagger_lock():
        await asyncio.sleep(_SPACING)
    received: list[Any] = []
    _received.set(received)
    answer = litellm.acompletion(
        model=model,
        messages=messages,
        api_base=call.url,
        api_key=call.key.value or "none",  # Given none, LiteLLM would look for other keys to send.
        timeout=call.timeout,
        max_retries=0,
        num_retries=0,
        client=None if call.route == "openai" else client,
        **call.options,
        **more,
    )
    try:
        # LiteLLM's own timeout is for one read, and misses a server that trickles bytes.
        completion, body = await asyncio.wait_for(_completion(answer, received), call.timeout)
        reply = _reply(completion, body, info, call.key)
    except litellm.UnsupportedParamsError as error:
        failure: Exception = InputError(_unsupported(call, error))
    except Exception as error:  # LiteLLM raises its own errors, OpenAI's and built-in ones.
        failure = _failure(call, error, received)
    else:
        if reply.refusal or reply.cut_off or not (cause := responses.interruption(body)):
            return reply
        message = f"the server broke off its reply: {call.key.redact(cause)[:300]}"
        failure = TransientError(message, billed=reply)
    raise failure  # Outside the handlers: LiteLLM's errors hold the request, with its key.


async def _completion(answer: Awaitable[Any], received: list[Any]) -> tuple[Any, dict[str, Any]]:
    """LiteLLM's completion, and the raw body. LiteLLM fails on `content` that is a list."""
    try:
        completion = await answer
    except Exception:
        if not responses.with_parts_joined(_raw_body(received)):
            raise
    body = _raw_body(received)
    if joined := responses.with_parts_joined(body):
        completion = _litellm().ModelResponse(
            choices=joined["choices"], usage=joined.get("usage") or {}
        )
    return completion, body


def _raw_body(received: list[Any]) -> dict[str, Any]:
    succeeded = received and received[-1].is_success
    return responses.json_object(received[-1].content) if succeeded else {}


def _reply(response: Any, body: Mapping[str, Any], info: ModelInfo | None, key: Key) -> Reply:
    choice, usage = response.choices[0], response.usage
    extras = {
        **(getattr(choice, "provider_specific_fields", None) or {}),
        **(choice.message.provider_specific_fields or {}),
    }
    refusal = getattr(choice.message, "refusal", None) or extras.get("refusal")
    if not refusal and choice.finish_reason == "content_filter":
        refusal = extras.get("native_finish_reason", "content_filter")
    cost = None
    if info and info.price and usage.prompt_tokens:
        cost = sum(_litellm().cost_per_token(info.name, usage_object=usage))
    return Reply(
        key.redact_reply(well_formed(choice.message.content or "")),
        cut_off=choice.finish_reason == "length" or responses.hit_token_limit(body),
        input_tokens=usage.prompt_tokens,
        # Some servers count thinking in the total alone.
        output_tokens=max(usage.completion_tokens, usage.total_tokens - usage.prompt_tokens),
        cost=cost,
        refusal=key.redact(well_formed(str(refusal))) if refusal else None,
    )


def _failure(call: Call, error: Exception, received: list[Any]) -> Exception:
    if received:
        last = received[-1]
        return responses.ErrorResponse(last.status_code, last.headers, last.text)
    if failure := connection_error(error, call.url):
        return failure
    if isinstance(error, asyncio.TimeoutError | _litellm().Timeout):
        return TransientError(f"no reply within provider.timeout={call.timeout:g} seconds")
    return TransientError(f"the call failed: {_error_text(call, error)}")


def _unsupported(call: Call, error: Exception) -> str:
    names = ("temperature", "max_tokens", "reasoning_effort")
    blamed = [
        f"provider.{n}={call.options[n]}" for n in names if n in call.options and n in str(error)
    ]
    return f"{call.model} does not take {', '.join(blamed) or _error_text(call, error)}."


def _error_text(call: Call, error: Exception) -> str:
    text = str(error).partition("\n")[0].rpartition("Exception - ")[2]
    return call.key.redact(text)[:300]


@cache
def _litellm() -> Any:
    """LiteLLM, imported when first needed since that takes seconds, and kept from calling home."""
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "True")  # No downloads of lists or tokenizers.
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")  # Keeps it from loading a stray .env.
    import litellm

    litellm.suppress_debug_info = True
    litellm.disable_token_counter = True  # Otherwise it invents usage that a server leaves out.
    if "LITELLM_LOG" not in os.environ:
        logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    return litellm


@per_process
def _stagger_lock() -> asyncio.Lock:
    """Staggers calls. If they start together they end together, and queue for the CPU."""
    return asyncio.Lock()


@per_process
def _http_client() -> Any:
    """The HTTP client of all calls. It follows no redirect, which would forward the key."""

    async def before(request: Any) -> None:
        request.extensions["timeout"] = {
            **request.extensions["timeout"],
            "connect": CONNECT_TIMEOUT,
        }

    async def after(response: Any) -> None:
        await response.aread()
        _received.get([]).append(response)

    litellm = _litellm()
    hooks = {"request": [before], "response": [after]}
    client = litellm.AsyncHTTPHandler(follow_redirects=False, event_hooks=hooks).client
    litellm.aclient_session = client  # For the route that goes through OpenAI's SDK.
    return litellm.AsyncHTTPHandler(client=client)  # Given no client, it would reconnect.
