"""A Python function as a provider, so that it gets the same cache and retries as a model."""

import asyncio
import inspect
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from uuid import uuid4

from dualjudge.errors import InputError
from dualjudge.llm import Price, Provider, Reply, Request
from dualjudge.llm.middleware.health_check import TEST_CALL
from dualjudge.llm.provider import CallError, TransientError
from dualjudge.redaction import without_secrets
from dualjudge.text import digest


class Function(Provider):
    """Calls `function(question)`, plain or async, which returns the answer's text.

    Its cached answers are used until the file that defines it or `version` changes. A function that
    was passed as an object may depend on any state, so its answers are never reused.
    """

    def __init__(
        self,
        function: Callable[[str], object] | str,
        folder: Path = Path(),
        version: str | None = None,
        concurrency: int = 1,
        timeout: float = 300.0,
    ) -> None:
        self.concurrency, self._timeout = concurrency, timeout
        if isinstance(function, str):
            self.model, self._function = function, _imported(function, folder)
            source = _source_hash(function, self._function)
        else:
            self.model, self._function = getattr(function, "__name__", "function"), function
            source = uuid4().hex
        self._identity = {
            "type": "python",
            "call": self.model,
            "source": source,
            "version": version,
        }

    def identity(self) -> Mapping[str, object]:
        return self._identity

    def price(self) -> Price:
        """What the function spends can't be seen from here, and doesn't count toward a budget."""
        return Price(0, 0)

    async def complete(self, request: Request) -> Reply:
        if request == TEST_CALL:  # The user's application gets only the user's questions.
            return Reply("0", cost=0.0)
        try:
            answer = await asyncio.wait_for(self._call(request.prompt), self._timeout)
        except (asyncio.TimeoutError, TimeoutError):
            raise CallError(f"{self.model} timed out (timeout: {self._timeout:g})") from None
        except ConnectionError as error:
            raise TransientError(self._raised(error)) from None
        except Exception as error:  # Whatever the application raises fails this one answer.
            raise CallError(self._raised(error)) from None
        if not isinstance(answer, str):
            raise CallError(f"{self.model} returned {type(answer).__name__}, and not text")
        return Reply(answer, cost=0.0)

    async def _call(self, question: str) -> object:
        def call() -> object:
            try:
                return self._function(question)
            except (SystemExit, StopIteration) as error:  # The event loop can't pass these on.
                raise RuntimeError(repr(error)) from None

        answer = await asyncio.to_thread(call)
        return await answer if inspect.isawaitable(answer) else answer

    def _raised(self, error: Exception) -> str:
        return str(without_secrets(f"{self.model} raised {type(error).__name__}: {error}"))


def _imported(name: str, folder: Path) -> Callable[[str], object]:
    """Looks beside the file that names the function, and in the working folder."""
    for place in (str(Path.cwd()), str(folder.resolve())):
        if place not in sys.path:
            sys.path.insert(0, place)
    try:
        function = resolve_name(name)
    except Exception as error:  # Importing runs the user's code.
        raise InputError(
            f"can't import {name} ({type(error).__name__}: {error}). Write module:function, for a "
            "module beside this file, in the working folder or on PYTHONPATH."
        ) from None
    if not callable(function):
        raise InputError(f"{name} is not a function. Write module:function.")
    return function  # type: ignore[no-any-return]


def _source_hash(name: str, function: object) -> str:
    """Of the module that was named, and of the one that defines the function."""
    sources = []
    for module in (sys.modules.get(name.partition(":")[0]), inspect.getmodule(function)):
        with suppress(OSError):
            sources.append(Path(getattr(module, "__file__", None) or "").read_bytes().hex())
    return digest(sources)[:16]
