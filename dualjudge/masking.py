"""The secrets that this process knows, and masking them in any text that is stored or shown.

Text is masked where it comes in, as a reply or an error, and again where it is written or printed.
Users' data and settings reach prompts, fingerprints and cache keys as they are.
"""

import json
import logging
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

HIDDEN = "***"

_MIN_LENGTH = 4
_MIN_WITH_DIGITS = 8
_MIN_OF_ANY_KIND = 12
_PIECE = 12  # Characters. In an error, this much of a secret is masked too.

_SECRET_WORD = "key|token|secret|password|passwd|passphrase"
_SECRET_VARIABLE = re.compile(
    rf"(api_?key|token|secret|passw(or)?d|(^|_)({_SECRET_WORD}|keys|secrets|pass|pwd|pat|auth"
    r"|authorization|credentials?|cookie|webhook))\d*(_|$)",
    re.I,
)
_ORDINARY_VARIABLE = re.compile(
    r"^PWD$|_(file|path|dir|sock|name|env|type|model|mode|method|user|username|host)$"
    r"|(^|_)(sort|primary|foreign|partition|cache|public|project|issue)_key$|(?<!webhook)_ur[li]$",
    re.I,
)
_PLACEHOLDER = re.compile(
    r"true|false|none|null|empty|unset|unused|dummy|test|disabled|enabled|[\d.,]{,7}", re.I
)
_WORDS = re.compile(r"[A-Za-z][a-z]*([ _./][A-Za-z][a-z]*)+|https?://[\w.:-]+[/a-z]*")
_PATH = re.compile(r".+\.(jsonl?|ya?ml|txt|csv|pem|crt|p12)|(~|\.\.?)/\S*|(/[a-z0-9_.-]+){2,}/?")
# A password may hold a slash that was not encoded. Digits and a slash after the colon are a port.
_URL_SECRETS = re.compile(r"(?<=://)(?:[^/\s:]*:(?!\d+/)\S*|[^/\s]*)@|(?<=[?&])[^\s]*=[^\s]*")
_URL_PASSWORD = re.compile(r"://[^/\s:]*:(?!\d+/)(\S*)@")
_URL_PARAMETER = re.compile(r"[?&]([\w-]+)=([^&\s]+)")
_AUTHORIZATION = re.compile(r"\b(Bearer|Basic) (?=[\w.~+/=-]*\d)[\w.~+/=-]{12,}")


@dataclass(frozen=True)
class _Secret:
    value: str = field(repr=False)
    anchor: str = field(repr=False)
    """A part that no escaping changes. Looking for it is much faster than the pattern."""
    pattern: re.Pattern[str] = field(repr=False)
    distinctive: bool
    """Whether it can't be a word of someone's text, so that it is masked everywhere."""

    @classmethod
    def of(cls, value: str) -> "_Secret":
        anchor = max(re.findall("[A-Za-z0-9]*", value), key=len)
        pattern, distinctive = "".join(map(_spellings, value)), _is_distinctive(value)
        whole_word = rf"(?<![^\W_]){pattern}(?![^\W_])"
        return cls(value, anchor, re.compile(pattern if distinctive else whole_word), distinctive)


@dataclass
class _Known:
    """Each field is replaced and never changed, since other threads may be reading it."""

    secrets: tuple[_Secret, ...] = ()
    """The longest first, since one may hold another."""
    pieces: frozenset[str] = field(default=frozenset(), repr=False)
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)


_known = _Known()
_listeners: list[Callable[[str], None]] = []


# Learning secrets


def is_secret(name: str) -> bool:
    """Whether a setting's name says that it holds a credential. Fingerprints leave those out."""
    return bool(re.search(r"(^|[_-])(key|token|secret|password|authorization)$", name, re.I))


def remember(*values: str) -> None:
    """Mask these from here on. One that is a placeholder, such as `none`, or a path is ignored."""
    # Masking a quote or a backslash at either end could break the JSON around it.
    for value in (value.strip().strip("\"'\\") for value in values):
        is_known = any(secret.value == value for secret in _known.secrets)
        if is_known or len(value) < _MIN_LENGTH or _PLACEHOLDER.fullmatch(value) or _is_path(value):
            continue
        secret = _Secret.of(value)
        _known.secrets = tuple(sorted((*_known.secrets, secret), key=lambda s: -len(s.value)))
        if secret.distinctive:
            _known.pieces |= {value[i : i + _PIECE] for i in range(len(value) - _PIECE + 1)}
        for listener in _listeners:
            listener(value)


@contextmanager
def secrets_sent_to(listener: Callable[[str], None]) -> Iterator[None]:
    """It is called with each secret that is known now, and with each new one."""
    _listeners.append(listener)
    try:
        for secret in _known.secrets:
            listener(secret.value)
        yield
    finally:
        _listeners.remove(listener)


def remember_environment() -> None:
    """The variables that are named like a secret, and the passwords in any variable's URL."""
    if (environment := dict(os.environ)) == _known.environment:
        return
    for name, value in environment.items():
        if _SECRET_VARIABLE.search(name) and not _ORDINARY_VARIABLE.search(name):
            parts = re.split(r"[\s,]+", value)  # A list of keys, "Bearer KEY", or a key's lines.
            remember(value, *filter(_is_distinctive, parts))
        remember(*_secrets_in_url(value))
    _known.environment = environment


def remember_settings(settings: object, secret: bool = False) -> None:
    """The settings that are named like a secret, or with `secret` all, and passwords in URLs."""
    if isinstance(settings, Mapping):
        for name, value in settings.items():
            remember_settings(value, secret or is_secret(str(name)))
        remember(os.environ.get(str(settings.get("api_key_env")), ""))
    elif isinstance(settings, list):
        for value in settings:
            remember_settings(value, secret)
    elif isinstance(settings, str):
        remember(*_secrets_in_url(settings))
        if secret:
            remember(settings, settings.removeprefix("Bearer "))


def _secrets_in_url(text: str) -> Iterator[str]:
    if "://" in text:
        queried = (value for name, value in _URL_PARAMETER.findall(text) if is_secret(name))
        for secret in (*_URL_PASSWORD.findall(text), *queried):
            yield from (secret, unquote(secret))


def _is_path(value: str) -> bool:
    """A key in base64 may start with a slash too."""
    folder = Path(value).parent
    return bool(_PATH.fullmatch(value)) or (len(folder.parts) > 1 and os.path.isdir(folder))  # noqa: PTH112


def _is_distinctive(value: str) -> bool:
    if len(value) >= _MIN_OF_ANY_KIND:
        return not _WORDS.fullmatch(value) or bool(re.search(_SECRET_WORD, value, re.I))
    is_mixed = re.search(r"\d", value) and re.search("[A-Za-z]", value)
    return len(value) >= _MIN_WITH_DIGITS and bool(is_mixed)


@lru_cache
def _spellings(character: str) -> str:
    """A pattern for it as JSON, repr, a URL, HTML, Markdown or CSV write it, even twice over."""
    if character.isascii() and character.isalnum():
        return character
    encoded = quote(character, safe="", errors="replace")
    escapes = (json.dumps(character)[1:-1], ascii(character)[1:-1], f"\\u{ord(character):04x}")
    forms = {character, encoded, quote(encoded), f"%{ord(character):02x}", *escapes}
    forms |= {" ": {"+"}, '"': {'""'}}.get(character, set())
    listed = "|".join(map(re.escape, sorted(forms, key=len, reverse=True)))
    entity = r"&#?\w{2,5};|" if character in "&<>\"'" else ""
    return rf"\\{{0,7}}(?i:{entity}{listed})(?:&#8203;)?"


# Masking them


def masked(text: str) -> str:
    """For any text. It leaves a secret that could be an ordinary word, and so changes no result."""
    for secret in _known.secrets:
        if secret.distinctive and secret.anchor in text and secret.pattern.search(text):
            text = secret.pattern.sub(HIDDEN, text)
    return text


def masked_bytes(data: bytes) -> bytes:
    """`masked`, for UTF-8."""
    if not any(secret.anchor.encode() in data for secret in _known.secrets):
        return data
    return masked(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def masked_values(value: Any) -> Any:
    """`masked`, for each text in JSON data."""
    if isinstance(value, Mapping):
        return {masked_values(key): masked_values(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [masked_values(item) for item in value]
    return masked(value) if isinstance(value, str) else value


def masked_message(text: str) -> str:
    """For an error's message, which may quote a secret that was cut short."""
    remember_environment()
    text, pieces = masked(text), _known.pieces
    parts, end = list[str](), 0
    for start in range(len(text) - _PIECE + 1) if pieces else ():
        if text[start : start + _PIECE] in pieces:
            if start > end or not parts:
                parts += (text[end:start], HIDDEN)
            end = start + _PIECE
    return "".join([*parts, text[end:]])


def masked_strictly(text: str) -> str:
    """For what a service or a user's code says of a failure. Short secrets are masked too."""
    text = _AUTHORIZATION.sub(rf"\1 {HIDDEN}", masked_message(text))
    for secret in _known.secrets:
        text = secret.pattern.sub(HIDDEN, text)
    return text


class MaskingFormatter(logging.Formatter):
    """For Hydra's logs, whose handlers may hold a file, or a stream that nothing else masks."""

    def format(self, record: logging.LogRecord) -> str:
        return masked_message(super().format(record))


def without_secrets(value: Any, strictly: bool = False) -> Any:
    """A copy of some settings that is safe to save, even where a user's YAML reads a key in."""
    if isinstance(value, Mapping):
        return {
            key: HIDDEN
            if item and is_secret(str(key))
            else without_secrets(item, strictly or key == "extra_body")
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [without_secrets(item, strictly) for item in value]
    if not isinstance(value, str):
        return value
    if "://" in value:
        value = _URL_SECRETS.sub(lambda m: f"{HIDDEN}@" if m[0].endswith("@") else HIDDEN, value)
    return masked_strictly(value) if strictly else masked(value)
