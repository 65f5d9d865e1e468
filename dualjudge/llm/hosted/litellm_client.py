"""Calls through LiteLLM, for formats other than OpenAI's. No other module imports LiteLLM."""

import asyncio
import json
import logging
import os
import warnings
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from dualjudge.background import per_process
from dualjudge.errors import InputError
from dualjudge.llm.hosted import transport
from dualjudge.llm.hosted.completions import read_completion
from dualjudge.llm.hosted.credentials import Key, first_set
from dualjudge.llm.hosted.errors import causes, connection_error
from dualjudge.llm.hosted.openai_format import Message
from dualjudge.llm.hosted.transport import HttpRequest, HttpResponse
from dualjudge.llm.provider import NoResponse

_SPACING = 0.004  # Seconds between the starts of two calls: about half of what one costs in CPU.
_SETTINGS = ("temperature", "max_tokens", "reasoning_effort", "service_tier")
_OWN_FORMATS = ("anthropic", "gemini", "ollama_chat")
_sdk_routes = {"openai", "azure"}  # These go through OpenAI's SDK. More are added as they are met.


@dataclass(frozen=True)
class Call:
    route: str
    model: str
    url: str | None
    """None for the route's own address."""
    key: Key
    messages: list[Message]
    options: Mapping[str, Any] = field(repr=False)
    timeout: float
    extra_body: Mapping[str, Any]
    finds_key: bool = False
    """Whether LiteLLM may look for the route's credentials itself, if `key` is empty."""

    @property
    def has_own_format(self) -> bool:
        """Whether DualJudge knows the format, and so can add to a request and read a reply."""
        return self.route in _OWN_FORMATS and not self.finds_key


@dataclass
class _Traffic:
    """A call's raw HTTP messages. LiteLLM rewords errors, statuses and stop reasons."""

    call: Call
    dry_run: bool = False
    request: HttpRequest | None = None
    response: HttpResponse | None = None
    problem: InputError | None = None


_traffic: ContextVar[_Traffic] = ContextVar("traffic")


async def send(call: Call) -> HttpResponse:
    """Make one call. The response is an error, or in a format that `completions.py` reads."""
    async with _stagger_lock():
        await asyncio.sleep(_SPACING)
    traffic = _Traffic(call)
    try:
        # LiteLLM's own timeout is for one read, and misses a server that trickles bytes.
        completion = await asyncio.wait_for(_completion(traffic), call.timeout)
    except Exception as error:  # LiteLLM raises its own errors, OpenAI's and built-in ones.
        outcome = traffic.response or traffic.problem or _failure(call, error)
    else:
        own = traffic.response if call.has_own_format else None
        outcome = own or _translated(completion, traffic.response)
    if isinstance(outcome, Exception):
        raise outcome  # Outside `except`: LiteLLM's errors hold the request, with its key.
    return outcome


async def request_for(call: Call) -> HttpRequest:
    """What `send` would send. Nothing is sent."""
    traffic = _Traffic(call, dry_run=True)
    try:
        await _completion(traffic)
    except Exception as error:
        if traffic.request:
            return traffic.request
        failure = _failure(call, error)
    raise failure if isinstance(failure, Exception) else InputError(call.key.redact(failure.text))


async def _completion(traffic: _Traffic) -> Any:
    litellm, client, call = load(), _http_client(), traffic.call
    model = f"{call.route}/{call.model}"
    if call.route.startswith("ollama"):
        # LiteLLM would ask localhost:11434 about a model that its list lacks.
        litellm.model_cost.setdefault(model, {"litellm_provider": "ollama", "mode": "chat"})
    _traffic.set(traffic)
    extra = {"extra_body": call.extra_body} if call.extra_body and not call.has_own_format else {}
    through_sdk = call.route in _sdk_routes
    try:
        return await litellm.acompletion(
            model=model,
            messages=call.messages,
            api_base=call.url,
            api_key=call.key.value or (None if call.finds_key else "none"),
            timeout=call.timeout,
            max_retries=0,
            num_retries=0,
            client=None if through_sdk else client,
            **call.options,
            **extra,
        )
    except Exception as error:
        # Nothing in LiteLLM tells which kind of client a route takes, but for this failure.
        wrong_client = any(getattr(cause, "obj", None) is client for cause in causes(error))
        if through_sdk or not wrong_client:
            raise
    _sdk_routes.add(call.route)
    return await _completion(traffic)


def _translated(completion: Any, raw: HttpResponse | None) -> HttpResponse:
    """LiteLLM's translation into OpenAI's format, with what it drops from the raw response."""
    body, raw_body = completion.model_dump(warnings=False), raw.json() if raw else {}
    if raw and not raw_body.get("choices", True):
        return raw
    for choice in body["choices"][:1]:
        extras = {
            **(choice.get("provider_specific_fields") or {}),
            **(choice["message"].get("provider_specific_fields") or {}),
        }
        choice["message"].setdefault("refusal", extras.get("refusal"))
        original = read_completion(raw_body)
        if choice["finish_reason"] == "stop":  # LiteLLM's word for every reason that it lacks.
            native = original.stop_reason if original else extras.get("native_finish_reason")
            choice["finish_reason"] = native
        choice["error"] = original and original.error
    body["service_tier"] = raw_body.get("service_tier")
    return HttpResponse(200, raw.headers if raw else {}, json.dumps(body, default=str).encode())


def _failure(call: Call, error: Exception) -> Exception | HttpResponse:
    """What to make of an error with no response in hand."""
    litellm = load()
    text = call.key.redact(str(error).partition("\n")[0].rpartition("Exception - ")[2])[:300]
    if isinstance(error, litellm.UnsupportedParamsError):
        named = [name for name in _SETTINGS if name in call.options and name in str(error)]
        if not named and "response_format" in str(error):
            return HttpResponse.of(400, {"message": "it takes no response_format"})
        blamed = ", ".join(f"provider.{name}={call.options[name]}" for name in named)
        return InputError(f"{call.model} does not take {blamed or text}.")
    if "LLM Provider NOT provided" in str(error):
        return InputError(
            f"LiteLLM has no route {call.route!r}. Write provider.model=ROUTE/MODEL, with a route "
            "from https://docs.litellm.ai/docs/providers."
        )
    if failure := connection_error(error, call.url or f"the {call.route} route"):
        return failure
    if isinstance(error, asyncio.TimeoutError | litellm.Timeout):
        return transport.timed_out(call.timeout)
    for cause in causes(error):
        if isinstance(cause, ImportError):
            return InputError(f"The {call.route} route needs another package: {cause}.")
    status = getattr(error, "status_code", 500)
    if call.finds_key and status != 500:  # A route with a client of its own, or with no key.
        headers = getattr(error, "litellm_response_headers", None) or {}
        lowered = {name.lower(): value for name, value in headers.items()}
        return HttpResponse(status, lowered, json.dumps({"message": text}).encode())
    return NoResponse(f"the call failed: {text}")


def _borrowed_key(call: Call, headers: Mapping[str, str]) -> InputError | None:
    """Several routes fall back on OpenAI's key if they find none of their own."""
    openais = first_set(["OPENAI_API_KEY"])
    if call.route == "openai" or call.key.value or not openais or openais in call.key.others:
        return None
    if openais not in (value.removeprefix("Bearer ") for value in headers.values()):
        return None
    return InputError(
        f"The {call.route} route found no key of its own, and would send OPENAI_API_KEY. Set its "
        "own variable, or name one in provider.api_key_env."
    )


@cache
def load() -> Any:
    """LiteLLM, imported when first needed since that takes seconds, and kept from calling home."""
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "True")  # No downloads of lists or tokenizers.
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")  # Keeps it from loading a stray .env.
    # LiteLLM's own types set this off, many times over, at a route's first call.
    warnings.filterwarnings("ignore", message=".*TypedDict.*`ReadOnly` qualifier")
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

    def with_extra_body(request: Any) -> Any:
        """LiteLLM's own `extra_body` would replace whole objects, such as Ollama's `options`."""
        traffic = _traffic.get(None)
        if not (traffic and traffic.call.has_own_format and traffic.call.extra_body):
            return request
        body = transport.merged(json.loads(request.read()), traffic.call.extra_body)
        del request.headers["content-length"]
        kept = {"headers": request.headers, "extensions": request.extensions}
        return client.build_request(request.method, request.url, json=body, **kept)

    async def before(request: Any) -> None:
        limits = request.extensions["timeout"]
        request.extensions["timeout"] = {**limits, "connect": transport.CONNECT_TIMEOUT}
        if not (traffic := _traffic.get(None)):
            return
        if problem := _borrowed_key(traffic.call, request.headers):
            traffic.problem = problem
            raise problem
        if traffic.dry_run:
            body = json.loads(await request.aread())
            traffic.request = HttpRequest(str(request.url), dict(request.headers), body)
            raise InterruptedError("The request is only being recorded.")

    async def after(response: Any) -> None:
        content = await response.aread()
        if traffic := _traffic.get(None):
            traffic.response = HttpResponse(response.status_code, dict(response.headers), content)

    litellm = load()
    hooks = {"request": [before], "response": [after]}
    client = litellm.AsyncHTTPHandler(follow_redirects=False, event_hooks=hooks).client
    client.auth = with_extra_body  # Unlike a hook, this may replace the request.
    litellm.aclient_session = client  # For the routes that go through OpenAI's SDK.
    return litellm.AsyncHTTPHandler(client=client)  # Given no client, it would reconnect.
