"""`criteria_config.json`: each category's rubric, in a form that a person can edit."""

import json
import logging
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import (
    BaseModel,
    Field,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import to_json

from dualjudge.ahp import CR_LIMIT
from dualjudge.data import ANY_CATEGORY
from dualjudge.errors import InputError, explain
from dualjudge.files import read_text
from dualjudge.rubrics.parsing import CriterionEntry
from dualjudge.rubrics.rubric import Rubric
from dualjudge.settings import NonNegative
from dualjudge.text import clipped, digest, name_key

_log = logging.getLogger(__name__)

LEFT_TO_JUDGE = "left_to_judge"

AS_WRITTEN = "as_written"

_NOTE = "Edit weight, and fuzzy_weight follows it unless you edit that too. Leave as_written alone."
_HASHED = "weight drives crisp. fuzzy_weight drives fuzzy and dual: edit it too, or delete it."


class _JsonObject(BaseModel):
    known_keys: ClassVar[tuple[str, ...]] = ()
    """The fields that the file may set, where that is not all of them."""

    @model_validator(mode="before")
    @classmethod
    def _normalise_keys(cls, given: object, info: ValidationInfo) -> object:
        """An unknown key is an error if it looks like a typo for a missing one.

        Any other is added to the validation context, a set, for the caller to warn about.
        """
        if not isinstance(given, dict):
            return given
        values = {key.strip().lower(): value for key, value in given.items() if value is not None}
        known = set(cls.known_keys or cls.model_fields)
        for key in values.keys() - known:
            if meant := get_close_matches(key, known - values.keys(), cutoff=0.8):
                raise ValueError(f"{key!r} is not a known key. Write {meant[0]!r}")
            if info.context is not None:
                info.context.add(key)
        return {key: value for key, value in values.items() if key in known}


class _WeighedEntry(_JsonObject, CriterionEntry):
    """Its texts are kept as they are typed, because `criteria_hash` covers them."""

    known_keys = ("name", "description", "weight", "fuzzy_weight", AS_WRITTEN)

    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    description: str = ""
    weight: NonNegative
    fuzzy_weight: NonNegative | None = None
    as_written: tuple[float, float] | None = None
    """The two weights before any edit."""


class _CategoryEntry(_JsonObject):
    criteria: Annotated[list[_WeighedEntry], Field(min_length=1)]
    cr: NonNegative | None = None
    cr_repaired: NonNegative | None = None

    @field_validator("criteria")
    @classmethod
    def _check_criteria(cls, entries: list[_WeighedEntry]) -> list[_WeighedEntry]:
        if len({name_key(entry.name) for entry in entries}) < len(entries):
            raise ValueError("two criteria have the same name")
        if not any(entry.weight for entry in entries) or not any(_fuzzy_weights(entries)):
            raise ValueError("at least one weight, and one fuzzy_weight, must be above 0")
        return entries

    def rubric(self, category: str) -> Rubric:
        cr = self.cr or 0.0
        cr_repaired = cr if self.cr_repaired is None else self.cr_repaired
        return Rubric(
            criteria=tuple(entry.criterion().for_pairs() for entry in self.criteria),
            weights=_shares([entry.weight for entry in self.criteria]),
            fuzzy_weights=_shares(_fuzzy_weights(self.criteria)),
            cr=cr,
            cr_repaired=cr_repaired,
            consistent=cr_repaired <= CR_LIMIT,
            category=category,
            by_hand=self.cr is None,
        )

    @property
    def is_half_edited(self) -> bool:
        """Whether a person's weights stand beside the judge's fuzzy ones, with no `as_written`."""
        if any(entry.as_written for entry in self.criteria):
            return False
        weights, fuzzy = [entry.weight for entry in self.criteria], _fuzzy_weights(self.criteria)
        differ = not all(map(math.isclose, _shares(weights), _shares(fuzzy)))
        return differ and _are_computed(fuzzy) and not _are_computed(weights)


class _CriteriaFile(_JsonObject):
    format: Annotated[int, Field(ge=1, le=1)] = 1
    note: object = None
    categories: Annotated[dict[str, _CategoryEntry], Field(min_length=1)]
    left_to_judge: list[str] = []
    """Categories whose rubric failed or was never needed. The judge writes those."""


def read_criteria_file(path: Path) -> tuple[dict[str, Rubric], list[str], list[str]]:
    """The rubrics, the categories that are left to the judge, and those that are half edited."""
    text = read_text(path)
    unknown: set[str] = set()
    try:
        contents = json.loads(text, object_pairs_hook=_reject_duplicate_keys)
        file = _CriteriaFile.model_validate(contents, context=unknown)
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error)}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from None
    if unknown:
        keys = clipped(", ".join(map(repr, sorted(unknown))), 300)
        _log.warning(
            f"{path}: unknown keys have no effect: {keys}. "
            f"A criterion's keys are {', '.join(_WeighedEntry.known_keys)}."
        )
    rubrics = {name: entry.rubric(name) for name, entry in file.categories.items()}
    half_edited = [name for name, entry in file.categories.items() if entry.is_half_edited]
    return rubrics, _without_rubric(file.left_to_judge, rubrics), half_edited


def format_criteria(rubrics: Mapping[str, Rubric], categories: Iterable[str] = ()) -> str:
    """The text of a criteria file that reads back as these rubrics.

    Any of the data's `categories` that no rubric serves is left to the judge.
    """
    contents = _contents(rubrics, _NOTE)
    for category in contents["categories"].values():
        for entry in category["criteria"]:
            entry[AS_WRITTEN] = entry["weight"], entry["fuzzy_weight"]
    fallback = rubrics.get(ANY_CATEGORY)
    # A rubric `all` with no judgments came from a file, where it serves every other category.
    serves_all = fallback and not fallback.judgments
    if not serves_all and (left := _without_rubric(categories, rubrics)):
        contents[LEFT_TO_JUDGE] = left
    return to_json(contents, indent=2).decode() + "\n"


def criteria_hash(rubrics: Mapping[str, Rubric]) -> str:
    """For a run's fingerprint. Stored runs are named by it, so this text must never change."""
    return digest(to_json(_contents(rubrics, _HASHED), indent=2).decode() + "\n")[:16]


def _contents(rubrics: Mapping[str, Rubric], note: str) -> dict[str, Any]:
    written = {name: _category_contents(rubrics[name]) for name in sorted(rubrics)}
    return {"format": 1, "note": note, "categories": written}


def _category_contents(rubric: Rubric) -> dict[str, object]:
    weighted = zip(rubric.criteria, rubric.weights, rubric.fuzzy_weights, strict=True)
    entries = [
        {"name": c.name, "description": c.description, "weight": crisp, "fuzzy_weight": fuzzy}
        for c, crisp, fuzzy in weighted
    ]
    crs = {} if rubric.by_hand else {"cr": rubric.cr, "cr_repaired": rubric.cr_repaired}
    return {"criteria": entries, **crs}


def _without_rubric(categories: Iterable[str], rubrics: Iterable[str]) -> list[str]:
    served = set(map(name_key, rubrics))
    return sorted({name for name in categories if name_key(name) not in served})


def _reject_duplicate_keys(items: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(name_key(key) for key, _ in items).items():
        if count > 1:
            raise ValueError(f"{key!r} appears twice in one object")
    return dict(items)


def _fuzzy_weights(entries: Sequence[_WeighedEntry]) -> list[float]:
    """Once a weight is edited, the fuzzy weights that were not give way to the weights."""
    is_edited = any(e.as_written and e.weight != e.as_written[0] for e in entries)

    def fuzzy(entry: _WeighedEntry) -> float:
        is_outdated = is_edited and entry.as_written and entry.fuzzy_weight == entry.as_written[1]
        return entry.weight if entry.fuzzy_weight is None or is_outdated else entry.fuzzy_weight

    return list(map(fuzzy, entries))


def _are_computed(weights: Sequence[float]) -> bool:
    """The judge's weights sum to 1, and have more digits than a person types."""
    return math.isclose(sum(weights), 1) and any(round(w, 9) != w for w in weights)


def _shares(weights: Sequence[float]) -> tuple[float, ...]:
    scaled = [weight / max(weights) for weight in weights]  # Summing first could overflow.
    return tuple(weight / sum(scaled) for weight in scaled)
