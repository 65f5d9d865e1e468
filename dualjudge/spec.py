"""`JudgeSpec`: the one validated description of a judge, from the command line or from Python."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path, PurePath
from typing import Any

from pydantic import TypeAdapter, ValidationError

from dualjudge.errors import InputError
from dualjudge.grading import CriteriaScorer
from dualjudge.judging import (
    Aggregator,
    Batch,
    Cascade,
    Crisp,
    Dual,
    Evaluator,
    Method,
    Prompts,
    Scales,
)
from dualjudge.judging.cascade import TYPICAL_CLOSE_SHARES, AssumedCascade, CascadeEvaluator
from dualjudge.judging.evaluator import write_rubric
from dualjudge.judging.steps import Steps
from dualjudge.llm import Provider
from dualjudge.llm.provider import NoProvider
from dualjudge.llm.quoting import ColumnPicker
from dualjudge.rubrics import Mode, PerCategory, PerSample, Rubric, RubricFinder
from dualjudge.rubrics.store import RubricStore, WeightsStore
from dualjudge.settings import ADAPTIVE_MARGIN, Orders, References, Share
from dualjudge.text import digest

JUDGE, STRONGER = "judge", "escalate_to"
"""The names of a job's providers."""

NO_JUDGE = NoProvider("checks")
"""The provider where checks by code give every score. A run is named after it."""

OPTIONS = {"scale": Scales, "mode": Mode, "method": Method, "aggregator": Aggregator}
"""The groups whose options are objects, and the base class of each."""

_NAMED_GROUPS = ("mode", "method", "aggregator")
_VALUES: dict[str, TypeAdapter[Any]] = {
    "orders": TypeAdapter(Orders),
    "adaptive_margin": TypeAdapter(Share),
    "reference": TypeAdapter(References),
}

_ALWAYS_FINGERPRINTED = ("criteria_config", "samples_per_category", "max_weight", "half_life")
_NEVER_FINGERPRINTED = ("escalate_price",)


@dataclass(frozen=True)
class JudgeSpec:
    """It builds the scorers, and names their runs. A wrong value raises InputError."""

    provider: Provider
    scale: Scales = field(default_factory=Scales)
    mode: Mode = field(default_factory=PerSample)
    method: Method = field(default_factory=Batch)
    aggregator: Aggregator = field(default_factory=Dual)
    orders: Orders = "both"
    adaptive_margin: float = ADAPTIVE_MARGIN
    reference: References = "none"
    prompts: Prompts = field(default_factory=Prompts)
    seed: int = 0
    language: str | None = None
    """The language of the judge's reasons and criteria."""
    stronger: Provider | None = None
    """The judge to which a cascade sends its close pairs."""
    picker: ColumnPicker = field(default_factory=ColumnPicker)
    """It knows the user's names for the reference, and for the columns that no judge may see."""
    arguments: Mapping[str, Mapping[str, object]] = field(default_factory=dict)
    """What each of the `OPTIONS` was built with, for the fingerprint."""

    def __post_init__(self) -> None:
        for name, kind in {"provider": Provider, **OPTIONS}.items():
            check_kind(name, getattr(self, name), kind)
        for name, allowed in _VALUES.items():
            try:
                allowed.validate_python(value := getattr(self, name))
            except ValidationError as error:
                expected = error.errors()[0]["msg"].removeprefix("Input should be ")
                raise InputError(f"{name} must be {expected}, not {value!r}.") from None
        orders = self.aggregator.orders_for(self.orders, self.mode.given_rubric)
        object.__setattr__(self, "orders", orders)
        if (rubric := self.mode.given_rubric) and not rubric.judged:
            object.__setattr__(self, "provider", NO_JUDGE)
            object.__setattr__(self, "reference", "none")
            if self.aggregator.uses_direct:  # Only a judge gives direct scores.
                object.__setattr__(self, "aggregator", Crisp())
                object.__setattr__(self, "arguments", {**self.arguments, "aggregator": {}})

    # Variants

    def with_stronger(self, api_config: Path | None = None) -> "JudgeSpec":
        """With the stronger judge that the aggregator names, if it names one."""
        return replace(self, stronger=self.aggregator.stronger_judge(self.provider, api_config))

    def for_grading(self, rubric: Rubric | None) -> "JudgeSpec":
        """`rubric` serves every response. With none, a row brings its own or the mode gives one."""
        if self.mode.given_rubric:
            raise InputError(
                "To grade on a rubric file, set grade.rubric, not mode.criteria_config."
            )
        if rubric and rubric.criteria and self.mode.guidance:
            raise InputError("Put the guidance in grade.rubric's file, and drop mode.guidance.")
        return self.going_by(rubric) if rubric else self

    def going_by(self, rubric: Rubric) -> "JudgeSpec":
        """With this rubric in place of any that it has. If it has no criteria, the mode's serve."""
        mode = PerCategory.of_rubric(rubric) if rubric.criteria else self.mode.guided_by(rubric)
        return replace(self, mode=mode)

    def why_no_gate(self) -> str | None:
        """Why its verdicts on pairs can't be gated, or None if they can."""
        rubric = self.mode.given_rubric
        if rubric and rubric.has_must_pass and not self.aggregator.uses_rubric:
            return (
                "This aggregator uses no criteria, so a gate would miss a broken must_pass rule. "
                "Use aggregator=dual, or take must_pass out of the rubric."
            )
        return None

    def as_typical_cascade(self) -> "JudgeSpec | None":
        """For an estimate: the cascade that could replace `aggregator=dual`, where one could."""
        rubric = self.mode.given_rubric
        needs_criteria = rubric and (rubric.has_must_pass or rubric.checks)
        if self.name_of("aggregator") != Dual.name or self.orders == "one" or needs_criteria:
            return None
        return replace(self, aggregator=AssumedCascade(TYPICAL_CLOSE_SHARES))

    @property
    def providers(self) -> dict[str, Provider]:
        if self.provider is NO_JUDGE:
            return {}
        return {JUDGE: self.provider, **({STRONGER: self.stronger} if self.stronger else {})}

    def on(self, providers: Mapping[str, Provider]) -> "JudgeSpec":
        """A copy that calls these in place of its `providers`, such as the same with a cache."""
        judge = providers.get(JUDGE, NO_JUDGE)
        return replace(self, provider=judge, stronger=providers.get(STRONGER))

    # Scorers

    def evaluator(self) -> Evaluator:
        """The scorer of pairs."""
        steps, aggregator = self.steps(), self.aggregator
        if self.mode.half_edited and aggregator.uses_rubric and aggregator.arms != Crisp.arms:
            raise InputError(
                f"mode.criteria_config: in the category {self.mode.half_edited[0]!r:.80}, weight "
                "was edited, but this aggregator goes by fuzzy_weight, which is still the judge's. "
                "Delete each fuzzy_weight in that category, or edit those too."
            )
        # An aggregator that uses no criteria leaves the mode unprepared, and saves no rubric.
        rubrics = self._finder(steps, self.mode if aggregator.uses_rubric else PerSample())
        settings = {
            **self.rubric_identity(),
            "scale": {"scoring": str(self.scale.scoring), "comparison": str(self.scale.comparison)},
            "aggregator": self._identity_of("aggregator"),
            "orders": self.orders,
            "reference": self.reference,
        }
        options: dict[str, Any] = {
            "orders": self.orders,
            "seed": self.seed,
            "adaptive_margin": self.adaptive_margin,
            "reference": self.reference,
            "given_rubric": self.mode.shown_rubric,
            "picker": self.picker,
        }
        if isinstance(aggregator, Cascade):
            options["stronger"] = self.stronger
            return CascadeEvaluator(steps, rubrics, settings, aggregator, **options)
        return Evaluator(steps, rubrics, settings, aggregator, **options)

    def grader(self) -> CriteriaScorer:
        """The scorer of single responses."""
        steps, store_type = self.steps(), WeightsStore if self.mode.given_rubric else RubricStore
        rubrics = self._finder(steps, self.mode, store_type)
        settings, one_at_a_time = self.rubric_identity(), self.method.one_at_a_time
        return CriteriaScorer(steps, rubrics, settings, one_at_a_time, picker=self.picker)

    def steps(self) -> Steps:
        return Steps(self.provider, self.scale, self.prompts, language=self.language)

    def _finder(
        self, steps: Steps, mode: Mode, store_type: type[RubricStore] = RubricStore
    ) -> RubricFinder:
        write = partial(write_rubric, steps, self.method, mode.shown_rubric)
        return RubricFinder(mode, self.provider, write, self.seed, store_type)

    # Identity and names

    def rubric_identity(self) -> dict[str, object]:
        """The settings that can change a rubric."""
        mode = self._identity_of("mode")
        if file := self.mode.file_identity():
            mode = {"name": mode["name"], **file}
        return {
            **({"reason_language": self.language} if self.language else {}),
            **({"guidance": digest(self.mode.guidance)[:16]} if self.mode.guidance else {}),
            "provider": self.provider.identity(),
            "scale": {"comparison": str(self.scale.comparison)},
            "mode": mode,
            "method": self._identity_of("method"),
            "prompts": self.prompts.identity(),
            "seed": self.seed,
        }

    @property
    def model_name(self) -> str:
        """The judge's model, without the folders or the owner before it."""
        return PurePath(self.provider.model).name

    @property
    def name(self) -> list[str]:
        """What the name of a run's folder says about how its pairs are judged."""
        scales = f"s{self.scale.scoring.top}c{self.scale.comparison.top}"
        return [self.model_name, scales, *map(self.name_of, _NAMED_GROUPS)]

    @property
    def title(self) -> list[str]:
        """The same, spelt out for a report's heading."""
        scales = f"scores {self.scale.scoring}, comparisons {self.scale.comparison}"
        options = (f"{group}={self.name_of(group)}" for group in _NAMED_GROUPS)
        return [self.model_name, scales, *options]

    def name_of(self, group: str) -> str:
        """The `name` that the option's class sets itself, or else the class's dotted path."""
        kind = type(getattr(self, group))
        return str(vars(kind).get("name") or f"{kind.__module__}.{kind.__name__}")

    def _identity_of(self, group: str) -> Mapping[str, object]:
        arguments, kind = self.arguments.get(group, {}), type(getattr(self, group))
        if group == "mode":  # The text of its guidance counts, and not the file's path.
            arguments = {name: value for name, value in arguments.items() if name != "guidance"}
        if arguments and kind.__module__.startswith("dualjudge."):
            arguments = _without_later_defaults(arguments, kind)
        return {**arguments, "name": self.name_of(group)}


def check_kind(name: str, given: object, kind: type) -> None:
    if isinstance(given, type) or not isinstance(given, kind):
        raise InputError(f"{name} must be a {kind.__name__} object, not {given!r}.")


def _without_later_defaults(arguments: Mapping[str, object], kind: type) -> Mapping[str, object]:
    """An argument that a built-in option gains counts only when it is not at its default."""
    parameters = inspect.signature(kind).parameters
    return {
        name: value
        for name, value in arguments.items()
        if name in _ALWAYS_FINGERPRINTED or value != parameters[name].default
        if name not in _NEVER_FINGERPRINTED
    }
