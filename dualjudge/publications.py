"""Tells the command line which runs a task has published, for sweeps and for repeated commands."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Repeat:
    """What the same command does next time, when there is no call left to make."""

    show: Callable[[], None]
    """Prints the heading and the summary."""
    warnings: Sequence[str]
    usage: Mapping[str, object]
    """The `usage` of `results.json`."""


@dataclass(frozen=True)
class Publication:
    folder: Path
    answer: str
    """The first sentence of the report."""
    problems: Sequence[str]
    """The report's warnings and errors."""
    repeat: Repeat | None = None
    """None if the same command has work to do: an item is not scored, or tracking failed."""


_published = ContextVar[list[Publication]]("published")


@contextmanager
def collected_publications() -> Iterator[list[Publication]]:
    token = _published.set([])
    try:
        yield _published.get()
    finally:
        _published.reset(token)


def note_publication(publication: Publication) -> None:
    _published.get([]).append(publication)
