"""`criteria_config.json`: each category's rubric, in a form that a person can edit."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, StringConstraints, ValidationError, field_validator

from dualjudge.ahp import CR_LIMIT
from dualjudge.errors import InputError, explain
from dualjudge.judging.rubric import Criterion, Rubric, name_key
from dualjudge.text import read_text

_Amount = Annotated[float, Field(ge=0, le=1e12)]


class _Entry(BaseModel, extra="forbid"):
    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    description: str = ""
    weight: _Amount
    fuzzy_weight: _Amount | None = None

    @property
    def fuzzy(self) -> float:
        return self.weight if self.fuzzy_weight is None else self.fuzzy_weight


class _Category(BaseModel, extra="forbid"):
    criteria: Annotated[list[_Entry], Field(min_length=1)]
    cr: _Amount = 0.0
    cr_repaired: _Amount | None = None

    @field_validator("criteria")
    @classmethod
    def _usable(cls, entries: list[_Entry]) -> list[_Entry]:
        if len({name_key(entry.name) for entry in entries}) < len(entries):
            raise ValueError("two criteria have the same name")
        if not any(entry.weight for entry in entries) or not any(entry.fuzzy for entry in entries):
            raise ValueError("at least one weight, and one fuzzy_weight, must be above 0")
        return entries


class _File(BaseModel):
    format: Literal[1] = 1
    categories: Annotated[dict[str, _Category], Field(min_length=1)]


def read_criteria(path: Path) -> dict[str, Rubric]:
    """The rubrics by category, with their weights scaled to sum to 1."""
    text = read_text(path)
    try:
        file = _File.model_validate(json.loads(text, object_pairs_hook=_without_repeats))
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error)}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from None
    return {name: _rubric(name, category) for name, category in file.categories.items()}


def format_criteria(rubrics: Mapping[str, Rubric]) -> str:
    """The text of a criteria file that reads back as these rubrics."""
    file = _File(categories={name: _category(rubrics[name]) for name in sorted(rubrics)})
    return file.model_dump_json(indent=2) + "\n"


def _without_repeats(items: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = {}
    for key, value in items:
        if key in mapping:
            raise ValueError(f"{key!r} stands twice in one object")
        mapping[key] = value
    return mapping


def _rubric(name: str, category: _Category) -> Rubric:
    cr_repaired = category.cr if category.cr_repaired is None else category.cr_repaired
    return Rubric(
        criteria=tuple(Criterion(entry.name, entry.description) for entry in category.criteria),
        weights=_normalised([entry.weight for entry in category.criteria]),
        fuzzy_weights=_normalised([entry.fuzzy for entry in category.criteria]),
        cr=category.cr,
        cr_repaired=cr_repaired,
        consistent=cr_repaired <= CR_LIMIT,
        category=name,
    )


def _category(rubric: Rubric) -> _Category:
    entries = [
        _Entry(name=c.name, description=c.description, weight=weight, fuzzy_weight=fuzzy)
        for c, weight, fuzzy in zip(
            rubric.criteria, rubric.weights, rubric.fuzzy_weights, strict=True
        )
    ]
    return _Category(criteria=entries, cr=rubric.cr, cr_repaired=rubric.cr_repaired)


def _normalised(weights: Sequence[float]) -> tuple[float, ...]:
    return tuple(weight / sum(weights) for weight in weights)
