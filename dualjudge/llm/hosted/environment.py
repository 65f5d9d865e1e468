"""Where a service's address and key come from, and what makes either unusable."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from urllib.parse import urlsplit


@dataclass(frozen=True)
class Key:
    """A key, which may be empty, and the place to name when something is wrong with it."""

    value: str = field(repr=False)
    place: str

    @classmethod
    def from_variables(cls, names: tuple[str, ...]) -> "Key":
        for name in names:
            if value := first_set([name]):
                return cls(value, name)
        return cls("", " or ".join(names))

    @property
    def fits_a_header(self) -> bool:
        return bool(re.fullmatch(r"[!-~]*", self.value))

    def hidden_in(self, text: str) -> str:
        # Anything shorter is a stand-in such as "x", and hiding that would garble the text.
        return text.replace(self.value, "***") if len(self.value) >= 4 else text

    def hidden_in_reply(self, text: str) -> str:
        # A local server's stand-in, such as "test", may be a word that the judge means to write.
        return self.hidden_in(text) if len(self.value) >= 12 else text


def first_set(names: Iterable[str]) -> str:
    """The value of the first of these variables that has one."""
    return next(filter(None, (os.environ.get(name, "").strip() for name in names)), "")


def checked_url(url: str, place: str) -> str:
    """The URL less any final slash. No message shows it, since a wrong one may hold a key."""
    if re.search(r"[@?#]", url):
        raise ValueError(
            f"{place} must hold no password or query, since it is saved with the run. "
            "Put the key in a variable"
        )
    try:
        parts = urlsplit(url)
        whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        whole = False
    if not whole or re.search(r"\s", url):
        raise ValueError(f"{place} must look like http://localhost:8000/v1")
    return url.rstrip("/")
