"""A service's API key, headers and URL: reading, checking and redacting them."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from dualjudge.errors import InputError
from dualjudge.llm.hosted.responses import json_object


@dataclass(frozen=True)
class Key:
    """An API key, which may be empty. `place` is where it came from, for error messages."""

    value: str = field(repr=False)
    place: str
    others: tuple[str, ...] = field(default=(), repr=False)
    """Further secrets that a call carries, and that are redacted too."""

    @classmethod
    def from_variables(cls, names: tuple[str, ...]) -> "Key":
        for name in names:
            if value := first_set([name]):
                return cls(value, name)
        return cls("", " or ".join(names))

    @property
    def is_valid_header(self) -> bool:
        return bool(re.fullmatch(r"[!-~]*", self.value))

    def redact(self, text: str) -> str:
        # A shorter key is a placeholder such as "x", and masking that would garble the text.
        return _masked(text, [secret for secret in (self.value, *self.others) if len(secret) >= 4])

    def redact_reply(self, text: str) -> str:
        # A local server's placeholder key, such as "test", may also be a word of the reply.
        secrets = (self.value, *self.others)
        return _masked(text, [secret for secret in secrets if re.fullmatch(r"\S{12,}", secret)])


def _masked(text: str, secrets: list[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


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


def checked_url(url: str, place: str) -> str:
    """The URL without a final slash. Errors never quote it, since a wrong one may hold a key."""
    if re.search(r"[@?#]", url):
        raise ValueError(
            f"{place} must hold no password or query, since it is saved with the run. "
            "Put the key in a variable"
        )
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or re.search(r"\s", url):
        raise ValueError(f"{place} must look like http://localhost:8000/v1")
    return url.rstrip("/")
