"""The base class of hosted judges: their common settings, and the steps of one call."""

import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, field, replace
from typing import Annotated, Any, ClassVar

from pydantic import ConfigDict, Field, InstanceOf, StringConstraints
from pydantic.dataclasses import dataclass

from dualjudge.arguments import CHECKED
from dualjudge.errors import InputError
from dualjudge.llm.hosted import errors, litellm_client, schemas
from dualjudge.llm.hosted.credentials import Key, checked_url, first_set
from dualjudge.llm.hosted.litellm_client import ModelInfo
from dualjudge.llm.hosted.responses import ErrorResponse
from dualjudge.llm.identity import IdentityFields
from dualjudge.llm.middleware.metering import fewest_tokens
from dualjudge.llm.provider import SCORE, CallError, Price, Provider, Reply, Request, Schema
from dualjudge.text import well_formed

# Pydantic's errors would otherwise quote all the arguments, and the key among them.
SETTINGS: ConfigDict = {**CHECKED, "hide_input_in_errors": True}

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Count = Annotated[int, Field(ge=1)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]

_MIN_CONTEXT_WINDOW = 1024  # Tokens. A server that reports fewer has not cut the prompt to fit.


@dataclass(config=SETTINGS)
class Hosted(Provider):
    """A judge behind an HTTP API. A subclass says what is particular to its service."""

    kind: ClassVar[str]
    route: ClassVar[str]
    """LiteLLM's name for the wire format."""
    listed_under: ClassVar[str | None] = None
    """The prefix of a model's name in LiteLLM's list. None if the list doesn't apply."""
    default_url: ClassVar[str] = ""
    url_variables: ClassVar[tuple[str, ...]]
    key_variables: ClassVar[tuple[str, ...]]
    marks_prefixes: ClassVar[bool] = False
    """Whether the service caches a prompt's prefix only if the request marks it."""
    _identity_fields: ClassVar[IdentityFields] = IdentityFields(
        included=(
            "model",
            "base_url",
            "structured_output",
            "temperature",
            "max_tokens",
            "reasoning_effort",
        ),
        excluded=(
            "api_key",
            "api_key_env",
            "concurrency",
            "timeout",
            "input_price",
            "output_price",
        ),
    )

    model: Name
    base_url: Name | None = None
    """By default from one of `url_variables`, or else `default_url`."""
    _: KW_ONLY
    api_key: str | InstanceOf[Key] | None = field(default=None, repr=False)
    api_key_env: Name | None = None
    """The name of the variable that holds the key, if not the usual one."""
    concurrency: Count = 16
    timeout: Seconds = 300.0
    """The deadline for a whole call."""
    structured_output: bool = True
    # Sent only where set: many reasoning models refuse a temperature.
    temperature: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    max_tokens: Count | None = None
    reasoning_effort: Name | None = None
    # US dollars for a million tokens.
    input_price: Dollars | None = None
    output_price: Dollars | None = None

    def __post_init__(self) -> None:
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("give both input_price and output_price, or neither")
        if self.api_key_env and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", self.api_key_env):
            raise ValueError("api_key_env takes a variable's name in capitals, and never the key")
        variables = " or ".join(self.url_variables)
        url = self.base_url or first_set(self.url_variables) or self.default_url
        if not url:
            raise ValueError(f"{self.kind} needs base_url, or an address in {variables}")
        self.base_url = checked_url(self._root(url), "base_url" if self.base_url else variables)
        self._schema_rejected = False

    def identity(self) -> Mapping[str, object]:
        return {"type": self.kind, **self._identity_fields.values_of(self)}

    def check(self) -> None:
        key = self._key()
        if not key.value and (self.api_key_env or self._needs_key()):
            raise InputError(f"The judge needs a key: set the variable {key.place}.")
        if not key.is_valid_header:
            raise InputError(
                f"The key in {key.place} has a space, a line break or a character that no key "
                "has. Copy it again."
            )

    def price(self) -> Price | None:
        if self.input_price is not None and self.output_price is not None:
            return Price(self.input_price, self.output_price)
        info = self._model_info()
        return info.price if info else None

    def may_think(self) -> bool:
        if self.reasoning_effort == "none":
            return False
        info = self._model_info()
        return info is None or info.thinks

    async def complete(self, request: Request) -> Reply:
        self.check()
        prompt = well_formed(request.prompt)
        try:
            reply = await self._ask(replace(request, prompt=prompt))
        except ErrorResponse as response:
            rule = errors.classify(response, prompt)
            error = rule.error(response, self._key(), self._error_fields())
        else:
            self._check_not_truncated(prompt, reply)
            return reply
        raise error  # Outside `except`, so that no chained exception holds the key.

    async def _ask(self, request: Request) -> Reply:
        """Send the request with its schema, and again without if the server may refuse that."""
        schema = request.schema
        if not schema or schema == SCORE or not self.structured_output or not self._takes_schema():
            return await self._send(request)
        response_format = schemas.as_format(self._adapt_schema(schema))
        try:
            return await self._send(request, response_format=response_format)
        except ErrorResponse as response:
            if not errors.classify(response, request.prompt).may_be_the_schema:
                raise
        reply = await self._send(request)
        self._schema_rejected = True
        return reply

    async def _send(self, request: Request, **more: object) -> Reply:
        call = litellm_client.Call(
            self.route, self.model, self._call_url(), self._key(), self.timeout, self._options()
        )
        info = self._model_info() if self.input_price is None else None
        reply = await litellm_client.send(call, self._messages(request), info, **more)
        if info is None and reply.input_tokens and (price := self.price()):
            return replace(reply, cost=price.of(reply.input_tokens, reply.output_tokens))
        return reply

    def _messages(self, request: Request) -> list[litellm_client.Message]:
        user = {"role": "user", "content": self._content(request)}
        if not request.system:
            return [user]
        return [{"role": "system", "content": well_formed(request.system)}, user]

    def _content(self, request: Request) -> litellm_client.Content:
        start, rest = request.prompt[: request.shared], request.prompt[request.shared :]
        if not (self.marks_prefixes and start and rest.strip()):
            return request.prompt
        marked = {"type": "text", "text": start, "cache_control": {"type": "ephemeral"}}
        return [marked, {"type": "text", "text": rest}]

    def _key(self) -> Key:
        if self.api_key_env:
            return Key.from_variables((self.api_key_env,))
        if isinstance(self.api_key, Key):
            return self.api_key
        if self.api_key:
            return Key(self.api_key.strip(), "api_key")
        return Key.from_variables(self.key_variables)

    def _model_info(self) -> ModelInfo | None:
        if self.listed_under is None:
            return None
        return litellm_client.model_info(self.listed_under + self.model)

    # Hooks that a service's subclass may override.

    def _root(self, url: str) -> str:
        """The API's base URL, from any of the forms in which people paste it."""
        return url.rstrip("/").removesuffix("/chat/completions")

    def _call_url(self) -> str:
        return str(self.base_url)

    def _error_fields(self) -> dict[str, object]:
        """The values of the placeholders in the messages of `errors.py`."""
        return {"model": self.model, "url": self.base_url, "key": self._key().place, "window": ""}

    def _needs_key(self) -> bool:
        return True

    def _options(self) -> dict[str, Any]:
        names = ("temperature", "max_tokens", "reasoning_effort")
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def _takes_schema(self) -> bool:
        info = self._model_info()
        return not self._schema_rejected and (info is None or info.takes_schema)

    def _adapt_schema(self, schema: Schema) -> Schema:
        return schemas.portable(schema)

    def _check_not_truncated(self, prompt: str, reply: Reply) -> None:
        """Some servers cut a long prompt and answer anyway."""
        if _MIN_CONTEXT_WINDOW <= reply.input_tokens < (fewest := fewest_tokens(prompt)):
            raise CallError(
                f"the prompt is too long for {self.model}: the server read {reply.input_tokens:,} "
                f"tokens of at least {fewest:,}. Give the server a longer context.",
                billed=reply,
            )
