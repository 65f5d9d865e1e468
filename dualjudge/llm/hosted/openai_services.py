"""OpenAI's models, at OpenAI and at Azure."""

import re
from dataclasses import KW_ONLY, replace
from typing import Any
from urllib.parse import quote

from pydantic.dataclasses import dataclass

from dualjudge.errors import InputError
from dualjudge.llm.hosted.base import Hosted
from dualjudge.llm.hosted.completions import Tokens
from dualjudge.llm.hosted.credentials import first_set, headers_in
from dualjudge.llm.hosted.model_list import model_info
from dualjudge.llm.hosted.openai_format import refused_setting
from dualjudge.llm.hosted.pricing import Pricing
from dualjudge.llm.hosted.settings import SETTINGS, Name
from dualjudge.llm.hosted.transport import HttpResponse
from dualjudge.llm.provider import Reply, Request, Schema, TransientError
from dualjudge.text import digest

_EXPLICIT = {"mode": "explicit"}


@dataclass(config=SETTINGS)
class _OpenAIModel(Hosted):
    """From GPT-5.6 on, a call pays extra to cache its whole prompt, unless it marks what to cache.

    No two prompts are the same to their end, so that cache would never be read.
    """

    marks_prefixes = has_batch_api = half_price_flex = True

    model: Name = "gpt-6.1-terra"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._billed_for_writes = self._marks_rejected = False

    def _takes_cache_marks(self) -> bool:
        return self._charges_for_writes() and not self._marks_rejected

    def _charges_for_writes(self) -> bool:
        info = model_info(self.model)  # Only OpenAI's own entries say it, and not Azure's.
        return self._billed_for_writes or bool(info and info.has_cache_breakpoints)

    def _may_write_cache(self, request: Request) -> bool:
        if self._takes_cache_marks():
            return self.caches_prefix(request)
        return self._charges_for_writes() or model_info(self.model) is None

    def _cache_mark(self) -> dict[str, Any]:
        return {"prompt_cache_breakpoint": _EXPLICIT}

    def _options_for(self, request: Request, schema: Schema | None) -> dict[str, Any]:
        options = super()._options_for(request, schema)
        if self._takes_cache_marks():
            options["prompt_cache_options"] = _EXPLICIT
        if self.caches_prefix(request):  # Calls with the same key reach the same cache.
            prefix = request.prompt[: request.shared]
            options["prompt_cache_key"] = digest([prefix, *request.kind])[:32]
        return options

    async def _send(self, request: Request, schema: Schema | None) -> HttpResponse:
        """Azure's provisioned deployments and some gateways refuse the fields for caching."""
        has_marks = self._takes_cache_marks()
        response = await super()._send(request, schema)
        if has_marks and self._rejects_marks(response):
            return await super()._send(request, schema)
        return response

    def read_reply(self, request: Request, response: HttpResponse, batch: bool = False) -> Reply:
        if self._rejects_marks(response):
            raise TransientError(f"{self.model} refused explicit prompt caching")
        return super().read_reply(request, response, batch)

    def _rejects_marks(self, response: HttpResponse) -> bool:
        """If so, later requests go without them."""
        if response.status not in (400, 422) or "prompt_cache" not in response.text:
            return False
        self._marks_rejected = True
        self._note(f"{self.model} refused explicit prompt caching, so calls went without it.")
        return True

    def _billed(self, tokens: Tokens, tier: str | None) -> Reply:
        self._billed_for_writes |= tokens.cache_write > 0  # A deployment's name may say nothing.
        return super()._billed(tokens, tier)

    def _options(self) -> dict[str, Any]:
        options = super()._options()
        if self.max_tokens and self._takes_max_completion_tokens():
            options["max_completion_tokens"] = options.pop("max_tokens")
        return options

    def _takes_max_completion_tokens(self) -> bool:
        """Reasoning models take only this name for `max_tokens`, and the others take both."""
        return True


@dataclass(config=SETTINGS)
class OpenAI(_OpenAIModel):
    """OpenAI's own service."""

    kind = route = "openai"
    listed_under = ""
    default_url = "https://api.openai.com/v1"
    url_variables = ("OPENAI_BASE_URL", "OPENAI_API_BASE")
    key_variables = ("OPENAI_API_KEY",)

    def _takes_max_completion_tokens(self) -> bool:
        info = self._model_info()  # Another server at `base_url` may know only the old name.
        return info.thinks if info else self.base_url == self.default_url

    def _options(self) -> dict[str, Any]:
        info = self._model_info()
        if refused := info and refused_setting(info, self.temperature, self.reasoning_effort):
            raise InputError(f"{self.model} does not take provider.{refused}.")
        return super()._options()

    def _service_headers(self, key: str) -> dict[str, str]:
        account = {
            "openai-organization": first_set(("OPENAI_ORGANIZATION", "OPENAI_ORG_ID")),
            "openai-project": first_set(("OPENAI_PROJECT_ID",)),
        }
        return super()._service_headers(key) | {name: id_ for name, id_ in account.items() if id_}

    def _extra_headers(self) -> dict[str, str]:
        return headers_in("OPENAI_CUSTOM_HEADERS") | super()._extra_headers()

    def _pricing(self) -> Pricing:
        region = re.match(r"https://(\w+)\.api\.openai\.com", str(self.base_url))
        return replace(super()._pricing(), region=region[1]) if region else super()._pricing()


@dataclass(config=SETTINGS)
class Azure(_OpenAIModel):
    """Azure OpenAI. `model` is the deployment's name, and `base_url` the resource's endpoint."""

    kind = "azure"
    route = "hosted_vllm"
    listed_under = "azure/"
    url_variables = ("AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE")
    key_variables = ("AZURE_OPENAI_API_KEY", "AZURE_API_KEY")
    _identity_fields = Hosted._identity_fields.including("api_version")

    _: KW_ONLY
    api_version: Name | None = None
    """By default from the usual variables, else v1, the API that has no dated versions."""

    def __post_init__(self) -> None:
        super().__post_init__()
        usual = first_set(("OPENAI_API_VERSION", "AZURE_API_VERSION"))
        self.api_version = self.api_version or usual or "v1"

    def _root(self, url: str) -> str:
        return re.sub(r"/openai(/v1\b.*|/deployments/.*|/?)$", "", url)

    def _call_url(self, endpoint: str) -> str:
        if self.api_version in ("v1", "preview", "latest"):
            return f"{self.base_url}/openai/v1/{endpoint}"
        if endpoint != "responses":
            endpoint = f"deployments/{quote(self.model)}/{endpoint}"
        return f"{self.base_url}/openai/{endpoint}?api-version={quote(str(self.api_version))}"

    def _service_headers(self, key: str) -> dict[str, str]:
        return {**super()._service_headers(key), "api-key": key}
