"""One call through LiteLLM, and its list of models. No other module imports it."""

import asyncio
import logging
import os
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from dualjudge.errors import InputError
from dualjudge.llm.hosted.connection import connection_fault
from dualjudge.llm.hosted.environment import Key
from dualjudge.llm.hosted.rejection import Rejection
from dualjudge.llm.provider import Price, Reply, TransientError
from dualjudge.text import well_formed

CONNECT_TIMEOUT = 10.0  # Seconds.
_SPACING = 0.004  # Seconds between the starts of two calls: about half of what one costs in CPU.

Content = str | list[Mapping[str, object]]
"""A prompt, whole or in blocks."""

# LiteLLM rewords a service's errors and changes some statuses, so faults are read off the wire.
_responses: ContextVar[list[Any]] = ContextVar("responses")


@dataclass(frozen=True)
class Call:
    route: str
    model: str
    url: str
    key: Key
    timeout: float
    options: Mapping[str, Any] = field(repr=False)


@dataclass(frozen=True)
class Listing:
    """What the list that comes with LiteLLM says of a model."""

    name: str
    price: Price | None
    thinks: bool
    takes_schema: bool


def listing(name: str) -> Listing | None:
    entry = _litellm().model_cost.get(name, {})
    if "litellm_provider" not in entry:
        return None
    rates = (entry.get("tiered_pricing") or [entry])[0]
    prices = [rates.get(f"{side}_cost_per_token", 0) * 1e6 for side in ("input", "output")]
    return Listing(
        name,
        Price(*prices) if all(prices) else None,  # The list has 0 for some that are not free.
        thinks=bool(entry.get("supports_reasoning")),
        takes_schema=bool(entry.get("supports_response_schema")),
    )


async def send(call: Call, prompt: Content, listed: Listing | None, **more: object) -> Reply:
    """Raises Rejection where the service answered with anything but a reply."""
    litellm, pool = _litellm(), _pool()
    model = f"{call.route}/{call.model}"
    if call.route == "ollama_chat":  # Of a model that its list lacks, it asks localhost:11434.
        litellm.model_cost.setdefault(model, {"litellm_provider": "ollama", "mode": "chat"})
    elif call.route == "hosted_vllm" and model not in litellm.model_cost:
        # Else it searches its list for the model several times in every call.
        litellm.register_model({model: {"litellm_provider": call.route, "mode": "chat"}})
    async with _turnstile():
        await asyncio.sleep(_SPACING)
    responses: list[Any] = []
    _responses.set(responses)
    answer = litellm.acompletion(
        model=model,
        messages=[{"role": "user", "content": prompt}],
        api_base=call.url,
        api_key=call.key.value or "none",  # Given none, LiteLLM would look for other keys to send.
        timeout=call.timeout,
        max_retries=0,
        num_retries=0,
        client=None if call.route == "openai" else pool,
        **call.options,
        **more,
    )
    try:
        # LiteLLM's own timeout is for one read, and misses a server that trickles bytes.
        return _reply(await asyncio.wait_for(answer, call.timeout), listed, call.key)
    except litellm.UnsupportedParamsError as error:
        failure: Exception = InputError(_unsupported(call, error))
    except Exception as error:  # LiteLLM raises its own errors, OpenAI's and built-in ones.
        failure = _failure(call, error, responses)
    raise failure  # Outside the handlers: LiteLLM's errors hold the request, with its key.


def _reply(response: Any, listed: Listing | None, key: Key) -> Reply:
    choice, usage = response.choices[0], response.usage
    particulars = {
        **(getattr(choice, "provider_specific_fields", None) or {}),
        **(choice.message.provider_specific_fields or {}),
    }
    refusal = getattr(choice.message, "refusal", None) or particulars.get("refusal")
    if not refusal and choice.finish_reason == "content_filter":
        refusal = particulars.get("native_finish_reason", "content_filter")
    cost = None
    if listed and listed.price and usage.prompt_tokens:
        cost = sum(_litellm().cost_per_token(listed.name, usage_object=usage))
    return Reply(
        key.hidden_in_reply(well_formed(choice.message.content or "")),
        cut_off=choice.finish_reason == "length",
        input_tokens=usage.prompt_tokens,
        # Some servers count thinking in the total alone.
        output_tokens=max(usage.completion_tokens, usage.total_tokens - usage.prompt_tokens),
        cost=cost,
        refusal=key.hidden_in(well_formed(str(refusal))) if refusal else None,
    )


def _failure(call: Call, error: Exception, responses: list[Any]) -> Exception:
    if responses:
        return Rejection(responses[-1].status_code, responses[-1].headers, responses[-1].text)
    if fault := connection_fault(error, call.url):
        return fault
    if isinstance(error, asyncio.TimeoutError | _litellm().Timeout):
        return TransientError(f"no reply within provider.timeout={call.timeout:g} seconds")
    return TransientError(f"the call failed: {_said(call, error)}")


def _unsupported(call: Call, error: Exception) -> str:
    names = ("temperature", "max_tokens", "reasoning_effort")
    blamed = [
        f"provider.{n}={call.options[n]}" for n in names if n in call.options and n in str(error)
    ]
    return f"{call.model} does not take {', '.join(blamed) or _said(call, error)}."


def _said(call: Call, error: Exception) -> str:
    text = str(error).partition("\n")[0].rpartition("Exception - ")[2]
    return call.key.hidden_in(text)[:300]


@cache
def _litellm() -> Any:
    """LiteLLM, imported when first needed since that takes seconds, and kept from calling home."""
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "True")  # No downloads of lists or tokenizers.
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")  # Or it loads any .env that it finds.
    import litellm

    litellm.suppress_debug_info = True
    litellm.disable_token_counter = True  # Or it makes up the usage that a server leaves out.
    if "LITELLM_LOG" not in os.environ:
        logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    return litellm


@cache
def _turnstile() -> asyncio.Lock:
    """Calls that start together end together, and then all wait while each one's reply is read."""
    return asyncio.Lock()


@cache
def _pool() -> Any:
    """The connections of all calls. They follow no redirect, which would take a key along."""

    async def before(request: Any) -> None:
        request.extensions["timeout"] = {
            **request.extensions["timeout"],
            "connect": CONNECT_TIMEOUT,
        }

    async def after(response: Any) -> None:
        await response.aread()
        _responses.get([]).append(response)

    litellm = _litellm()
    hooks = {"request": [before], "response": [after]}
    client = litellm.AsyncHTTPHandler(follow_redirects=False, event_hooks=hooks).client
    litellm.aclient_session = client  # For the route that goes through OpenAI's SDK.
    return litellm.AsyncHTTPHandler(client=client)  # With a client of its own, it would reconnect.
