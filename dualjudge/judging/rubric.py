"""Criteria with their weights, and how consistent the judge was in giving them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated

from pydantic import Field

from dualjudge import ahp
from dualjudge.data import ANY_CATEGORY
from dualjudge.judging.rubric_file import FileCriterion, RubricFile

STORED_IF_SET = Field(exclude_if=lambda value: not value)
"""For a field that most records have no use for."""

# Repair can take 50 ms, and task=estimate repairs the same judgments for every pair.
_repair = lru_cache(maxsize=16)(ahp.repair)


@dataclass(frozen=True)
class Criterion:
    name: str
    description: str = ""
    must_pass: Annotated[bool, STORED_IF_SET] = False

    @classmethod
    def of(cls, given: FileCriterion) -> "Criterion":
        """A file's criterion for comparing responses. Its levels and its sign become words."""
        parts = [given.description]
        if given.levels:
            listed = "; ".join(f"{level.score:g} = {level.description}" for level in given.levels)
            parts.append(f"(Levels, from least to most: {listed})")
        if (given.weight or 0) < 0:
            parts.append("(This is a fault: the better response is the one that shows it less)")
        return cls(given.name, " ".join(filter(None, parts)), given.must_pass)


@dataclass(frozen=True)
class Rubric:
    """Both kinds of weight are in the order of `criteria`, and sum to 1."""

    criteria: tuple[Criterion, ...]
    weights: tuple[float, ...]
    fuzzy_weights: tuple[float, ...]
    cr: float = 0.0
    """The consistency ratio (CR) before repair. It measures the judge; `cr_repaired` does not."""
    cr_repaired: float = 0.0
    consistent: bool = True
    """False where neither repair nor regenerated criteria brought CR within the limit."""
    judgments: tuple[ahp.Judgment, ...] = ()
    """The judgments before repair. A rubric read from a criteria file has none."""
    edits: tuple[ahp.Edit, ...] = ()
    discarded_crs: tuple[float, ...] = ()
    """The CR of each rubric that was generated for the same questions and discarded."""
    category: str | None = None
    """The category that shares this rubric, or None where it serves one question."""
    by_hand: bool = False
    """True if read from a criteria file that gives no CR. `cr` is then 0, and measures nothing."""

    @classmethod
    def of(cls, file: RubricFile) -> "Rubric":
        """A file's rubric with its own weights. A fault counts by the size of its weight."""
        sizes = [abs(criterion.weight or 0) for criterion in file.criteria]
        weights = tuple(size / sum(sizes) for size in sizes)
        criteria = tuple(map(Criterion.of, file.criteria))
        return cls(criteria, weights, weights, category=ANY_CATEGORY, by_hand=True)

    @classmethod
    def weigh(cls, criteria: Sequence[Criterion], judgments: Sequence[ahp.Judgment]) -> "Rubric":
        """Repair the judgments if they need it, and derive the weights."""
        names = [criterion.name for criterion in criteria]
        repaired = _repair(tuple(names), tuple(judgments))
        return cls(
            criteria=tuple(criteria),
            weights=ahp.crisp_weights(names, repaired.judgments),
            fuzzy_weights=ahp.fuzzy_weights(names, repaired.judgments),
            cr=repaired.cr,
            cr_repaired=repaired.cr_repaired,
            consistent=repaired.cr_repaired <= ahp.CR_LIMIT,
            judgments=tuple(judgments),
            edits=repaired.edits,
        )
