"""Prints the extras that `make run` must install for a command, as the Makefile's targets.

It runs before anything is installed, so it searches the text of the settings and parses no YAML.
"""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

_MAKES_NO_CALL = r"\btask\s*[=:]\W*(collect|ui|rank|calibrate|estimate)\b|\bestimate=true"
_ONLY_PRINTS = {"-h", "--help", "--version", "--cfg", "--info"}
_PROVIDER = r"^\s*provider\s*[=:](.*)"
_LOCAL_MODEL = r"""(model|escalate_to)["']?\s*[=:]\s*["']?local\b"""


def targets(words: Sequence[str]) -> Iterator[str]:
    if _ONLY_PRINTS & set(words):
        return
    settings = "\n".join(_with_named_files("\n".join(words), Path(), set()))
    if not re.search(_MAKES_NO_CALL, settings):
        chosen = re.search(_PROVIDER, settings, re.M)  # What was typed comes first, and wins.
        judge = chosen[1].strip() if chosen else ""
        if not judge or "local" in judge or re.search(_LOCAL_MODEL, settings):
            yield ".venv/with-local"
    if re.search(r"hydra/launcher\s*[=:]", settings):
        yield ".venv/with-launchers"


def _with_named_files(text: str, folder: Path, seen: set[Path]) -> Iterator[str]:
    """The text, and then that of each YAML file that it names, without comments."""
    yield text
    for name in re.findall(r"[\w./-]+\.ya?ml", text) + text.splitlines():
        path = (folder / name).resolve()
        # Unlike Path's own, this function accepts a name that is too long.
        if name.endswith((".yaml", ".yml")) and os.path.isfile(path) and path not in seen:  # noqa: PTH113
            seen.add(path)
            inner = re.sub(r"(^|\s)#.*", "", path.read_text("utf-8-sig", "replace"))
            yield from _with_named_files(inner, path.parent, seen)


if __name__ == "__main__":
    print(*targets(sys.argv[1:]))
