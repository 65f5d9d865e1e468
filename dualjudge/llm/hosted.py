"""Hosted judges, reached through LiteLLM."""

import asyncio
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import field
from functools import cache
from types import ModuleType
from typing import Annotated, Any, ClassVar
from urllib.parse import urlsplit

from pydantic import Field, StringConstraints
from pydantic.dataclasses import dataclass

from dualjudge.arguments import CHECKED
from dualjudge.errors import DualJudgeError, InputError, JudgeError, RunStopped
from dualjudge.llm.provider import Price, Provider, Reply, Request, TransientError
from dualjudge.text import well_formed

Name = Annotated[str, StringConstraints(min_length=1)]


@dataclass(config=CHECKED)
class OpenAICompatible(Provider):
    """Any server that speaks OpenAI's chat API, such as vLLM or llama.cpp. A key is optional."""

    kind: ClassVar[str] = "openai_compatible"
    # On the route "openai", LiteLLM goes by a model's name in what it sends, and where.
    _route: ClassVar[str] = "custom_openai"

    model: Name
    base_url: str
    api_key_env: Name = "OPENAI_COMPATIBLE_API_KEY"
    """The name of the environment variable that holds the key."""
    concurrency: Annotated[int, Field(ge=1)] = 16
    timeout: Annotated[float, Field(gt=0)] = 300.0
    """Seconds for a whole call."""
    # Sent only where set: many reasoning models refuse a temperature.
    temperature: Annotated[float, Field(ge=0)] | None = None
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    reasoning_effort: str | None = None
    # US dollars for a million tokens.
    input_price: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    output_price: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None

    def __post_init__(self) -> None:
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("give both input_price and output_price, or neither")
        if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", self.api_key_env):
            raise ValueError("api_key_env takes a variable's name in capitals, and never the key")
        url = urlsplit(self.base_url)
        if "@" in self.base_url or url.query:
            raise ValueError(
                "base_url must hold no password or query, since it is saved with the run. "
                f"Put the key in the variable {self.api_key_env}"
            )
        if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
            raise ValueError("base_url must look like http://localhost:8000/v1")
        self.base_url = self.base_url.rstrip("/")

    def identity(self) -> Mapping[str, object]:
        return {
            "type": self.kind,
            "model": self.model,
            "base_url": self.base_url,
            **self._options(),
        }

    def price(self) -> Price | None:
        if self.input_price is None or self.output_price is None:
            return None  # A model's name says nothing of what this server charges for it.
        return Price(self.input_price, self.output_price)

    async def complete(self, request: Request) -> Reply:
        litellm = _litellm()
        call = litellm.acompletion(
            model=f"{self._route}/{self.model}",
            messages=[{"role": "user", "content": request.prompt}],
            api_base=self.base_url,
            # Given none, LiteLLM would send OPENAI_API_KEY to whichever server this is.
            api_key=self._key() or "none",
            timeout=self.timeout,
            max_retries=0,
            allowed_openai_params=list(self._options()),
            **self._options(),
        )
        try:
            # LiteLLM's own timeout is for one read, and misses a server that trickles bytes.
            response = await asyncio.wait_for(call, self.timeout)
            choice, usage = response.choices[0], response.usage
        except Exception as error:  # LiteLLM raises its own errors, OpenAI's and built-in ones.
            raise self._explain(error) from None
        return Reply(
            well_formed(choice.message.content or ""),
            cut_off=choice.finish_reason in ("length", "content_filter"),
            input_tokens=usage.prompt_tokens,
            output_tokens=usage.completion_tokens,
            cost=self._cost(response),
        )

    def _key(self) -> str:
        return os.environ.get(self.api_key_env, "").strip()

    def _options(self) -> dict[str, object]:
        names = ("temperature", "max_tokens", "reasoning_effort")
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def _cost(self, response: Any) -> float | None:
        price, usage = self.price(), response.usage
        if price is None or not usage.total_tokens:
            return None
        return price.of(usage.prompt_tokens, usage.completion_tokens)

    def _explain(self, error: Exception) -> DualJudgeError:
        """Sort a fault by what should happen next: stop the run, try again, or fail the pair."""
        causes = list(_causes(error))
        if isinstance(error, asyncio.TimeoutError | _litellm().Timeout):
            return TransientError(f"no reply within provider.timeout={self.timeout:g} seconds")
        if any(type(cause).__name__.startswith("ClientConnector") for cause in causes):
            return RunStopped(f"Can't connect to {self.base_url}. Check provider.base_url.")
        status = getattr(error, "status_code", 500)
        said = " ".join(str(error).rpartition("Exception - ")[2].split())
        said = (said.replace(self._key(), "***") if self._key() else said)[:300]
        if isinstance(error, _litellm().UnsupportedParamsError):
            options = ", ".join(
                f"provider.{name}={value}" for name, value in self._options().items()
            )
            return InputError(f"{self.model} does not take {options}.")
        if status in (401, 403):
            return RunStopped(f"{self.base_url} refused the key in {self.api_key_env}: {said}")
        if status == 404:
            return RunStopped(
                f"Either provider.model={self.model} or provider.base_url={self.base_url} is "
                f"wrong (most end in /v1). The server said 404: {said}"
            )
        if status == 402 or any(getattr(c, "code", None) == "insufficient_quota" for c in causes):
            return RunStopped(f"The account at {self.base_url} is out of quota: {said}")
        if status in (408, 409, 429) or status >= 500:
            return TransientError(f"the call failed ({status}): {said}", _retry_after(error))
        return JudgeError(f"the judge refused the call ({status}): {said}")


@dataclass(config=CHECKED)
class OpenAI(OpenAICompatible):
    """OpenAI's own service."""

    kind: ClassVar[str] = "openai"
    _route: ClassVar[str] = "openai"

    model: Name = "gpt-6.1-terra"
    base_url: str = field(
        default_factory=lambda: os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1")
    )
    api_key_env: Name = "OPENAI_API_KEY"

    def check(self) -> None:
        if not self._key():
            raise InputError(f"The judge needs a key: set the variable {self.api_key_env}.")

    def price(self) -> Price | None:
        if given := super().price():
            return given
        listed = _litellm().model_cost.get(self.model, {})
        if "input_cost_per_token" not in listed or "output_cost_per_token" not in listed:
            return None
        return Price(listed["input_cost_per_token"] * 1e6, listed["output_cost_per_token"] * 1e6)

    def _cost(self, response: Any) -> float | None:
        if self.input_price is not None:
            return super()._cost(response)
        litellm = _litellm()
        if self.model not in litellm.model_cost or not response.usage.total_tokens:
            return None
        return float(litellm.completion_cost(response, model=self.model))


@cache
def _litellm() -> ModuleType:
    """LiteLLM, imported when first needed since that takes seconds, and kept from calling home."""
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")  # Or it loads any .env that it finds.
    import litellm

    litellm.suppress_debug_info = True
    return litellm


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _retry_after(error: Exception) -> float:
    headers = getattr(error, "litellm_response_headers", None) or {}
    try:
        return float(headers.get("retry-after", 0))
    except ValueError:  # It may be a date. Plain backoff serves then.
        return 0.0
