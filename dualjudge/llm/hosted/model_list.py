"""What LiteLLM's list says about a model. The file is read directly: LiteLLM is slow to import."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

Entry = Mapping[str, Any]


@dataclass(frozen=True)
class ModelInfo:
    """A model's entry in the list."""

    name: str
    entry: Entry = field(repr=False)

    @property
    def thinks(self) -> bool:
        return bool(self.entry.get("supports_reasoning"))

    @property
    def takes_schema(self) -> bool:
        return bool(self.entry.get("supports_response_schema"))

    @property
    def needs_responses_api(self) -> bool:
        return self.entry.get("mode") == "responses"

    @property
    def has_cache_breakpoints(self) -> bool:
        return bool(self.entry.get("supports_prompt_cache_breakpoint"))

    def takes_effort(self, level: str) -> bool | None:
        """Whether the model has this `reasoning_effort`. None if the list doesn't say."""
        return self.entry.get(f"supports_{level}_reasoning_effort")


@cache
def model_info(name: str) -> ModelInfo | None:
    entries = _entries()
    if name.startswith("ft:"):  # ft:BASE:OWNER:SUFFIX:ID is listed as ft:BASE.
        name = ":".join(name.split(":")[:2])
    name = entries.get(name, {}).get("alias_of", name)
    entry = entries.get(name, {})
    return ModelInfo(name, entry) if "litellm_provider" in entry else None


@cache
def list_edition() -> tuple[str, date | None]:
    """LiteLLM's version, and the day it was built. The list itself has no date."""
    from importlib.metadata import distribution

    package = distribution("litellm")
    bill_of_materials = package.read_text("sboms/litellm-python-bridge.cyclonedx.json") or ""
    built = re.search(r'"timestamp":\s*"(\d{4}-\d\d-\d\d)', bill_of_materials)
    return package.version, date.fromisoformat(built[1]) if built else None


@cache
def _entries() -> Mapping[str, Entry]:
    package = find_spec("litellm")
    if not (package and package.origin):
        raise ModuleNotFoundError("No module named 'litellm'")
    path = Path(package.origin).with_name("model_prices_and_context_window_backup.json")
    entries: Mapping[str, Entry] = json.loads(path.read_bytes())
    return entries
