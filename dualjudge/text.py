"""Small text utilities that every layer uses."""

import hashlib
import json
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import lru_cache
from itertools import islice
from typing import Any

from dualjudge.masking import masked


def digest(*parts: object) -> str:
    """A hash of JSON values that is the same on every machine and in every release."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def well_formed(text: str) -> str:
    """Replace the lone surrogates that JSON can carry and UTF-8 can't."""
    if text.isascii():
        return text
    repaired = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text if repaired == text else repaired  # A copy would double the memory that data takes.


@lru_cache(maxsize=1024)  # Reading one reply asks for the same few names a hundred times.
def name_key(name: str) -> str:
    """The name in a form that ignores letter case, character width, spacing and bold marks."""
    plain = unicodedata.normalize("NFKC", name).casefold().replace("_", " ")
    return " ".join(plain.strip().removeprefix("**").removesuffix("**").split())


def printable(text: str) -> str:
    """The text on one line, without control characters."""
    return "".join(character if character.isprintable() else " " for character in text)


def clipped(text: str, longest: int) -> str:
    """For display. Secrets are masked first, since half of one would not be recognised."""
    text = masked(text)
    return text if len(text) <= longest else f"{text[: longest - 1].rstrip()}…"


def in_quotes(name: str) -> str:
    """A criterion's name, as a sentence of a report gives it."""
    return f"“{clipped(name, 60)}”"


def examples(names: Collection[str], most: int = 3) -> str:
    """The first few ids or columns, as a message gives them, and a count of the others."""
    shown = ", ".join(repr(clipped(name, 60)) for name in islice(names, most))
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def flattened(
    tree: Mapping[str, Any], rename: Callable[[str], str] = str
) -> Iterator[tuple[str, Any]]:
    """Each value of a nested mapping, under its dotted key. `rename` changes each part of a key."""
    for key, value in tree.items():
        if isinstance(value, Mapping):
            yield from ((f"{rename(key)}.{rest}", leaf) for rest, leaf in flattened(value, rename))
        else:
            yield rename(key), value


def map_texts(change: Callable[[str], object], value: object) -> Any:
    """JSON data with each text changed, apart from the keys."""
    if isinstance(value, Mapping):
        return {key: map_texts(change, part) for key, part in value.items()}
    if isinstance(value, list):
        return [map_texts(change, part) for part in value]
    return change(value) if isinstance(value, str) else value


def counted(count: int, noun: str, plural: str = "") -> str:
    """'1 pair', '1,200 pairs'."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
