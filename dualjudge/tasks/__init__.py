"""The things that the command line does. Only this package wires the others together.

A task is imported on first use, so that a wrong setting is found without it.
"""

from importlib import import_module

from dualjudge.tasks.settings import Settings, build, resolved
from dualjudge.tasks.task import Outcome, Task

__all__ = ["Outcome", "Settings", "Task", "build", "resolved"]

_TASKS = ("Calibrate", "Collect", "Criteria", "Detect", "Estimate", "Judge", "Ui")


def __getattr__(name: str) -> object:
    """`JudgeTask` is in `judge.py`, and so on."""
    task = name.removesuffix("Task")
    if task == name or task not in _TASKS:
        raise AttributeError(f"module 'dualjudge.tasks' has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{task.lower()}"), name)
