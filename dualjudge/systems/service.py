"""A user's HTTP service as a system: the body that it is sent, and the call."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from time import monotonic
from urllib.parse import urlsplit

from dualjudge.data import Item, paths
from dualjudge.data.shapes.outgoing import chat_messages
from dualjudge.errors import InputError, RunStopped
from dualjudge.llm import Request
from dualjudge.llm.hosted.errors import ErrorResponse
from dualjudge.llm.hosted.settings import is_http_url
from dualjudge.llm.hosted.transport import HttpResponse, send
from dualjudge.llm.provider import CallError, NoResponse, Overloaded, TransientError, Unreachable
from dualjudge.masking import is_secret, remember, remember_settings, without_secrets
from dualjudge.systems.application import Application
from dualjudge.systems.generators import PLACEHOLDER, Generator, cell_of, filled
from dualjudge.text import clipped, digest, map_texts, name_key, well_formed

_VARIABLE = re.compile(r"\$\{(\w+)\}|\$([A-Za-z_]\w*)")
_FOR_EVERY_QUESTION = (*range(300, 400), 401, 405, 407)
_BUSY, _FROM_A_GATEWAY = (429, 503), (502,)


@dataclass(frozen=True)
class ServiceGenerator(Generator):
    """Its `prompt` is the body's template, as JSON. Cells are filled in after parsing it."""

    @property
    def columns(self) -> list[str]:
        return [name for name in super().columns if name_key(name) != "messages"]

    def check_template(self) -> None:
        if not self.placeholders:
            raise InputError('its body has no "{question}", in quotes, so it would never see one.')

    def request(self, question: Item) -> Request:
        values = map_texts(lambda text: _filled(text, question), json.loads(self.prompt))
        body = json.dumps(values, ensure_ascii=False)
        return Request(body, messages=question.asked)


class Service(Application):
    """Posts each request's prompt, which is JSON. `answer` is a path into the JSON that returns."""

    advice = ". Give the system `answer`, the path to it"

    def __init__(
        self,
        url: str,
        answer: str | None,
        headers: Mapping[str, str],
        version: str | None,
        concurrency: int,
        timeout: float,
    ) -> None:
        from yarl import URL

        _check_url(url)
        _check_headers(headers)
        remember_settings(url)
        self.model, self.version, self.concurrency = re.split("[?#]", url)[0], version, concurrency
        self._url, self._answer, self._timeout = str(URL(url)), answer, timeout
        self._header_templates = headers

    def identity(self) -> Mapping[str, object]:
        """The query may hold a key, so only its hash is stored."""
        options = digest(urlsplit(self._url).query, self._header_templates)[:16]
        settings = {"options": options, "answer": self._answer, "version": self.version}
        return {"type": "http", "url": self.model, **settings}

    def check(self) -> None:
        import aiohttp  # noqa: F401  The first answer's time would include the import.

        self._headers()

    async def call(self, request: Request) -> tuple[object, float]:
        body, began = well_formed(request.prompt).encode(), monotonic()
        try:
            response, _ = await send("POST", self._url, self._headers(), body, self._timeout)
        except NoResponse as error:  # The service may have acted, so it is not asked again at once.
            raise CallError(f"{self.model}: {_reworded(error)}") from None
        except (Unreachable, RunStopped) as error:
            raise type(error)(_reworded(error).replace(self._url, self.model)) from None
        if not response.ok:
            raise self._failure(ErrorResponse(response))
        seconds = monotonic() - began
        return self._answer_in(response), seconds

    def _headers(self) -> dict[str, str]:
        def value(found: re.Match[str]) -> str:
            name = found[1] or found[2]
            if not (secret := os.environ.get(name, "").strip()):
                raise InputError(f"its headers need the variable {name}, which is not set.")
            remember(secret, secret.split()[-1])  # With and without "Bearer".
            if not re.fullmatch("[ -~]+", secret):
                raise InputError(f"the variable {name} must hold one line of ASCII.")
            return secret

        given = {k.lower(): _VARIABLE.sub(value, v) for k, v in self._header_templates.items()}
        return {"content-type": "application/json", **given}

    def _failure(self, error: ErrorResponse) -> Exception:
        said = clipped(without_secrets(error.message, strictly=True), 300)
        cause = f"{self.model} answered with the status {error.status}: {said}".rstrip(": ")
        if error.status in _FOR_EVERY_QUESTION:
            moved = " Redirects are not followed." if error.status < 400 else ""
            return RunStopped(f"{cause.rstrip('.')}.{moved} Check the system's url and headers.")
        if error.status in _BUSY:
            return Overloaded(cause, error.retry_after)
        return TransientError(cause) if error.status in _FROM_A_GATEWAY else CallError(cause)

    def _answer_in(self, response: HttpResponse) -> object:
        kind, _, parameters = response.headers.get("content-type", "").lower().partition(";")
        charset = re.search(r'charset="?([\w-]+)', parameters)
        try:
            text = response.content.decode(charset[1] if charset else "utf-8-sig")
            if kind.strip() == "text/plain" and not self._answer:
                return text
            body = json.loads(text)
        except (ValueError, LookupError, RecursionError):
            raise CallError(f"{self.model} returned {kind or 'a body'} that is not JSON") from None
        try:
            found = paths.find(self._answer, body) if self._answer else body
        except InputError as error:
            raise CallError(without_secrets(str(error), strictly=True)) from None
        if found is None and self._answer:
            shown = clipped(without_secrets(" ".join(text.split()), strictly=True), 200)
            raise CallError(f"{self.model} returned nothing at {self._answer}, in {shown}")
        return json.dumps(found) if isinstance(found, int | float) else found


def _filled(template: str, question: Item) -> object:
    """A name alone gives a list or a mapping as it is, and `{messages}` the conversation."""
    if (alone := PLACEHOLDER.fullmatch(template)) and name_key(alone[1]) == "messages":
        return chat_messages(question.asked)
    text = filled(template, question)
    if alone and text and isinstance(cell_of(alone[1], question), list | dict | int | float):
        return json.loads(text)
    return text


def _check_url(url: str) -> None:
    """Errors never quote it, since a wrong one may hold a key."""
    if not is_http_url(url) or "{" in url:
        raise InputError("url must look like http://localhost:8000/ask, with nothing in braces.")
    if "@" in urlsplit(url).netloc:
        raise InputError("url must hold no password. Put it in a variable that headers names.")


def _check_headers(headers: Mapping[str, str]) -> None:
    for name, value in headers.items():
        if not (re.fullmatch(r"[\w.-]+", name, re.ASCII) and re.fullmatch("[ -~]+", value)):
            raise InputError("each of its headers must be a name and one line of ASCII.")
        is_credential = is_secret(name) or name.lower() in ("cookie", "apikey")
        if is_credential and not _VARIABLE.search(value):
            raise InputError(
                f'put the value of the header {name} in a variable, and write "${{NAME}}" for it.'
            )


def _reworded(error: Exception) -> str:
    return str(error).replace("provider.base_url", "the system's url").replace("provider.", "")
