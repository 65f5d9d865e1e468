"""The provider in front of the embedded model. It loads torch only when a reply is needed."""

import asyncio
import gc
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field, StringConstraints
from pydantic.dataclasses import dataclass

from dualjudge.arguments import CHECKED, attributes
from dualjudge.errors import InputError
from dualjudge.llm.provider import SCORE, Price, Provider, Reply, Request
from dualjudge.text import digest

if TYPE_CHECKING:
    from dualjudge.llm.embedded.reader import Reader

# One forward pass at a time, and off the event loop: a pass already uses every core.
_worker = ThreadPoolExecutor(max_workers=1, thread_name_prefix="dualjudge-model")


@dataclass(config=CHECKED)
class Local(Provider):
    """A chat model from the Hugging Face Hub or a folder, held to the reply's schema."""

    model: Annotated[str, StringConstraints(min_length=1)] = "HuggingFaceTB/SmolLM2-360M-Instruct"
    device: str = "auto"
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    reason_words: Annotated[int, Field(ge=0, le=200)] = 12
    """The longest reason that it may write. Writing is what takes time, and 0 writes none."""
    max_criteria: Annotated[int, Field(ge=3, le=7)] = 3
    """Left to itself a small model writes all 7, and each one lengthens every later step."""
    concurrency: Annotated[int, Field(ge=1)] = 16
    """The most replies that are written together."""
    batch_tokens: Annotated[int, Field(ge=0)] = 16384
    """The most tokens that those replies and their prompts may hold in memory."""
    reuse_tokens: Annotated[int, Field(ge=0)] = 8192
    """The most tokens of recent prompts that are kept, for prompts that begin alike."""

    def __post_init__(self) -> None:
        self._reader: Reader | None = None
        if self.model.startswith("~"):
            self.model = str(Path(self.model).expanduser())

    def identity(self) -> Mapping[str, object]:
        speed = ("device", "concurrency", "batch_tokens", "reuse_tokens")
        identity = {"type": "local", **attributes(self, without=speed)}
        # A checkpoint that is trained again keeps its folder's name.
        if files := sorted(Path(self.model).glob("*.*")):
            identity["files"] = digest([(f.name, f.stat().st_mtime_ns) for f in files])[:16]
        return identity

    def check(self) -> None:
        if not all(map(find_spec, ("torch", "transformers", "llguidance"))):
            raise InputError(
                "The embedded judge needs the extra `local`: in a checkout, run "
                'pip install ".[local]". Or use a hosted judge, such as provider=openai.'
            )
        if not Path(self.model, "config.json").is_file():
            _find_on_hub(self.model)

    def price(self) -> Price:
        return Price(0, 0)

    async def complete(self, request: Request) -> Reply:
        if not self._reader:
            await asyncio.wrap_future(_worker.submit(self.reader))
        reader = self.reader()
        from dualjudge.llm.embedded.decoding import write_reply
        from dualjudge.llm.embedded.grammar import Grammar
        from dualjudge.llm.embedded.prose import write_answer
        from dualjudge.llm.embedded.scoring import write_score

        if request.schema is None:
            return await write_answer(reader, request.prompt)
        if request.schema == SCORE:
            return await write_score(reader, request.prompt, self.reason_words)
        grammar = Grammar(request.schema, self.reason_words, self.max_criteria)
        return await write_reply(reader, request, grammar)

    def reader(self) -> "Reader":
        """What reads this judge's prompts. The first call loads the model, and blocks."""
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        from dualjudge.llm.embedded.model import load
        from dualjudge.llm.embedded.reader import Reader

        if not self._reader:
            gc.collect()  # Reference cycles hold a sweep's earlier judges, and their caches.
            packed = self.concurrency > 1 or self.reuse_tokens > 0
            model = load(self.model, self.device, self.dtype, packed)
            self._reader = Reader(model, _worker, self.batch_tokens, self.reuse_tokens)
        return self._reader


def _find_on_hub(model: str) -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        if not isinstance(try_to_load_from_cache(model, "config.json"), str):
            hf_hub_download(model, "config.json")
    except Exception as error:  # The Hub's client raises its own errors, httpx's and built-in ones.
        raise InputError(
            f"provider.model: {model!r} is not a model's folder, and the Hugging Face Hub did not "
            f"serve it ({type(error).__name__}). Check the name and the network, and set HF_TOKEN "
            "if the model is gated."
        ) from None
