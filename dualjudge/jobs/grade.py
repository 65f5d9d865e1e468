"""The job of `task=grade`: a score for every response."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial

from dualjudge.analysis import Interval
from dualjudge.analysis.gate import Limits, grades_gate, with_min_agreement
from dualjudge.analysis.grades import GradeSummary, GradeTally, summarise_grades
from dualjudge.analysis.labels import Labels, marked_score_labels
from dualjudge.checks import CodeCheck
from dualjudge.data import Response
from dualjudge.data.id_files import LabelsFile, score_label
from dualjudge.grading import THRESHOLD, CriteriaScorer, Graded
from dualjudge.grading.columns import rubric_column
from dualjudge.jobs.certifying import with_certificate
from dualjudge.jobs.judge_tests import grade_tests
from dualjudge.jobs.previous import Previous, PreviousComparison
from dualjudge.jobs.rubric_job import RubricJob
from dualjudge.llm import UsageTracker
from dualjudge.report import Listing, Notice, Report
from dualjudge.report.grade import grade_report
from dualjudge.report.response_listing import grade_listing
from dualjudge.report.samples import with_samples
from dualjudge.rubrics import Rubric
from dualjudge.runs import Records, RunFolder
from dualjudge.runs.judge_check import JudgeTest
from dualjudge.runs.kept_labels import KeptLabels, RunLabels
from dualjudge.runs.label_bindings import LabelBindings, shown_of


@dataclass
class GradeJob(RubricJob[Response, Graded, CriteriaScorer]):
    """Its spec is from `for_grading`. The limits and the labels change only the report."""

    record_type = Graded
    unit = "response"
    activity = "Grading"

    _: KW_ONLY
    threshold: float = THRESHOLD
    limits: Limits = field(default_factory=Limits)
    labels: Sequence[LabelsFile[float]] = ()
    human_scale: Interval = (0.0, 1.0)
    """The worst and the best score that people could give in the data."""
    rubric_name: str = ""
    previous: Previous | None = None
    """Set where the baseline is the run's own previous result."""

    def build_scorer(self) -> CriteriaScorer:
        return self.spec.grader()

    def needs_rubric(self, item: Response) -> bool:
        return not (rubric_column(item.row) or item.answers[0].is_empty)

    def rubric_of(self, item: Response) -> Rubric | None:
        """None where the judge writes it."""
        return self.scorer.columns.own_rubric(item) or self.scorer.rubrics.given

    def checks_of(self, item: Response) -> Mapping[str, CodeCheck]:
        own = self.scorer.columns.own_rubric(item)
        return own.checks if own else super().checks_of(item)

    async def work(self, item: Response) -> Graded:
        shown, tracker = self.scorer.columns.of(item), UsageTracker(self.scorer.steps.provider)
        if item.answers[0].is_empty:
            record = Graded.of_empty(item, shown.rubric or self.scorer.rubrics.given)
        else:
            record = Graded.of_scores(item, await self.scorer.score(item, tracker), self.threshold)
        return replace(record, row_hash=shown.hash, usage=tracker.usage)

    def identity(self) -> Mapping[str, object]:
        """Other weights or another threshold make another run, whose replies the cache has."""
        grade = {"threshold": self.threshold}
        return {**self.scorer.identity(), "data": self.data.identity, "grade": grade}

    def name(self, task: str) -> Sequence[str]:
        return list(filter(None, (self.data.name, self.spec.model_name, task, self.rubric_name)))

    def restore(self, folder: RunFolder, related: Sequence[RunFolder]) -> None:
        super().restore(folder, related)
        earlier = KeptLabels(folder).inherit(self.labels, score_label)
        LabelBindings(folder).restore([*self.labels, *earlier], Graded, related)

    def brings_labels(self, folder: RunFolder) -> bool:
        return KeptLabels(folder).has_new(self.labels)

    def is_stale(self, record: Graded, item: Response) -> bool:
        mode = self.spec.mode
        by_category = mode.category_rubrics() is not None and not mode.given_rubric
        moved = by_category and record.category != item.category
        judged_though_empty = item.answers[0].is_empty and not record.empty
        changed = record.row_hash not in ("", self.scorer.columns.of(item).hash)
        return moved or judged_though_empty or changed

    def judge_tests(self) -> Sequence[JudgeTest]:
        limits = self.limits
        gates = (limits.rule, limits.min_score, limits.min_pass_rate, limits.max_breach_rate)
        is_gated = any(gate is not None for gate in (*gates, limits.min_agreement))
        return grade_tests(self.spec) if is_gated else ()

    def estimate_assumptions(self) -> str:
        written = " A rubric that the judge writes has 3 to 7 criteria."
        return super().estimate_assumptions() + ("" if self.spec.mode.given_rubric else written)

    def report(self, records: Records[Graded]) -> Report:
        self.scorer.rubrics.save()
        given, labels = self.labels_on(self.data.sample, records)
        listing = self.listing(self.data.sample, records, labels)
        summary = summarise_grades(records.values(), self.threshold, labels, self.human_scale)
        report = grade_report(summary, records.counts, listing, self.threshold)
        report = replace(
            report,
            notices=[*report.notices, *map(Notice, labels.warnings), *self.advice()],
            gate=grades_gate(summary, records.counts, self.limits),
        )
        report = with_samples(report, summary.samples, {})
        report = self.against_previous(given.added_to(report, labels), records, labels, {})
        return self.against_people(report, summary, records, labels)

    def against_people(
        self, report: Report, summary: GradeSummary, records: Records[Graded], labels: Labels[float]
    ) -> Report:
        """Adds `min_agreement` to the gate, and what `certify` finds."""
        if not (self.previous and self.previous.accept):  # An accepted result has no gate.
            human, counts = summary.human, records.counts
            gate = with_min_agreement(report.gate, human, counts, self.unit, self.limits)
            report = replace(report, gate=gate)
        tally = GradeTally(self.threshold, labels, self.human_scale)
        verdicts = map(tally.verdict_of, records.values())
        return with_certificate(report, self.certifier, verdicts, labels.random, self.folder)

    def against_previous(
        self,
        report: Report,
        records: Records[Graded],
        labels: Labels[float],
        unanswered: Mapping[str, Sequence[str]],
    ) -> Report:
        """Where that is the baseline, the report gets its gate from the previous result."""
        if not (self.previous and self.folder and report.listing):
            return report
        comparison = PreviousComparison(
            self.previous,
            self.folder,
            self.data.identity,
            records,
            report.listing,
            labels,
            self.human_scale,
            self.threshold,
            self.limits,
            systems=unanswered,
            not_asked=self._not_asked(),
            generated=self.answering.generators,
        )
        return comparison.added_to(report)

    def _not_asked(self) -> set[str]:
        """The ids and the question hashes of the items outside the sample."""
        if len(self.data.sample) == len(self.data.all):
            return set()
        asked = {item.id for item in self.data.sample}
        others = (item for item in self.data.all if item.id not in asked)
        return {key for item in others for key in (item.id, item.question_hash)}

    def labels_on(
        self, items: Sequence[Response], records: Records[Graded]
    ) -> tuple[RunLabels[float], Labels[float]]:
        """The labels files, and what they and the data's own labels come to."""
        given = KeptLabels(self.folder).take(self.labels, partial(shown_of, items, records))
        labels = marked_score_labels(
            items, given.files, self.human_scale, records, self.rubric_of, self.threshold
        )
        return given, labels.under(self.spec.mode.shown_rubric, records.values())

    def listing(
        self, items: Sequence[Response], records: Records[Graded], labels: Labels[float]
    ) -> Listing:
        return grade_listing(
            items,
            records,
            records.failed,
            rubric=self.scorer.rubrics.given,
            inputs_of=self.scorer.columns.of,
            threshold=self.threshold,
            labels=labels,
        )

    def advice(self) -> Iterator[Notice]:
        if path := self.scorer.rubrics.weighed_path:
            setting = shlex.quote(f'grade.rubric="{path}"')
            text = f"The judge weighed the criteria. Edit {path.name} if you like, and grade with"
            yield Notice(f"{text}\n{setting}", "advice")
