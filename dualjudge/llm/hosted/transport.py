"""One HTTP exchange, with the environment's proxies and certificates, and a deadline.

It uses aiohttp, which takes a fraction of the CPU time of OpenAI's SDK, for a call and to import.
"""

import asyncio
import json
import os
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from dualjudge.errors import InputError
from dualjudge.llm.hosted.errors import connection_error
from dualjudge.llm.hosted.responses import json_object
from dualjudge.llm.provider import NoResponse

CONNECT_TIMEOUT = 10.0  # Seconds.

_TLS_VARIABLES = ("SSL_VERIFY", "SSL_CERT_FILE", "SSL_CERTIFICATE", "SSL_SECURITY_LEVEL")
_PROXY_VARIABLES = [
    case(f"{kind}_proxy") for kind in ("http", "https", "all", "no") for case in (str, str.upper)
]
_pools: dict[asyncio.AbstractEventLoop, Any] = {}


@dataclass(frozen=True)
class HttpRequest:
    """A POST with a JSON body."""

    url: str
    headers: Mapping[str, str] = field(repr=False)
    body: dict[str, Any]


@dataclass(frozen=True)
class HttpResponse:
    """The names in `headers` are in lower case."""

    status: int
    headers: Mapping[str, str]
    content: bytes

    @classmethod
    def of(cls, status: int, body: object) -> "HttpResponse":
        return cls(status, {}, json.dumps(body).encode())

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def text(self) -> str:
        return self.content.decode(errors="replace")

    def json(self) -> dict[str, Any]:
        """The body as a JSON object. It is empty if the body is anything else."""
        return json_object(self.content)


def merged(body: Mapping[str, Any], extra: Mapping[str, Any]) -> dict[str, Any]:
    """`body` with the fields of `extra`. Objects that both have are merged too."""
    result = dict(body)
    for name, value in extra.items():
        are_objects = isinstance(value, dict) and isinstance(body.get(name), dict)
        result[name] = merged(body[name], value) if are_objects else value
    return result


async def exchange(
    method: str, url: str, headers: Mapping[str, str], deadline: float, **body: Any
) -> HttpResponse:
    """The response, whatever its status. A redirect is not followed: that would forward the key.

    `body` is aiohttp's `json` or `data`.
    """
    import aiohttp

    parts = urlsplit(url)
    tls = _tls_context(*map(os.environ.get, _TLS_VARIABLES)) if parts.scheme == "https" else True
    session = aiohttp.ClientSession(
        connector=_connection_pool(),
        connector_owner=False,
        timeout=aiohttp.ClientTimeout(total=deadline, connect=CONNECT_TIMEOUT),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"User-Agent": "dualjudge"},
    )
    proxy = _proxy_for(parts.scheme, parts.netloc, *map(os.environ.get, _PROXY_VARIABLES))
    try:
        async with (
            session,
            session.request(
                method, url, headers=headers, proxy=proxy, ssl=tls, allow_redirects=False, **body
            ) as response,
        ):
            received = {name.lower(): value for name, value in response.headers.items()}
            return HttpResponse(response.status, received, await response.read())
    except (aiohttp.ClientError, asyncio.TimeoutError, OSError) as error:
        where = f"{url} through the proxy" if proxy else url
        failure = connection_error(error, where) or _broken_exchange(error, deadline)
    raise failure  # Outside `except`: aiohttp's errors hold the request, with its key.


def timed_out(deadline: float) -> NoResponse:
    return NoResponse(f"no reply within provider.timeout={deadline:g} seconds")


def _broken_exchange(error: Exception, deadline: float) -> NoResponse:
    if isinstance(error, asyncio.TimeoutError):
        return timed_out(deadline)
    # The error's own text may quote the server's bytes or the proxy's password.
    cause = f"{type(error).__name__} {getattr(error, 'status', '')}".strip()
    return NoResponse(f"the call failed: no whole response ({cause})")


def _connection_pool() -> Any:
    """The running event loop's pool. `provider.concurrency` is the only limit on its size."""
    loop = asyncio.get_running_loop()
    if loop not in _pools:
        import aiohttp

        class Pool(aiohttp.TCPConnector):
            def __del__(self, _warnings: Any = None) -> None:
                """A pool lasts as long as its loop. aiohttp would warn that it is still open."""

        for closed in [other for other in list(_pools) if other.is_closed()]:
            _pools.pop(closed, None)
        _pools[loop] = Pool(limit=0, keepalive_timeout=60)
    return _pools[loop]


@cache
def _proxy_for(scheme: str, host: str, *variables: str | None) -> str | None:
    """The look-up is slow, so it is made again only if the values of the `variables` change.

    aiohttp's own `trust_env` would also send passwords from ~/.netrc.
    """
    from urllib.request import getproxies, proxy_bypass

    proxies = getproxies()
    proxy = proxies.get(scheme) or proxies.get("all")
    if not proxy or proxy_bypass(host):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


@cache
def _tls_context(
    verify: str | None, authorities: str | None, certificate: str | None, ciphers: str | None
) -> ssl.SSLContext:
    """The arguments are `_TLS_VARIABLES`, which mean the same here as to LiteLLM."""
    import certifi

    files = [name for name in (verify, authorities) if name and Path(name).is_file()]
    try:
        context = ssl.create_default_context(cafile=files[0] if files else certifi.where())
        if certificate:
            context.load_cert_chain(certificate)
        if ciphers:
            context.set_ciphers(ciphers)
    except OSError as error:
        names = " or ".join(name for name in _TLS_VARIABLES if os.environ.get(name))
        raise InputError(f"The value of {names} can't be used: {error}.") from None
    if (verify or "").strip().lower() == "false":
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
