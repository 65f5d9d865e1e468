"""Modes decide which items share a rubric: those of one question, or of one category."""

import asyncio
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import Field, validate_call

from dualjudge.background import together
from dualjudge.data import ANY_CATEGORY, Item, shuffled
from dualjudge.errors import InputError, JudgeError
from dualjudge.files import read_text
from dualjudge.rubrics.criteria_file import LEFT_TO_JUDGE, criteria_hash, read_criteria_file
from dualjudge.rubrics.parsing import read_rubric
from dualjudge.rubrics.rubric import Rubric
from dualjudge.settings import UserPath
from dualjudge.text import name_key

WriteRubric = Callable[[Sequence[str]], Awaitable[Rubric]]
"""Asks the judge to write and weigh criteria for some questions."""

GIVEN_RUBRIC = ""
"""The key of a person's one rubric for all items, among those of the categories."""


class Mode(ABC):
    """Subclass it and write `rubric_for`. The rest is optional."""

    one_per_question = False
    """Whether a rubric depends on the question alone, so that a stored record's serves again."""
    given_rubric: Rubric | None = None
    """A person's rubric for every item, as it was written."""
    guide: Rubric | None = None
    """A person's rubric with no criteria, where there is no `given_rubric`."""
    half_edited: Sequence[str] = ()
    """The categories in which a person's edit of the weights doesn't reach the fuzzy arm."""

    @abstractmethod
    async def rubric_for(self, pair: Item, write: WriteRubric, /) -> Rubric:
        """In `task=grade` the item has one response, and still has a `question`."""

    async def prepare(self, pairs: Sequence[Item], write: WriteRubric, seed: int, /) -> None:
        """Called before each pass, with every item of the sample's categories, sampled or not."""
        return

    def category_rubrics(self) -> dict[str, Rubric] | None:
        """The rubrics for the run to save and restore. None where categories don't share any."""
        return None

    def rubric_of(self, category: str) -> Rubric | None:
        """The category's rubric, if it has one yet."""
        return None

    def check_categories(self, items: Iterable[Item]) -> None:
        """Raise InputError for an item whose category can get no rubric."""
        return

    def uses_judge(self) -> bool:
        """Whether the judge may have to write or weigh a rubric."""
        return True

    def file_identity(self) -> dict[str, object]:
        """If the mode reads a file, what stands for its arguments in a run's fingerprint."""
        return {}

    @property
    def shown_rubric(self) -> Rubric | None:
        """What a person wrote for every item: the given rubric, or the guidance alone."""
        return self.given_rubric or self.guide

    @property
    def guidance(self) -> str:
        return self.guide.guidance if self.guide else ""

    def guided_by(self, guide: Rubric | None) -> "Mode":
        """A mode like this one, with this `guide` and none of the rubrics that the judge wrote."""
        mode = copy(self)
        mode.guide = guide
        return mode


class PerSample(Mode):
    """A rubric for each question."""

    name = "per_sample"
    one_per_question = True

    @validate_call
    def __init__(self, guidance: UserPath | None = None) -> None:
        self.guide = _read_guide(guidance)

    async def rubric_for(self, pair: Item, write: WriteRubric) -> Rubric:
        return await write([pair.question])


class PerCategory(Mode):
    """A rubric for each category: from the file `criteria_config`, or else written by the judge.

    A YAML file holds one rubric, which serves every category, or guidance alone.
    """

    name = "category"

    @validate_call
    def __init__(
        self,
        criteria_config: UserPath | None = None,
        samples_per_category: Annotated[int, Field(ge=1, strict=True)] = 15,
        guidance: UserPath | None = None,
    ) -> None:
        self.guide = _read_guide(guidance)
        self.criteria_config = criteria_config
        self.samples_per_category = samples_per_category
        self.rubrics: dict[str, Rubric] = {}
        self.failures: dict[str, JudgeError] = {}
        """Why the judge gave no rubric in this pass, by category."""
        self._from_file: dict[str, Rubric] = {}
        self._left_to_judge: set[str] = set()
        self._unwritten: dict[str, tuple[Callable[[], Awaitable[Rubric]], asyncio.Lock]] = {}
        if criteria_config and _is_rubric_file(criteria_config):
            if guidance:
                raise InputError(f"Put the guidance in {criteria_config}, and drop mode.guidance.")
            self._serve_all_with(read_rubric(criteria_config))
        elif criteria_config:
            self.rubrics, left_to_judge, self.half_edited = read_criteria_file(criteria_config)
            self._from_file = dict(self.rubrics)
            self._left_to_judge = set(map(name_key, left_to_judge))
        self._by_name_key = {name_key(name): rubric for name, rubric in self._from_file.items()}

    @classmethod
    def of_rubric(cls, rubric: Rubric) -> "PerCategory":
        """The mode of a YAML file that holds this rubric."""
        mode = cls()
        mode._serve_all_with(rubric)
        return mode

    def guided_by(self, guide: Rubric | None) -> "PerCategory":
        mode = copy(self)
        PerCategory.__init__(mode, self.criteria_config, self.samples_per_category)
        mode.guide = guide
        return mode

    def category_rubrics(self) -> dict[str, Rubric]:
        return self.rubrics

    def rubric_of(self, category: str) -> Rubric | None:
        """In a criteria file, the category `all` is the fallback."""
        by_judge = not self.criteria_config or name_key(category) in self._left_to_judge
        if by_judge or self.given_rubric or category in self.rubrics:
            return self.rubrics.get(self._key_of(category))
        rubric = self._by_name_key.get(name_key(category)) or self._by_name_key.get(ANY_CATEGORY)
        if rubric is None:
            raise InputError(
                f"{self.criteria_config} has no criteria for the category {category!r}. "
                f"Add them, or add a category {ANY_CATEGORY!r} as a fallback, or list it under "
                f"{LEFT_TO_JUDGE!r}."
            )
        return rubric

    def check_categories(self, items: Iterable[Item]) -> None:
        for item in items if self.criteria_config else ():
            self.rubric_of(item.category)

    def uses_judge(self) -> bool:
        return not self._from_file or bool(self._left_to_judge)

    def file_identity(self) -> dict[str, object]:
        if not self.criteria_config:
            return {}
        identity: dict[str, object] = {}
        if self.given_rubric:
            identity["rubric_hash"] = self.given_rubric.hash
        else:
            identity["criteria_hash"] = criteria_hash(self._from_file)
        if self._left_to_judge:
            identity[LEFT_TO_JUDGE] = sorted(self._left_to_judge)
        if self.uses_judge():
            identity["samples_per_category"] = self.samples_per_category
        return identity

    async def prepare(self, pairs: Sequence[Item], write: WriteRubric, seed: int) -> None:
        """Draw the questions, and leave each rubric until an item needs it.

        A small budget then buys verdicts in some categories, and not only a rubric for each.
        """
        if self.given_rubric and self.rubrics:
            return
        questions = defaultdict[str, list[str]](list)
        for item in pairs:
            if self.rubric_of(item.category) is None:
                found = questions[self._key_of(item.category)]
                found.append(item.question)
                # Dropping questions early bounds memory, and leaves the final sample the same.
                if len(found) > 10 * self.samples_per_category:
                    found[:] = shuffled(found, seed)[: self.samples_per_category]
        self.failures = {}
        for key, found in questions.items():
            sampled = shuffled(found, seed)[: self.samples_per_category]
            # Another call of the Python API may be writing this rubric now.
            lock = self._unwritten[key][1] if key in self._unwritten else asyncio.Lock()
            self._unwritten[key] = partial(write, sampled), lock

    async def write_all(self) -> None:
        """Write every rubric that `prepare` drew questions for, without waiting for an item."""
        await together(*map(self._write, sorted(self._unwritten)))

    async def rubric_for(self, pair: Item, write: WriteRubric) -> Rubric:
        key = self._key_of(pair.category)
        await self._write(key)
        if rubric := self.rubric_of(pair.category):
            return rubric
        problem = f"no rubric for the category {pair.category!r}"
        if self.given_rubric:
            problem = "the rubric has no weights"
        cause = self.failures.get(key)
        unprepared = "the mode was not prepared with its questions"
        raise JudgeError(f"{problem}: {cause or unprepared}") from cause

    async def _write(self, key: str) -> None:
        """One caller writes the rubric, and the others wait. A failure stands for this pass."""
        if key not in self._unwritten:
            return
        write, lock = self._unwritten[key]
        async with lock:
            if key in self.rubrics or key in self.failures:
                return
            try:
                self.rubrics[key] = replace(await write(), category=key or ANY_CATEGORY)
            except JudgeError as error:
                self.failures[key] = error
            self._unwritten.pop(key, None)

    def _serve_all_with(self, rubric: Rubric) -> None:
        if not rubric.criteria:
            self.guide, self.criteria_config = rubric, None
            return
        self.given_rubric = rubric
        if rubric.has_weights:
            self.rubrics[GIVEN_RUBRIC] = self._from_file[GIVEN_RUBRIC] = rubric.for_pairs()

    def _key_of(self, category: str) -> str:
        return GIVEN_RUBRIC if self.given_rubric else category


def _read_guide(path: Path | None) -> Rubric | None:
    rubric = read_rubric(path) if path else None
    if rubric and rubric.criteria:
        raise InputError(
            f"mode.guidance takes a file of guidance alone, and {path} has criteria. Pass it as "
            "grade.rubric, or for pairs as mode.criteria_config with mode=category."
        )
    return rubric


def _is_rubric_file(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml") and '"categories"' not in read_text(path)
