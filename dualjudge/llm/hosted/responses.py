"""Reading the status, message and wait of an error response, whichever format the service uses."""

import json
import math
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from dualjudge.text import well_formed

_MESSAGES = ("message", "error", "detail", "msg")
_CODES = ("code", "type", "status", "param", "loc", "reason", "error_code", "quotaId")
_MAX_BODY_LENGTH = 100_000  # Characters.
_WAIT_IN_WORDS = re.compile(r"try again in (\d{1,6}(?:\.\d+)?)(m)?s\b")  # OpenAI's and Groq's.


class ErrorResponse:
    """An HTTP response that holds an error, or anything else that is not a model's reply."""

    def __init__(self, status: int, headers: Mapping[str, str], body: str) -> None:
        fields = _fields(body[:_MAX_BODY_LENGTH])
        messages = [text for name, text in fields if name in _MESSAGES]
        codes = [text for name, text in fields if name in _CODES]
        message = headers.get("location") or " ".join(messages) or body[:_MAX_BODY_LENGTH]
        # Gateways such as OpenRouter send 200, and the true status in the body.
        inner = [int(code) for code in codes if re.fullmatch(r"[45]\d\d", code)]
        self.status = inner[0] if status == 200 and inner else status
        self.message = " ".join(well_formed(message).split())
        self.searchable = " ".join([self.message, *codes])
        """The message and error codes. The rest of the body may quote the prompt."""
        self.retry_after = _retry_after(headers, dict(fields).get("retryDelay", ""))
        if not self.retry_after and (wait := _WAIT_IN_WORDS.search(self.message)):
            self.retry_after = float(wait[1]) / (1000 if wait[2] else 1)


def _fields(body: str) -> list[tuple[str, str]]:
    """Each scalar in the JSON, at any depth, with its key. `input` echoes the request: skip it."""

    def leaves(name: str, value: object) -> Iterator[tuple[str, str]]:
        if isinstance(value, dict):
            for key, inner in value.items():
                yield from leaves(key, inner) if key != "input" else ()
        elif isinstance(value, list):
            for inner in value:
                yield from leaves(name, inner)
        elif name == "raw" and value:  # OpenRouter passes on the upstream body here, as text.
            yield from _fields(str(value)) or [("message", str(value))]
        elif value is not None:
            yield name, str(value)

    try:
        return list(leaves("", json.loads(body)))
    except (ValueError, RecursionError):
        return []


def _retry_after(headers: Mapping[str, str], retry_delay: str) -> float:
    """The wait that the service asks for, in seconds, or 0 if it names none."""
    after = headers.get("retry-after", "")
    candidates = [
        (headers.get("retry-after-ms", ""), 0.001),
        (after, 1),
        (retry_delay.rstrip("s"), 1),
    ]
    for number, unit in candidates:
        with suppress(ValueError):
            if 0 <= float(number) < math.inf:
                return float(number) * unit
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(after):
            sent = parsedate_tz(headers.get("date", ""))  # The server's clock may not be ours.
            return max(0.0, mktime_tz(date) - (mktime_tz(sent) if sent else time.time()))
    return 0.0


def json_object(body: bytes) -> dict[str, Any]:
    """The body as a JSON object. It is empty if the body is anything else."""
    try:
        parsed = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    return parsed if isinstance(parsed, dict) else {}
