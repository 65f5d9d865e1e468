"""Keeps the rubrics that items share in their run's folder.

A run has a complete copy of its own, and a file for a person to edit and pass back. With the first,
a category keeps its rubric when new rows change which questions would be drawn, and when a person
edits the second.
"""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Protocol, TypeVar

from pydantic_core import to_jsonable_python

from dualjudge.errors import InputError
from dualjudge.rubrics.criteria_file import AS_WRITTEN, LEFT_TO_JUDGE, format_criteria
from dualjudge.rubrics.modes import GIVEN_RUBRIC
from dualjudge.rubrics.rubric import Rubric

T = TypeVar("T")

CRITERIA_FILE = "criteria_config.json"
WEIGHED_FILE = "rubric.yaml"

_OWN_RUBRICS = "rubrics.json"
_OWN_WEIGHTS = "weights.json"
_ONLY_IN_A_GIVEN_RUBRIC: Any = {
    "guidance": True,
    "criteria": {"__all__": {"weight", "levels", "check"}},
}


class Folder(Protocol):
    """What this module needs of a run's folder."""

    @property
    def path(self) -> Path: ...

    def read_json(self, name: str, kind: type[T]) -> T | None: ...

    def write_json(self, name: str, value: object) -> None: ...

    def write(self, name: str, content: str) -> None: ...


@dataclass
class RubricStore:
    """One run's saved rubrics, by category."""

    folder: Folder
    given: Rubric | None = None
    """A person's rubric for every item, if the run has one."""
    categories: Callable[[], Iterable[str]] = tuple
    """Gives the data's categories. A criteria file lists those that have no rubric yet."""
    warn: Callable[[str], None] = lambda message: None

    def __post_init__(self) -> None:
        self.categories = cache(self.categories)
        self.warn = cache(self.warn)  # Each message is shown once.
        self._saved = 0

    def read(self) -> dict[str, Rubric]:
        return self.folder.read_json(_OWN_RUBRICS, dict[str, Rubric]) or {}

    def by_category(self) -> dict[str, Rubric]:
        """A given rubric is left out, since a criteria file can't hold all of it."""
        return {name: rubric for name, rubric in self.read().items() if name != GIVEN_RUBRIC}

    @property
    def weighed_path(self) -> Path | None:
        """The given rubric, written again with the judge's weights, if the judge gave any."""
        path = self.folder.path / WEIGHED_FILE
        return path if self.given and not self.given.has_weights and path.exists() else None

    def restore(self, related: Iterable[Folder]) -> None:
        """Add the rubrics that the whole run and its shards have saved, which must agree."""
        found: dict[str, tuple[Rubric, Folder]] = {}
        for folder in (*related, self.folder):
            for key, rubric in replace(self, folder=folder).read().items():
                first, holder = found.setdefault(key, (rubric, folder))
                self._check_same(first, holder, rubric, folder)
        rubrics, own = {key: rubric for key, (rubric, _) in found.items()}, self.read()
        if rubrics.keys() - own.keys():
            self._write_own(rubrics)
            if not own and GIVEN_RUBRIC not in rubrics:
                self.folder.write(CRITERIA_FILE, format_criteria(rubrics))

    def save(self, rubrics: Mapping[str, Rubric], if_due: bool = False) -> None:
        """A save rewrites every rubric, so one is due only when they have grown by a tenth."""
        if len(rubrics) <= self._saved + (self._saved // 10 if if_due else 0):
            return
        earlier = self.by_category()
        self._write_own(rubrics)
        self._saved = len(rubrics)
        if self.given is None:
            self._write_criteria(earlier, rubrics)
        elif not (self.given.has_weights or self.weighed_path):  # A person may have edited it.
            self.folder.write(WEIGHED_FILE, self._weighed_text(self.given, rubrics[GIVEN_RUBRIC]))

    def _write_own(self, rubrics: Mapping[str, Rubric]) -> None:
        self.folder.write_json(_OWN_RUBRICS, {key: _as_json(rubrics[key]) for key in rubrics})

    def _check_same(self, first: Rubric, holder: Folder, other: Rubric, folder: Folder) -> None:
        if first != other:
            raise InputError(
                f"{holder.path} and {folder.path} have different rubrics for "
                f"{other.category!r}. Move one away to go on without it. Shards must share a "
                "cache, or a mode.criteria_config from task=criteria."
            )

    def _weighed_text(self, given: Rubric, weighed: Rubric) -> str:
        rounded = given.with_weights([float(f"{weight:.3g}") for weight in weighed.weights])
        return rounded.to_yaml(
            f"The judge gave these weights, with a consistency ratio of {weighed.cr:.3f}."
        )

    def _write_criteria(self, earlier: Mapping[str, Rubric], now: Mapping[str, Rubric]) -> None:
        path = self.folder.path / CRITERIA_FILE
        ours = (_rubrics_in(format_criteria(rubrics)) for rubrics in (earlier, now) if rubrics)
        if not path.exists() or _rubrics_in(path.read_text("utf-8", "replace")) in ours:
            self.folder.write(CRITERIA_FILE, format_criteria(now, self.categories()))
        else:
            self.warn(
                f"{path} was edited. This run keeps its own rubrics and leaves the file alone.\n"
                "To judge by it, pass it as mode.criteria_config."
            )


class WeightsStore(RubricStore):
    """For `grade.rubric`. Its own copy is the judge's one weighing, if the rubric needed one."""

    def read(self) -> dict[str, Rubric]:
        weighed = self.folder.read_json(_OWN_WEIGHTS, Rubric)
        return {GIVEN_RUBRIC: weighed} if weighed else {}

    def _write_own(self, rubrics: Mapping[str, Rubric]) -> None:
        if self.given and not self.given.has_weights:
            weighed = replace(rubrics[GIVEN_RUBRIC], category=None)
            self.folder.write_json(_OWN_WEIGHTS, _as_json(weighed))

    def _check_same(self, first: Rubric, holder: Folder, other: Rubric, folder: Folder) -> None:
        if first.weights != other.weights:
            raise InputError(
                f"{holder.path} and {folder.path} have different weights. Shards must share a "
                f"cache, or a grade.rubric with weights, such as one shard's {WEIGHED_FILE}."
            )

    def _weighed_text(self, given: Rubric, weighed: Rubric) -> str:
        comment = "The judge derived these weights. Edit them, and pass this as grade.rubric."
        return given.weighed_by(weighed).to_yaml(comment)


def _as_json(rubric: Rubric) -> object:
    return to_jsonable_python(rubric, exclude=_ONLY_IN_A_GIVEN_RUBRIC)


def _rubrics_in(text: str) -> object:
    """A criteria file's contents, apart from the keys that say nothing of its rubrics."""
    others = dict.fromkeys(("note", AS_WRITTEN, LEFT_TO_JUDGE))
    try:
        return json.loads(text, object_hook=lambda keys: keys | others)
    except (ValueError, RecursionError):
        return None
