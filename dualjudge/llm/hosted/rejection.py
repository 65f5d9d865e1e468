"""A service's answer that is no reply, read out of whichever error format the service has."""

import json
import math
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz

from dualjudge.llm.provider import Reply
from dualjudge.text import well_formed

_MESSAGES = ("message", "error", "detail", "msg")
_CODES = ("code", "type", "status", "param", "loc", "reason", "error_code", "quotaId")
_TOKENS_IN = ("prompt_tokens", "input_tokens", "promptTokenCount")
_TOKENS_OUT = ("completion_tokens", "output_tokens", "candidatesTokenCount")
_LONGEST_BODY = 100_000  # Characters.


class Rejection(Exception):
    def __init__(self, status: int, headers: Mapping[str, str], body: str) -> None:
        fields = _fields(body[:_LONGEST_BODY])
        messages = [text for name, text in fields if name in _MESSAGES]
        codes = [text for name, text in fields if name in _CODES]
        said = headers.get("location") or " ".join(messages) or body[:_LONGEST_BODY]
        # Gateways such as OpenRouter send 200, and the true status in the body.
        inner = [int(code) for code in codes if re.fullmatch(r"[45]\d\d", code)]
        self.status = inner[0] if status == 200 and inner else status
        self.said = " ".join(well_formed(said).split())
        self.words = " ".join([self.said, *codes])
        """Its message and codes, and not the rest of the body, which may quote the prompt."""
        self.billed = _billed(dict(fields)) if status == 200 else None
        self.retry_after = _retry_after(headers, dict(fields).get("retryDelay", ""))


def _fields(body: str) -> list[tuple[str, str]]:
    """Each plain value in the JSON, however deep, with the key that it is under."""

    def leaves(name: str, value: object) -> Iterator[tuple[str, str]]:
        if isinstance(value, dict):
            for key, inner in value.items():
                yield from leaves(key, inner) if key != "input" else ()
        elif isinstance(value, list):
            for inner in value:
                yield from leaves(name, inner)
        elif value is not None:
            yield name, str(value)

    try:
        return list(leaves("", json.loads(body)))
    except (ValueError, RecursionError):
        return []


def _billed(fields: Mapping[str, str]) -> Reply | None:
    """A body with no reply in it may still report the tokens that were used."""
    tokens_in, tokens_out = (
        next(
            (int(fields[name]) for name in names if re.fullmatch(r"\d{1,9}", fields.get(name, ""))),
            0,
        )
        for names in (_TOKENS_IN, _TOKENS_OUT)
    )
    return Reply("", input_tokens=tokens_in, output_tokens=tokens_out) if tokens_in else None


def _retry_after(headers: Mapping[str, str], retry_delay: str) -> float:
    """In seconds: 0 where the service names no wait."""
    after = headers.get("retry-after", "")
    spellings = [
        (headers.get("retry-after-ms", ""), 0.001),
        (after, 1),
        (retry_delay.rstrip("s"), 1),
    ]
    for number, unit in spellings:
        with suppress(ValueError):
            if 0 <= float(number) < math.inf:
                return float(number) * unit
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(after):
            sent = parsedate_tz(headers.get("date", ""))  # The server's clock may not be ours.
            return max(0.0, mktime_tz(date) - (mktime_tz(sent) if sent else time.time()))
    return 0.0
