"""Comparing named systems from Python."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from dualjudge import background
from dualjudge.analysis.systems import judged_pairs, rank_systems
from dualjudge.api.results import CompareResult, JudgedPairs
from dualjudge.api.tables import rows_of
from dualjudge.errors import InputError
from dualjudge.jobs import JudgeJob
from dualjudge.jobs.answers import Answers
from dualjudge.jobs.compare import CompareJob, ComparisonPlan, unanswered
from dualjudge.judging import Evaluator
from dualjudge.llm import Provider, Session
from dualjudge.runs import Dataset
from dualjudge.runs.runner import run_in_memory
from dualjudge.systems import Column, System, join, read_systems, system_of
from dualjudge.systems.definitions import check_names

_log = logging.getLogger(__name__)


def compare_systems(
    systems: Any,
    questions: Any,
    baseline: str | None,
    every_pair: bool,
    judge: Provider,
    evaluator: Evaluator,
    session: Session,
) -> CompareResult:
    """`judge` is the evaluator's provider without its middleware."""
    rows = None if questions is None else list(rows_of(questions, "question", "question"))
    named = _named(systems, judge)
    for name, system in named.items():
        if isinstance(system, list):
            if rows is None or len(system) != len(rows):
                raise InputError(f"The list of {name}'s answers needs as many `questions`.")
            column = f"answer of {name}"
            cells = ({**row.values, column: text} for row, text in zip(rows, system, strict=True))
            rows = [replace(row, values=own) for row, own in zip(rows, cells, strict=True)]
            named[name] = Column(column)
    answers = Answers(named)
    first = answers.baseline(baseline)
    joined = join(named, rows, {})
    asked = Dataset(joined.questions, joined.questions)
    random_sides = evaluator.orders == "one"
    plan = ComparisonPlan(answers, asked, first, every_pair, False, evaluator.seed, random_sides)
    pairs = plan.pairs()
    for warning in (*joined.warnings, *evaluator.check(pairs.sample)):
        _log.warning(warning)
    job = CompareJob.of(JudgeJob(pairs, {"judge": evaluator.steps.provider}, evaluator), plan)
    for provider in answers.providers.values():
        provider.check()
    managed = {name: session.manage(provider) for name, provider in answers.providers.items()}
    job.providers = {**job.providers, **managed}
    records = background.wait_for(run_in_memory(job, session))
    judged = JudgedPairs(records, list(map(job.as_answered, pairs.sample)))
    votes = judged_pairs(
        judged.pairs,
        {record.id: record for record in records},
        evaluator.steps.scales.comparison,
        list(named),
        list(unanswered(plan.planned)),
    )
    ranking = rank_systems(votes.votes, first, criteria=votes.criteria)
    return CompareResult(ranking, judged, job.answer_figures(plan.planned))


def _named(systems: Any, judge: Provider) -> dict[str, Any]:
    """Each is a system, or else a list of answers."""
    if not isinstance(systems, Mapping):
        paths = [systems] if isinstance(systems, str | PathLike) else systems
        if not (
            isinstance(paths, list | tuple) and all(isinstance(p, str | PathLike) for p in paths)
        ):
            raise InputError(f"systems must be a dict by name, or paths, not {systems!r:.60}.")
        return read_systems([Path(path).expanduser() for path in paths], judge)
    check_names(list(map(str, systems)))
    named = {}
    for name, given in systems.items():
        try:
            named[str(name)] = _system(given, judge)
        except InputError as error:
            raise InputError(f"The system {name}: {error}") from None
    return named


def _system(given: object, judge: Provider) -> System | list[object]:
    if isinstance(given, str | PathLike):
        given = {"file": given}
    elif callable(given):
        given = {"call": given}
    elif isinstance(given, Iterable) and not isinstance(given, Mapping):
        return list(given)
    return system_of(given, judge=judge)
