"""`task=judge`: a verdict for every pair."""

from collections.abc import Collection, Iterator
from typing import ClassVar

from dualjudge.data import Pair
from dualjudge.errors import InputError
from dualjudge.jobs import JudgeJob
from dualjudge.jobs.pair_report import ReportSettings
from dualjudge.judging import (
    ADAPTIVE_MARGIN,
    Aggregator,
    Batch,
    Evaluator,
    Method,
    Mode,
    PerCategory,
    PerSample,
    Prompts,
    Scales,
    Steps,
)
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
        evaluator.check(pairs.sample)
        setup.warnings += _without_effect(setup, evaluator)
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


def _without_effect(setup: Setup, evaluator: Evaluator) -> Iterator[str]:
    """Warnings about settings that other settings have turned off."""
    settings = setup.settings
    if settings.adaptive_margin != ADAPTIVE_MARGIN and settings.orders != "adaptive":
        yield "adaptive_margin has no effect without orders=adaptive."
    unused = [key for key in typed_keys() if key.split(".")[0] in ("mode", "method")]
    if unused and not evaluator.aggregator.uses_rubric:
        yield f"This aggregator uses no criteria, so it ignores {', '.join(unused)}."
    criteria_file = isinstance(evaluator.mode, PerCategory) and evaluator.mode.criteria_config
    unused = [key for key in typed_keys() if key in ("method", "mode.samples_per_category")]
    if unused and criteria_file:
        yield f"The criteria come from mode.criteria_config, so {', '.join(unused)} is ignored."


def evaluator_of(setup: Setup) -> Evaluator:
    """A merge gets the default mode, method and prompts, since their files may be gone."""
    settings, merging = setup.settings, setup.purpose == "merge"
    provider, scales = setup.provider, setup.build("scale", Scales)
    prompts = Prompts(None if merging else settings.prompts)
    return Evaluator(
        Steps(provider, scales, prompts, language=settings.reason_language),
        PerSample() if merging else setup.build("mode", Mode),
        Batch() if merging else setup.build("method", Method),
        setup.build("aggregator", Aggregator),
        settings.orders,
        settings.seed,
        settings.adaptive_margin,
        settings.reference,
    )
