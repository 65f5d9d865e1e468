"""What a task is, and how one ends."""

from enum import Enum, auto
from typing import Protocol, runtime_checkable

from omegaconf import DictConfig


class Outcome(Enum):
    DONE = auto()
    INCOMPLETE = auto()
    """Some work failed or was not reached. The same command tries it again."""
    OVER_LIMIT = auto()
    """More was flagged than `detect.max_flag_rate` allows."""
    INTERRUPTED = auto()
    """By Ctrl-C, which ends a sweep too."""


@runtime_checkable
class Task(Protocol):
    def run(self, cfg: DictConfig) -> Outcome:
        """A wrong setting or unreadable input raises InputError, before any call."""
        ...
