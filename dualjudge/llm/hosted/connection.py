"""Telling a connection that was never made from one that broke."""

import os
import socket
import ssl
from collections.abc import Iterator

from dualjudge.errors import DualJudgeError, RunStopped
from dualjudge.llm.provider import Unreachable


def connection_fault(error: BaseException, url: str) -> DualJudgeError | None:
    """What it means if `error` came of failing to connect, and None if it did not."""
    causes = list(_causes(error))
    # By name, since LiteLLM may use any of three HTTP libraries.
    names = {kind.__name__ for cause in causes for kind in type(cause).__mro__}
    if not names & {
        "ClientConnectorError",
        "ConnectionTimeoutError",
        "ConnectError",
        "ConnectTimeout",
    }:
        return None
    why = "it does not answer"
    for cause in causes:
        if isinstance(cause, ssl.SSLError) and not isinstance(cause, ssl.SSLEOFError):
            detail = getattr(cause, "verify_message", None) or getattr(cause, "reason", None)
            if detail:
                return RunStopped(
                    f"No secure connection to {url}: {detail}. Check provider.base_url (http or "
                    "https?), or name your own certificate authority's file in SSL_CERT_FILE."
                )
        elif isinstance(cause, socket.gaierror):
            why = "its name is not known"
        elif isinstance(cause, OSError) and cause.errno and cause.errno > 0:
            why = os.strerror(cause.errno).lower()
    return Unreachable(f"Can't connect to {url}: {why}. Check provider.base_url and the server.")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
