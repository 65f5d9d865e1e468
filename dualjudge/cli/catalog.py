"""The built-in groups, options and keys, as `conf/` declares them."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries conf/ inside the package. In a checkout it lies beside it.
CONF = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parent / "conf"


def groups() -> list[str]:
    return sorted(path.name for path in CONF.iterdir() if path.is_dir())


def options_of(group: str) -> list[Path]:
    return sorted((CONF / group).glob("*.yaml"))


def options_with(key: str) -> list[str]:
    """The choices that bring this key with them, as in `data=file` for `data.path`."""
    group = key.partition(".")[0]
    options = options_of(group) if group in groups() else []
    return [f"{group}={path.stem}" for path in options if key in _keys_in(path, f"{group}.")]


def nearest_key(typed: str) -> str:
    """The key that was most likely meant. `gate` and `compare.gat` both give `compare.gate`."""
    keys = [*groups(), *_keys_in(CONF / "config.yaml", "")]
    for group in groups():
        keys += (key for path in options_of(group) for key in _keys_in(path, f"{group}."))
    typed = typed.lower()
    if close := get_close_matches(typed, keys, 1, cutoff=0.85):
        return close[0]
    by_last_part = {key.rpartition(".")[2]: key for key in reversed(keys)}
    if close := get_close_matches(typed.rpartition(".")[2], by_last_part, 1, cutoff=0.8):
        return by_last_part[close[0]]
    return next(iter(get_close_matches(typed, keys, 1)), "")


def _keys_in(file: Path, prefix: str) -> Iterator[str]:
    text = file.read_text("utf-8")
    if not text.startswith("# @package"):
        yield from _keys(yaml.safe_load(text), prefix)


def _keys(node: Mapping[str, Any], prefix: str) -> Iterator[str]:
    for name, value in node.items():
        if name not in ("defaults", "hydra", "_target_"):
            yield prefix + name
            if isinstance(value, Mapping):
                yield from _keys(value, f"{prefix}{name}.")
