"""The report of any run that judges pairs, which `task=judge` and `task=compare` share."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from dualjudge.analysis import summarise
from dualjudge.analysis.agreement import pair_verdict
from dualjudge.analysis.gate import Limits, with_min_agreement
from dualjudge.analysis.labels import (
    LabelledRecords,
    labelled_pairs,
    measuring,
    winner_labels,
)
from dualjudge.analysis.ranking import Unanswered, baseline_among
from dualjudge.analysis.review import review_of, without_corrections
from dualjudge.data import Pair, Winner
from dualjudge.data.id_files import (
    LabelsFile,
    refuse_unrelated,
)
from dualjudge.data.votes import MAX_SYSTEMS
from dualjudge.errors import InputError
from dualjudge.jobs.certifying import Certifier, with_certificate
from dualjudge.judging import Record, main_arm
from dualjudge.report import Notice, Report, Section
from dualjudge.report.judge import judge_report
from dualjudge.report.labels import Reviewed
from dualjudge.report.pair_listing import PageRubrics, pair_listing
from dualjudge.report.ranking import systems_report
from dualjudge.rubrics import Rubric
from dualjudge.rubrics.store import RubricStore
from dualjudge.runs import Records, RunFolder
from dualjudge.runs.kept_labels import KeptLabels
from dualjudge.runs.label_bindings import shown_of
from dualjudge.spec import JudgeSpec
from dualjudge.text import name_key

_TOO_MANY_SYSTEMS = f"The data names over {MAX_SYSTEMS:,} systems, which is too many to rank."


@dataclass(frozen=True)
class ReportSettings:
    """The settings that change a report and no record, so that none is in the fingerprint."""

    labels: Sequence[LabelsFile[Winner]] = ()
    baseline: str | None = None
    limits: Limits = field(default_factory=Limits)
    seed: int = 0
    taught: frozenset[str] = frozenset()
    """For a merge of shards, which reads no rubric: the `learnt_from` that they ran with."""

    def check(self, pairs: Sequence[Pair]) -> None:
        """Raise InputError for a setting that doesn't fit these pairs. It needs no call."""
        refuse_unrelated(self.labels, pairs)
        if not (self.baseline or self.limits.rule):
            return
        systems = dict.fromkeys(_opponents(pairs))
        if not systems:
            raise InputError(
                f"compare.{'gate' if self.limits.rule else 'baseline'} needs the systems' names. "
                "Add the columns system_a and system_b to the data, or use task=compare."
            )
        unnamed = (pair.id for pair in pairs if not (pair.system_a and pair.system_b))
        if self.limits.rule and (first := next(unnamed, None)):
            raise InputError(
                f"The pair {first!r} lacks a system's name, so compare.gate would leave it out. "
                "Fill in system_a and system_b in every row."
            )
        if len(systems) > MAX_SYSTEMS:
            raise InputError(f"{_TOO_MANY_SYSTEMS} Leave out compare.gate and compare.baseline.")
        self.limits.check_baseline(self.baseline)
        baseline_among(systems, self.baseline)


def pair_report(
    pairs: Sequence[Pair],
    records: Records[Record],
    spec: JudgeSpec,
    folder: RunFolder | None,
    settings: ReportSettings,
    *,
    certifier: Certifier | None = None,
    judges: Sequence[str] = (),
    systems: Sequence[str] = (),
    unanswered: Sequence[Unanswered] = (),
    sequential: bool = False,
    sections: Sequence[Section | None] = (),
) -> Report:
    """`sections` are the caller's own. `systems_report` takes the keywords from `judges` on."""
    aggregator, arms = spec.aggregator, spec.aggregator.arms
    given = KeptLabels(folder).take(settings.labels, partial(shown_of, pairs, records))
    every = winner_labels(pairs, given.files, settings.seed)
    rubric = spec.mode.shown_rubric or Rubric((), learnt_from=settings.taught)
    counted = without_corrections(every, pairs, records, main_arm(arms))
    labels = measuring(counted, rubric, pairs)
    listed = labelled_pairs(pairs, every), LabelledRecords(records, every.random)
    pairs, own = labelled_pairs(pairs, labels), LabelledRecords(records, labels.random)
    summary = summarise(pairs, own.values(), arms, spec.orders)
    reviewed = Reviewed(summary, labels, review_of(records, labels))
    named, by_system = set(_opponents(pairs)), None
    notices = []
    if len(named) > MAX_SYSTEMS:
        notices.append(Notice(_TOO_MANY_SYSTEMS))
    elif named or systems or settings.limits.rule:
        baseline = _as_spelt(settings.baseline, named)
        by_system = systems_report(
            pairs,
            own,
            baseline=baseline,
            limits=settings.limits,
            scales=spec.scale,
            judges=judges,
            systems=systems or list(filter(None, [baseline])),  # A sample may lack it.
            unanswered=unanswered,
            sequential=sequential,
        )
    shared = RubricStore(folder).by_category() if folder else {}
    listing = pair_listing(
        *listed,
        records.failed,
        arms=arms,
        rubrics=PageRubrics(aggregator, spec.scale, shared, spec.mode.given_rubric),
        baseline=str(by_system.results["baseline"]) if by_system else None,
        reviewed=labels.reviewed,
        notes=labels.notes,
        picker=spec.picker,
    )
    report = judge_report(summary, listing, sections, reviewed, by_system)
    gate = with_min_agreement(report.gate, reviewed.human, summary.counts, "pair", settings.limits)
    report = replace(report, notices=[*notices, *report.notices], gate=gate)
    verdicts = (pair_verdict(record, labels.random.get(record.id)) for record in records.values())
    report = with_certificate(report, certifier, verdicts, every.random, folder)
    return given.added_to(report, counted)


def _as_spelt(baseline: str | None, names: Iterable[str]) -> str | None:
    same = (name for name in names if baseline and name_key(name) == name_key(baseline))
    return next(same, baseline)


def _opponents(pairs: Iterable[Pair]) -> Iterator[str]:
    """The two systems' names, for each pair that names two different ones."""
    for pair in pairs:
        if pair.system_a and pair.system_b and pair.system_a != pair.system_b:
            yield from (pair.system_a, pair.system_b)
