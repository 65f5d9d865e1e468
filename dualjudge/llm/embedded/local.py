"""The provider for the embedded model. It imports torch only when it is checked or asked."""

import asyncio
import gc
import os
import time
from collections.abc import Mapping
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from pydantic import Field, StringConstraints
from pydantic.dataclasses import dataclass

from dualjudge.background import WorkerThread
from dualjudge.errors import InputError
from dualjudge.llm.embedded.files import folder_of
from dualjudge.llm.provider import IdentityFields, Price, Provider, Reply, Request
from dualjudge.settings import CHECKED
from dualjudge.text import digest

if TYPE_CHECKING:
    from dualjudge.llm.embedded.engine import Engine

# One forward pass at a time, and off the event loop: a pass already uses every core.
_worker = WorkerThread("dualjudge-model")


@dataclass(config=CHECKED)
class Local(Provider):
    """A chat model from the Hugging Face Hub or a folder, with constrained decoding."""

    _identity_fields: ClassVar[IdentityFields] = IdentityFields(
        included=("model", "dtype", "reason_words", "max_criteria"),
        excluded=("device", "concurrency", "batch_tokens", "reuse_tokens"),
        included_if_changed={"max_tokens": None},
    )

    model: Annotated[str, StringConstraints(min_length=1)] = "HuggingFaceTB/SmolLM3-3B"
    device: str = "auto"
    dtype: Literal["auto", "float32", "bfloat16", "float16", "int8"] = "auto"
    reason_words: Annotated[int, Field(ge=0, le=200)] = 12
    """The word limit of a reason. Decoding takes most of the time, and 0 writes no reasons."""
    max_criteria: Annotated[int, Field(ge=3, le=7)] = 3
    """Without a limit a small model writes 7 criteria, and each lengthens every later step."""
    concurrency: Annotated[int, Field(ge=1)] = 16
    """The most replies that are decoded in one batch."""
    batch_tokens: Annotated[int, Field(ge=0)] = 4096
    """The most tokens that those replies and their prompts may hold in memory."""
    reuse_tokens: Annotated[int, Field(ge=0)] = 2048
    """The most tokens of recent prompts that are cached, for prompts with the same prefix."""
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    """Where a plain answer is cut off. It is for a system that answers, and not for the judge."""

    def __post_init__(self) -> None:
        self._engine: Engine | None = None
        self._engine_process: int | None = None  # An engine belongs to one process's event loop.
        if self.model.startswith("~"):
            self.model = str(Path(self.model).expanduser())

    def __getstate__(self) -> dict[str, object]:
        """A copy, such as one that is sent to another process, starts an engine of its own."""
        return {**vars(self), "_engine": None, "_engine_process": None}

    def identity(self) -> Mapping[str, object]:
        identity = {"type": "local", **self._identity_fields.values_of(self)}
        # A retrained checkpoint keeps its folder's name, so the files' times count too.
        if files := sorted(Path(self.model).glob("*.*")):
            identity["files"] = digest([(f.name, f.stat().st_mtime_ns) for f in files])[:16]
        return identity

    def check(self) -> None:
        if not all(map(find_spec, ("torch", "transformers", "llguidance", "psutil"))):
            raise InputError(
                "The embedded judge needs the extra `local`: in a checkout, run `make install` or "
                'pip install ".[local]". Or use a hosted judge, such as provider=openai.'
            )
        folder_of(self.model)  # A wrong name is refused before torch is imported.
        from dualjudge.llm.embedded.resources import explaining_errors, place

        with explaining_errors(self.model, self.device):
            place(self.model, self.device, self.dtype)

    def price(self) -> Price:
        return Price(0, 0)

    async def complete(self, request: Request) -> Reply:
        if self._engine_process != os.getpid():
            await asyncio.wrap_future(_worker.submit(self.engine))
        began = time.monotonic()  # Loading the model is no part of a reply's latency.
        reply = await self._write(self.engine(), request)
        return replace(reply, seconds=round(time.monotonic() - began, 4))

    async def _write(self, engine: "Engine", request: Request) -> Reply:
        from dualjudge.llm.embedded.choices import write_choices
        from dualjudge.llm.embedded.decoding import Grammar, write_answer, write_reply

        if request.schema is None:
            return await write_answer(engine, request, self.max_tokens)
        if chosen := await write_choices(engine, request, self.reason_words):
            return chosen
        grammar = Grammar(request.schema, self.reason_words, self.max_criteria)
        return await write_reply(engine, request, grammar)

    def engine(self) -> "Engine":
        """This judge's inference engine. The first call loads the model, and blocks."""
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        if self._engine is None or self._engine_process != os.getpid():
            from dualjudge.llm.embedded.engine import Engine
            from dualjudge.llm.embedded.model import load

            gc.collect()  # Reference cycles hold a sweep's earlier judges, and their caches.
            packed = self.concurrency > 1 or self.reuse_tokens > 0
            model = load(self.model, self.device, self.dtype, packed)
            self._engine = Engine(model, _worker, self.batch_tokens, self.reuse_tokens)
            self._engine_process = os.getpid()
        return self._engine
