"""Graded systems against the baseline, by a paired test on their scores for the same questions."""

import heapq
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from dualjudge.analysis.grades.human import HumanScores
from dualjudge.analysis.grades.means import Mean, mean_difference
from dualjudge.analysis.grades.summary import GradeSummary, GradeTally
from dualjudge.analysis.intervals import Interval, Standing, Tally, standing
from dualjudge.grading import Graded
from dualjudge.grading.scoring import ROUNDING

_REGRESSIONS = 10


@dataclass(frozen=True)
class Regression:
    question_id: str
    score: float
    baseline_score: float


@dataclass(frozen=True)
class PairedTest:
    """A system's score less the baseline's, on the questions where both have one."""

    paired: int
    higher: int
    lower: int
    same: int
    difference: float
    difference_interval: Interval
    standing: Standing
    regressions: Sequence[Regression]
    """The worst first."""


@dataclass(frozen=True)
class GradedSystem:
    summary: GradeSummary
    unanswered: int
    test: PairedTest | None
    """None for the baseline, and for a system that shares no scored question with it."""
    worst_case: Mean | None
    """The difference, with missing answers, failed gradings and unscored faults against it."""


@dataclass(frozen=True, slots=True)
class _Outcome:
    question_hash: str | None
    score: float | None
    failed: bool
    only_faults: bool


def item_id(question_id: str, system: str) -> str:
    return f"{question_id}/{system}"


def compare_graded(
    records: Iterable[Graded],
    unanswered: Mapping[str, Collection[str]],
    baseline: str,
    threshold: float,
    human: HumanScores,
) -> dict[str, GradedSystem]:
    """`unanswered` has the ids of the questions that each system left, and every system's name."""
    tallies = {name: GradeTally(threshold, human) for name in unanswered}
    outcomes: dict[str, dict[str, _Outcome]] = {name: {} for name in unanswered}
    for record in records:
        system, correction = record.system or "", human.correction(record)
        tallies[system].add(record)
        score = record.score if correction is None else correction
        failed = score is None and record.status != "ok"
        only_faults = score is None and record.failed_without_score
        outcome = _Outcome(record.question_hash, score, failed, only_faults)
        outcomes[system][record.id.removesuffix(item_id("", system))] = outcome

    def figures(name: str) -> GradedSystem:
        test = worst = None
        if name != baseline:
            test = _paired_test(outcomes[name], outcomes[baseline])
            leads = _worst_leads(outcomes[name], set(unanswered[name]), outcomes[baseline])
            worst = mean_difference(Tally(leads))
        return GradedSystem(tallies[name].summary(), len(unanswered[name]), test, worst)

    return {name: figures(name) for name in unanswered}


def _paired_test(own: Mapping[str, _Outcome], base: Mapping[str, _Outcome]) -> PairedTest | None:
    leads, drops = Tally(), []
    for id_, outcome in own.items():
        other = base[id_].score if id_ in base else None
        if outcome.score is not None and other is not None:
            leads.add(outcome.question_hash, outcome.score - other)
            if outcome.score < other - ROUNDING:
                drops.append(Regression(id_, outcome.score, other))
    if not (lead := mean_difference(leads)):
        return None
    higher = sum(value > ROUNDING for value in leads.values)
    return PairedTest(
        paired=lead.count,
        higher=higher,
        lower=len(drops),
        same=lead.count - higher - len(drops),
        difference=lead.mean,
        difference_interval=lead.interval,
        standing=standing(lead.interval, 0) or "can't tell",
        regressions=heapq.nsmallest(_REGRESSIONS, drops, lambda r: r.score - r.baseline_score),
    )


def _worst_leads(
    own: Mapping[str, _Outcome], unanswered: Collection[str], base: Mapping[str, _Outcome]
) -> Iterator[tuple[str | None, float]]:
    """Where a score is lacking, the system gets 0 and the baseline 1."""
    for id_, other in base.items():
        outcome = own.get(id_)
        lacking = id_ in unanswered or (outcome and (outcome.failed or outcome.only_faults))
        score = 0.0 if lacking else outcome.score if outcome else None
        baseline_score = 1.0 if other.failed else other.score
        if score is not None and baseline_score is not None:
            lead = score - baseline_score
            yield other.question_hash, min(lead, 0.0) if lacking else lead
