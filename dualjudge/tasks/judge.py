"""`task=judge`: a verdict for every pair."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import ClassVar

from dualjudge.data import Pair
from dualjudge.errors import InputError
from dualjudge.jobs import JudgeJob
from dualjudge.jobs.pair_report import ReportSettings
from dualjudge.judging import (
    ADAPTIVE_MARGIN,
    Aggregator,
    Batch,
    Cascade,
    Evaluator,
    Method,
    Mode,
    PerCategory,
    PerSample,
    Prompts,
    Scales,
    Steps,
)
from dualjudge.judging.cascade import stronger_judge
from dualjudge.runs import Dataset
from dualjudge.tasks.command import typed_keys
from dualjudge.tasks.job import JobTask
from dualjudge.tasks.setup import Setup


class JudgeTask(JobTask):
    name = "judge"
    reads: ClassVar[Collection[str]] = (
        *JobTask.reads,
        *("scale", "mode", "method", "aggregator"),
        *("prompts", "orders", "adaptive_margin", "reference", "reason_language"),
        *("labels", "compare"),
    )
    only_for_calls = ("provider", "mode", "method", "prompts")
    fingerprints_arguments = False
    job_type: ClassVar[type[JudgeJob]] = JudgeJob

    def job(self, setup: Setup) -> JudgeJob:
        evaluator = evaluator_of(setup)  # Before the data, which takes longer to check.
        pairs, mode = self.pairs(setup), evaluator.mode
        if (
            isinstance(mode, PerCategory)
            and mode.criteria_config
            and evaluator.aggregator.uses_rubric
        ):
            for pair in pairs.all:
                mode.rubric_of(pair.category)  # It raises if the file lacks the category.
        stronger = evaluator.stronger
        if stronger and setup.settings.max_cost is not None and stronger.price() is None:
            raise InputError(
                f"max_cost needs a price, and that of {stronger.model} is unknown. Give "
                "'aggregator.escalate_price=[INPUT,OUTPUT]', in dollars for a million tokens."
            )
        setup.warnings += evaluator.check(pairs.sample, hidden_columns(setup))
        setup.warnings += _without_effect(setup, evaluator)
        setup.note_shown(evaluator.rubric_file.columns if evaluator.rubric_file else ())
        arguments = {group: setup.arguments_of(group) for group in ("mode", "method", "aggregator")}
        reporting = self.reporting(setup, pairs)
        return self.job_type(pairs, {"judge": setup.provider}, evaluator, arguments, reporting)

    def pairs(self, setup: Setup) -> Dataset[Pair]:
        return setup.pairs

    def reporting(self, setup: Setup, pairs: Dataset[Pair]) -> ReportSettings:
        settings, compare = setup.settings, setup.settings.compare
        if compare.systems:
            raise InputError("compare.systems goes with task=compare. Add that too.")
        if unused := [key for key in typed_keys() if key in ("compare.pairs", "compare.stop")]:
            setup.warnings.append(f"Only task=compare reads {', '.join(unused)}.")
        reporting = ReportSettings.read(
            settings.labels, compare.baseline, compare.gate, settings.seed
        )
        reporting.check(pairs.all)
        return reporting


def hidden_columns(setup: Setup) -> list[str]:
    """The user's names for the label, and for whatever tells response A from B."""
    named = setup.config["data"].get("columns") or {}
    shown = ("question", "prompt", "input", "system", "history", "tools", "reference", "category")
    return [str(name) for role, name in named.items() if name and role not in shown]


def _without_effect(setup: Setup, evaluator: Evaluator) -> Iterator[str]:
    """Warnings about settings that other settings have turned off."""
    settings = setup.settings
    if isinstance(evaluator.aggregator, Cascade):
        if unused := [key for key in typed_keys() if key in ("orders", "adaptive_margin")]:
            yield f"A cascade chooses its orders by aggregator.margin, not by {', '.join(unused)}."
    elif settings.adaptive_margin != ADAPTIVE_MARGIN and settings.orders != "adaptive":
        yield "adaptive_margin has no effect without orders=adaptive."
    if evaluator.has_must_pass and settings.orders == "one":
        yield "must_pass has no effect with orders=one, since both orders must agree."
    unused = [key for key in typed_keys() if key.split(".")[0] in ("mode", "method")]
    if evaluator.rubric_file and not evaluator.aggregator.uses_rubric:
        yield "This aggregator uses no criteria, so it shows only the guidance and columns."
    elif unused and not evaluator.aggregator.uses_rubric:
        yield f"This aggregator uses no criteria, so it ignores {', '.join(unused)}."
    criteria_file = isinstance(evaluator.mode, PerCategory) and not evaluator.mode.uses_judge
    unused = [key for key in typed_keys() if key in ("method", "mode.samples_per_category")]
    if unused and criteria_file:
        yield f"The criteria come from mode.criteria_config, so {', '.join(unused)} is ignored."


def evaluator_of(setup: Setup) -> Evaluator:
    """A merge gets the default mode, method and prompts, since their files may be gone."""
    settings, merging = setup.settings, setup.purpose == "merge"
    provider, scales = setup.provider, setup.build("scale", Scales)
    prompts = Prompts(None if merging else settings.prompts)
    aggregator = setup.build("aggregator", Aggregator)
    return Evaluator(
        Steps(provider, scales, prompts, language=settings.reason_language),
        PerSample() if merging else setup.build("mode", Mode),
        Batch() if merging else setup.build("method", Method),
        aggregator,
        settings.orders,
        settings.seed,
        settings.adaptive_margin,
        settings.reference,
        stronger=None if merging else stronger_judge(aggregator, provider, _api_config(setup)),
    )


def _api_config(setup: Setup) -> Path | None:
    path = setup.config["provider"].get("path")
    return Path(str(path)) if path else None
