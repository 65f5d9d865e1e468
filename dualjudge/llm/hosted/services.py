"""A class for each hosted service, and the look-up of a service by its name."""

import re
from dataclasses import KW_ONLY, replace
from typing import Any

from pydantic.dataclasses import dataclass

from dualjudge.llm.hosted import schemas
from dualjudge.llm.hosted.any_route import LiteLLM
from dualjudge.llm.hosted.base import Hosted
from dualjudge.llm.hosted.openai_services import Azure, OpenAI
from dualjudge.llm.hosted.pricing import Pricing
from dualjudge.llm.hosted.settings import SETTINGS, Count, Name, Seconds
from dualjudge.llm.hosted.transport import merged
from dualjudge.llm.provider import CallError, Price, Reply, Request, Schema
from dualjudge.text import name_key

_ANTHROPIC_MAX_TOKENS = 16_000


@dataclass(config=SETTINGS)
class OpenAICompatible(Hosted):
    """Any server that speaks OpenAI's chat API, such as vLLM or llama.cpp. A key is optional."""

    kind = "openai_compatible"
    route = "hosted_vllm"
    url_variables = ("OPENAI_COMPATIBLE_BASE_URL",)
    key_variables = ("OPENAI_COMPATIBLE_API_KEY",)

    def _needs_key(self) -> bool:
        return False


@dataclass(config=SETTINGS)
class Anthropic(Hosted):
    """Anthropic's Claude API."""

    kind = route = "anthropic"
    listed_under = ""
    default_url = "https://api.anthropic.com"
    url_variables = ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE")
    key_variables = ("ANTHROPIC_API_KEY",)
    marks_prefixes = has_batch_api = True
    has_service_tiers = False

    model: Name = "claude-sonnet-5-5"
    _: KW_ONLY
    max_tokens: Count | None = _ANTHROPIC_MAX_TOKENS
    """The service needs a limit, and thinking counts toward it."""

    def output_limit(self) -> int | None:
        """The default is no user's limit. Reserving it would stop a small budget at no call."""
        return None if self.max_tokens == _ANTHROPIC_MAX_TOKENS else self.max_tokens

    def _root(self, url: str) -> str:
        return re.sub(r"/v1(/messages)?/?$", "", url)

    def _service_headers(self, key: str) -> dict[str, str]:
        return {"x-api-key": key, "anthropic-version": "2023-06-01"}

    def _takes_schema(self) -> bool:
        return self._model_info() is not None and super()._takes_schema()

    def _options_for(self, request: Request, schema: Schema | None) -> dict[str, Any]:
        # LiteLLM would put a schema in `output_format`, which is deprecated.
        return self._options()

    def _extra_body(self, schema: Schema | None) -> dict[str, Any]:
        output = {"output_config": {"format": {"type": "json_schema", "schema": schema}}}
        return merged(output if schema else {}, super()._extra_body(schema))

    def _can_stop_thinking(self) -> bool:
        entry = info.entry if (info := self._model_info()) else {}
        return not entry.get("thinking_always_on") or "supports_between_tools_thinking" in entry


@dataclass(config=SETTINGS)
class Gemini(Hosted):
    """Google's Gemini API, with a key from AI Studio. The key travels in a header, not the URL."""

    kind = route = "gemini"
    listed_under = "gemini/"
    default_url = "https://generativelanguage.googleapis.com"
    url_variables = ("GOOGLE_GEMINI_BASE_URL", "GEMINI_API_BASE")
    key_variables = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
    has_batch_api = half_price_flex = True

    model: Name = "gemini-3.8-flash"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.model = self.model.removeprefix("models/")  # As Google's own list spells it.

    def _root(self, url: str) -> str:
        versioned = re.match(r".*/v1(beta|alpha)?(?=(/openai|/models)?/?$)", url)
        return versioned[0] if versioned else f"{url.rstrip('/')}/v1beta"

    def _service_headers(self, key: str) -> dict[str, str]:
        return {"x-goog-api-key": key}

    def _can_stop_thinking(self) -> bool:
        """From Gemini 3 on, `none` is sent as the lowest level of thinking."""
        return self.model.startswith("gemini-2") and super()._can_stop_thinking()


@dataclass(config=SETTINGS)
class DashScope(Hosted):
    """Alibaba Cloud's Model Studio. A key works only at the address of its own region."""

    kind = "dashscope"
    route = "hosted_vllm"
    listed_under = "dashscope/"
    default_url = "https://dashscope-intl.aliyuncs.com/compatible-mode/v1"
    url_variables = ("DASHSCOPE_BASE_URL", "DASHSCOPE_API_BASE")
    key_variables = ("DASHSCOPE_API_KEY",)
    has_service_tiers = False
    _identity_fields = Hosted._identity_fields.including("enable_thinking")

    model: Name = "qwen3.7-plus"
    _: KW_ONLY
    enable_thinking: bool | None = False
    """Several Qwen3 models refuse a call that isn't streamed unless this is false."""

    def may_think(self) -> bool:
        return self.enable_thinking is not False and super().may_think()

    def _root(self, url: str) -> str:
        return re.sub(r"/api/v1$", "/compatible-mode/v1", super()._root(url))

    def _error_fields(self) -> dict[str, object]:
        return {
            **super()._error_fields(),
            "key": f"{self._key().place}, which may be another region's",
        }

    def _options(self) -> dict[str, Any]:
        options = super()._options()
        if self.enable_thinking is not None:
            options["enable_thinking"] = self.enable_thinking
        if self.max_tokens and self.may_think():  # `max_tokens` would not limit the thinking.
            options["max_completion_tokens"] = options.pop("max_tokens")
        return options


@dataclass(config=SETTINGS)
class Ollama(Hosted):
    """A model on an Ollama server. Only Ollama's cloud needs a key.

    It uses Ollama's own API, since the OpenAI-compatible one truncates long prompts silently.
    """

    kind = "ollama"
    route = "ollama_chat"
    default_url = "http://localhost:11434"
    url_variables = ("OLLAMA_HOST", "OLLAMA_API_BASE")
    key_variables = ("OLLAMA_API_KEY",)
    has_service_tiers = False
    _identity_fields = Hosted._identity_fields.including("num_ctx")

    model: Name = "gemma4"
    _: KW_ONLY
    # By default Ollama answers one call at a time, and time in its queue counts toward `timeout`.
    concurrency: Count = 2
    timeout: Seconds = 600.0
    num_ctx: Count = 16_384
    """Tokens for the prompt and the reply together."""

    def _pricing(self) -> Pricing:
        pricing = super()._pricing()
        in_the_cloud = self._needs_key() or self.model.endswith((":cloud", "-cloud"))
        return pricing if pricing.given or in_the_cloud else replace(pricing, given=Price(0, 0))

    def _root(self, url: str) -> str:
        """Parse `url` as Ollama parses OLLAMA_HOST, which may be just `0.0.0.0` or `:8000`."""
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

    def _error_fields(self) -> dict[str, object]:
        return {**super()._error_fields(), "window": f" with provider.num_ctx={self.num_ctx}"}

    def _needs_key(self) -> bool:
        return self.base_url == "https://ollama.com"

    def _options(self) -> dict[str, Any]:
        return {**super()._options(), "num_ctx": self.num_ctx}

    def _extra_body(self, schema: Schema | None) -> dict[str, Any]:
        # `truncate` cuts a long prompt, and `shift` drops its start while the reply is written.
        return {"truncate": False, "shift": False, **super()._extra_body(schema)}

    def _adapt_schema(self, schema: Schema) -> Schema:
        return schemas.exact(schema)

    def _check_not_truncated(self, prompt: str, reply: Reply) -> None:
        """Older servers ignore `truncate` and `shift`. The token counts then reveal a cut."""
        super()._check_not_truncated(prompt, reply)
        used = reply.input_tokens + reply.output_tokens
        if reply.input_tokens >= self.num_ctx or (used > self.num_ctx and not reply.cut_off):
            raise CallError(
                f"the prompt is too long for {self.model}: with its reply it overran "
                f"provider.num_ctx={self.num_ctx}, so the server cut it. Raise provider.num_ctx.",
                billed=reply,
            )


SERVICES: dict[str, type[Hosted]] = {
    service.kind: service
    for service in (OpenAI, Anthropic, Azure, Gemini, DashScope, Ollama, OpenAICompatible, LiteLLM)
}


def service_named(name: str) -> type[Hosted] | None:
    """Ignores letter case, and whether words are joined by `_`, `-` or a space."""
    kind = name_key(name.replace("-", " ")).replace(" ", "_")
    return SERVICES.get("azure" if kind == "azure_openai" else kind)
