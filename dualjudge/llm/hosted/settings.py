"""The settings that every hosted judge has: its address, key and headers, and their checks."""

import dataclasses
import os
import re
from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import KW_ONLY, field, replace
from typing import Annotated, ClassVar, TypeVar, cast
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, InstanceOf, JsonValue, StringConstraints
from pydantic.dataclasses import dataclass

from dualjudge.errors import InputError
from dualjudge.llm.hosted.completions import json_object
from dualjudge.llm.provider import IdentityFields, NotReady
from dualjudge.masking import remember
from dualjudge.settings import CHECKED, NonNegative, Positive
from dualjudge.text import digest

# Pydantic's errors would otherwise quote all the arguments, and the key among them.
SETTINGS: ConfigDict = {**CHECKED, "hide_input_in_errors": True}

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Count = Annotated[int, Field(ge=1)]

DEFAULT_TIMEOUT = 300.0

_Settings = TypeVar("_Settings", bound="HostedSettings")

# Fields that `extra_body` may not set, since prices, budgets or parsing depend on knowing them.
_OWN_FIELDS = {
    "model": "set provider.model",
    **dict.fromkeys(("service_tier", "serviceTier"), "set provider.service_tier"),
    **dict.fromkeys(
        ("max_tokens", "max_completion_tokens", "max_output_tokens", "options.num_predict"),
        "set provider.max_tokens",
    ),
    "generationConfig.maxOutputTokens": "set provider.max_tokens",
    "options.num_ctx": "set provider.num_ctx",
    "generationConfig.candidateCount": "leave it out",
    **dict.fromkeys(("messages", "input", "contents", "stream", "n"), "leave it out"),
}


@dataclasses.dataclass(frozen=True)
class Key:
    """An API key, which may be empty. `place` is where it came from, for error messages."""

    value: str = field(repr=False)
    place: str
    others: tuple[str, ...] = field(default=(), repr=False)
    """Further secrets that a call carries, and that are masked too."""

    def __post_init__(self) -> None:
        remember(self.value, *self.others)

    @classmethod
    def from_variables(cls, names: tuple[str, ...]) -> "Key":
        for name in names:
            if value := first_set([name]):
                return cls(value, name)
        return cls("", " or ".join(names))

    @property
    def is_valid_header(self) -> bool:
        return bool(re.fullmatch(r"[!-~]*", self.value))


@dataclass(config=SETTINGS)
class HostedSettings:
    """The class variables describe a service, and the fields are the user's settings."""

    kind: ClassVar[str]
    default_url: ClassVar[str] = ""
    url_variables: ClassVar[tuple[str, ...]]
    key_variables: ClassVar[tuple[str, ...]]
    has_batch_api: ClassVar[bool] = False
    has_service_tiers: ClassVar[bool] = True
    _identity_fields: ClassVar[IdentityFields] = IdentityFields(
        included=(
            "model",
            "base_url",
            "structured_output",
            "temperature",
            "max_tokens",
            "reasoning_effort",
            "extra_body",
        ),
        excluded=(
            "api_key",
            "api_key_env",
            "extra_headers_env",
            "concurrency",
            "timeout",
            "input_price",
            "output_price",
            "service_tier",
            "batch_api",
            "batch_wait",
            "batch_cancel",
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
    timeout: Positive = DEFAULT_TIMEOUT
    """The deadline for a whole call."""
    structured_output: bool = True
    # Sent only where set: many reasoning models refuse a temperature.
    temperature: NonNegative | None = None
    max_tokens: Count | None = None
    reasoning_effort: Name | None = None
    # US dollars for a million tokens, at the standard tier.
    input_price: NonNegative | None = None
    output_price: NonNegative | None = None
    service_tier: Annotated[Name, StringConstraints(to_lower=True)] | None = None
    batch_api: bool = False
    batch_wait: NonNegative | None = None
    """Seconds to wait for batches before leaving. None waits to the end."""
    batch_cancel: bool = False
    """Cancel the run's open batches, keep their finished replies, and stop."""
    extra_body: dict[str, JsonValue] | None = None
    """Further fields for the body of every request."""
    extra_headers_env: Name | None = None
    """The name of a variable that holds further headers for every request."""

    def __post_init__(self) -> None:
        self._has_own_access = False
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("give both input_price and output_price, or neither")
        for name, secret in (("api_key_env", "key"), ("extra_headers_env", "headers")):
            if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", getattr(self, name) or "UNSET"):
                raise ValueError(
                    f"{name} takes a variable's name in capitals, and never the {secret}"
                )
        if not self.has_batch_api and (
            self.batch_api or self.batch_cancel or self.batch_wait is not None
        ):
            raise ValueError(
                f"batch_api is for openai, azure, anthropic and gemini, not {self.kind}, and so "
                "are batch_wait and batch_cancel"
            )
        if self.service_tier and not self.has_service_tiers:
            raise ValueError(f"{self.kind} has no service tiers: leave service_tier null")
        if self.service_tier and self.batch_api:
            raise ValueError("a batch has no service tier: set batch_api or service_tier, not both")
        self.extra_body = self.extra_body or None
        _check_extra_body(self.extra_body or {})
        variables = " or ".join(self.url_variables)
        if url := self.base_url or first_set(self.url_variables) or self.default_url:
            self.base_url = _checked_url(
                self._root(url), "base_url" if self.base_url else variables
            )
        elif self._needs_url():
            raise ValueError(f"{self.kind} needs base_url, or an address in {variables}")

    def identity(self) -> Mapping[str, object]:
        own = {"access": self._access()} if self._has_own_access else {}
        return {"type": self.kind, **self._identity_fields.values_of(self), **own}

    def told_apart_from(self: _Settings, judge: object) -> _Settings:
        """For a system. A gateway may choose the model by the key or a header, so a system with
        its own shares no cached answer, and no connection, with one that has others."""
        is_alike = isinstance(judge, HostedSettings) and judge.kind == self.kind
        if self._access() == (cast(HostedSettings, judge)._access() if is_alike else ""):
            return self
        own = copy(self)
        own._has_own_access = True
        return own

    def _access(self) -> str:
        """Goes by where a key is kept, so that a replaced or absent key keeps the answers."""
        key = self.api_key.place if isinstance(self.api_key, Key) else self.api_key
        places = (self.api_key_env or key, self.extra_headers_env)
        return digest(places)[:16] if any(places) else ""

    def check(self) -> None:
        key = self._key()
        if not key.value and (self.api_key_env or self._needs_key()):
            raise NotReady(f"The judge needs a key: set the variable {key.place}.")
        if not key.is_valid_header:
            raise InputError(
                f"The key in {key.place} has a space, a line break or a character that no key "
                "has. Copy it again."
            )
        if self.extra_headers_env and not first_set([self.extra_headers_env]):
            raise NotReady(
                f"provider.extra_headers_env names the variable {self.extra_headers_env}, which "
                "is not set. Put Name: value on each of its lines."
            )

    def _key(self) -> Key:
        if self.api_key_env:
            key = Key.from_variables((self.api_key_env,))
        elif isinstance(self.api_key, Key):
            key = self.api_key
        elif self.api_key:
            key = Key(self.api_key.strip(), "api_key")
        else:
            key = Key.from_variables(self.key_variables)
        others = self._other_secrets()
        return replace(key, others=others) if others else key

    # Hooks that a service's subclass may override.

    def _extra_headers(self) -> dict[str, str]:
        return headers_in(self.extra_headers_env) if self.extra_headers_env else {}

    def _other_secrets(self) -> tuple[str, ...]:
        values = self._extra_headers().values()
        return (*values, *(value.split()[-1] for value in values))  # With and without "Bearer".

    def _root(self, url: str) -> str:
        """The API's base URL, from any of the forms in which people paste it."""
        return url.rstrip("/").removesuffix("/chat/completions")

    def _needs_url(self) -> bool:
        return True

    def _needs_key(self) -> bool:
        return True


def headers_in(variable: str) -> dict[str, str]:
    """The headers in a variable, which holds a JSON object or `Name: value` on each line."""
    text = first_set([variable])
    lines = [line.partition(":")[::2] for line in text.splitlines() if line.strip()]
    pairs = json_object(text.encode(errors="replace")).items() or lines
    headers = {name.strip().lower(): str(value).strip() for name, value in pairs}
    for name, value in headers.items():
        if not (re.fullmatch(r"[\w.-]+", name, re.ASCII) and re.fullmatch(r"[ -~]+", value)):
            raise InputError(
                f"The variable {variable} must hold headers in ASCII: Name: value on each line, "
                'or a JSON object such as {"X-Team": "search"}.'
            )
    return headers


def first_set(names: Iterable[str]) -> str:
    """The value of the first of these variables that has one."""
    return next(filter(None, (os.environ.get(name, "").strip() for name in names)), "")


def is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return False
    return bool(valid) and not re.search(r"\s", url)


def _checked_url(url: str, place: str) -> str:
    """The URL without a final slash. Errors never quote it, since a wrong one may hold a key."""
    if re.search(r"[@?#]", url):
        raise ValueError(
            f"{place} must hold no password or query, since it is saved with the run. "
            "Put the key in a variable"
        )
    if not is_http_url(url):
        raise ValueError(f"{place} must look like http://localhost:8000/v1")
    return url.rstrip("/")


def _check_extra_body(body: Mapping[str, JsonValue]) -> None:
    for path, advice in _OWN_FIELDS.items():
        outer, _, name = path.rpartition(".")
        holder = body.get(outer) if outer else body
        if isinstance(holder, Mapping) and name in holder:
            raise ValueError(f"extra_body can't hold {path}: {advice}")
