"""`compare.baseline=previous`: each graded system against an earlier result of its own.

The earlier result's records take the place of a baseline system's, so the standing and the gate
are those of any graded comparison. Small steps down would each pass that gate, so a system must
also keep up with its median result. The best one would be a lucky night, which few others meet.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from dualjudge.analysis import Counts, Interval
from dualjudge.analysis.changes import ItemOutcome, matched
from dualjudge.analysis.gate import Gate, Limits, against_baseline, can_decide, graded_systems_gate
from dualjudge.analysis.grades import GradedSystem, compare_graded, item_id
from dualjudge.analysis.labels import Labels
from dualjudge.grading import Graded
from dualjudge.masking import without_secrets
from dualjudge.report import Listing, Notice, Report
from dualjudge.report.history import ACCEPTED, PastResult
from dualjudge.report.outcomes import outcomes_of
from dualjudge.runs import Records, RunFolder
from dualjudge.runs.history import History, data_hash_of, runs_beside

T = TypeVar("T")

PREVIOUS = "previous"

_OURS, _THEIRS = "now", "before"
_ONE_SYSTEM = "this result"
_OTHER_SETTINGS = (
    "The previous result is in {}, and has other settings, such as its judge, rubric or systems. "
    "To check these answers against it, run the gate with the settings in its config.yaml."
)
_MEDIAN_GONE = (
    "A slow decline can't be ruled out, since the median good result and all better ones are "
    "deleted. Restore {}."
)
_HOW_TO_ACCEPT = Notice(
    "If this change is meant, add compare.accept=true once, to make this result the baseline.",
    "advice",
)


@dataclass(frozen=True)
class Previous:
    accept: bool = False
    """Make this result the baseline, with no gate."""
    max_samples: int | None = None
    shard: str | None = None


@dataclass(frozen=True)
class PreviousComparison:
    settings: Previous
    folder: RunFolder
    data: Mapping[str, object]
    """Its identity."""
    records: Records[Graded]
    listing: Listing
    labels: Labels[float]
    human_scale: Interval
    threshold: float
    limits: Limits
    systems: Mapping[str, Collection[str]]
    """Each named system's unanswered questions. Empty where the data is of single responses."""
    not_asked: Collection[str]
    """The ids and question hashes of the items outside the sample, which are not missing."""
    generated: Collection[str] = ()
    """The systems that are asked every question, so that one which is gone was taken out."""

    def added_to(self, report: Report) -> Report:
        history, limits = History(self.folder), self.limits
        data_hash = data_hash_of(self.folder)
        baseline = history.baseline(data_hash, self.settings.max_samples)
        if self.settings.accept:
            baseline, limits = None, Limits()
        now = list(outcomes_of(self.listing))
        before = history.outcomes(baseline, self.listing) if baseline else []
        earlier = history.graded(baseline) if baseline else {}
        systems = {
            name or _ONE_SYSTEM: self._compared(name, now, before, earlier)
            for name in self.systems or [None]
        }
        gate, is_held = self._gate(systems, baseline, limits), False
        if gate and gate.passed and limits.rule:
            # With no baseline, results on a smaller sample still hold for their own questions.
            sample = self.settings.max_samples if baseline else 1
            gate = self._unless_declined(gate, history, data_hash, sample, now)
            # A trial of new settings, with no gate, must not set the bar in place of the old one.
            is_tested = baseline and any(r.gate and r.gate.passed for r in history.results)
            if gate.passed and not is_tested and (other := self._run_with_a_baseline(data_hash)):
                gate, is_held = gate.held_back(_OTHER_SETTINGS.format(other)), True
        if gate and not self.systems:
            gate = replace(gate, reason=gate.reason[:1].upper() + gate.reason[1:], systems={})
        can_accept = gate and (
            not gate.passed if baseline or is_held else gate.failed and limits.rule
        )
        notices = [_HOW_TO_ACCEPT] if can_accept else []
        return replace(
            report,
            gate=gate,
            notices=[*report.notices, *(() if self.records.failed else notices)],
            results={**report.results, PREVIOUS: baseline and baseline.id},
        )

    def _gate(
        self, systems: Mapping[str, GradedSystem], baseline: PastResult | None, limits: Limits
    ) -> Gate | None:
        counts = self.records.counts
        if baseline:
            return graded_systems_gate(systems, f"the result of {baseline.when}", counts, limits)
        alone = {name: GradedSystem(s.summary, s.unanswered) for name, s in systems.items()}
        # With no baseline to meet, the rule checks only that no must-pass criterion is broken.
        others = graded_systems_gate(alone, "", counts, limits)
        rule: str | None = limits.rule
        reason = "There is no previous result to compare with."
        if self.settings.accept:
            rule, reason = ACCEPTED, "This result is the new baseline."
        if others:
            return replace(others, reason=f"{others.reason} {reason}")
        if not rule:
            return None
        if can_decide(counts) and all(map(_is_mostly_scored, alone.values())):
            return Gate(rule, True, reason, systems=dict.fromkeys(systems, True))
        reason = "Over a tenth of the questions have no score, so this result can't be a baseline."
        return Gate(rule, False, reason, decided=False)

    def _run_with_a_baseline(self, data_hash: str) -> Path | None:
        """Another grading of this data and any of these systems, so this is no first night."""
        own = without_secrets(self.data).get("path"), self.settings.shard
        for run in (run for run in runs_beside(self.folder) if run.task == "grade"):
            shared = set(run.settings.get("systems") or [None]) & set(self.systems or [None])
            is_alike = own == (run.settings["data"].get("path"), run.config["data"].get("shard"))
            history = History(RunFolder(run.path))
            if shared and is_alike and history.baseline(data_hash, self.settings.max_samples):
                return run.path
        return None

    def _unless_declined(
        self,
        gate: Gate,
        history: History,
        data_hash: str,
        sample: int | None,
        now: Sequence[ItemOutcome],
    ) -> Gate:
        """It fails if a system is worse than its median result, and can't pass without that."""
        reasons, tolerance = dict[str, str](), self.limits.tolerance
        for system in self.systems or [None]:
            if not (median := history.median(system, data_hash, sample)):
                continue
            if not history.has_files(median):
                gate = gate.held_back(_MEDIAN_GONE.format(history.files_of(median).path))
                continue
            before, name = history.outcomes(median, self.listing), system or _ONE_SYSTEM
            in_both = matched(now, before)
            shared = [outcome for outcome in now if outcome.id in in_both]
            compared = self._compared(system, shared, before, history.graded(median))
            usual = f"the median good result, of {median.when}"
            check = against_baseline("not_worse", tolerance, name, usual, compared)
            if compared.observed and check.failed:
                reasons[name] = check.reason
        if not reasons:
            return gate
        systems = {name: name not in reasons for name in gate.systems}
        return Gate(gate.rule, False, " ".join(reasons.values()), systems=systems)

    def _was_asked(self, outcome: ItemOutcome) -> bool:
        return outcome.id not in self.not_asked and outcome.question_hash not in self.not_asked

    def _compared(
        self,
        system: str | None,
        now: Sequence[ItemOutcome],
        before: Sequence[ItemOutcome],
        earlier: Mapping[str, Graded],
    ) -> GradedSystem:
        """A question that only one of the results has is one that the other did not answer."""
        now, before = (
            [o if system else replace(o, system=None) for o in each if system in (None, o.system)]
            for each in (now, before)
        )
        pairs = matched(now, before)
        taken = {outcome.id for outcome in pairs.values()}
        gone = [o for o in before if o.id not in taken and self._was_asked(o)]
        # Their keys can't be the id of one of this result's items.
        theirs = pairs | ({} if system in self.generated else {f"\0{o.id}": o for o in gone})
        missing = theirs.keys() - pairs.keys()
        if system:
            lacking = (item_id(question, system) for question in self.systems[system])
            missing |= {f"\0{id_}" for id_ in lacking}

        def records() -> Iterator[Graded]:
            for outcome in now:
                yield _as_answer(self.records[outcome.id], outcome.id, _OURS, outcome)
            judged = {outcome.id: outcome.judged_hash for outcome in now}
            for id_, outcome in theirs.items():
                # A person's correction of an unchanged response holds for both results.
                is_same = judged.get(id_) == outcome.judged_hash
                corrected = self.listing.corrected.get(id_) if is_same else None
                yield _as_answer(corrected or earlier[outcome.id], id_, _THEIRS, outcome)

        unanswered = {_OURS: missing, _THEIRS: {o.id for o in now} - pairs.keys()}
        labels = _under_our_ids(self.labels)
        _, systems = compare_graded(
            records(), unanswered, _THEIRS, self.threshold, labels, self.human_scale
        )
        return systems[_OURS]


def _is_mostly_scored(system: GradedSystem) -> bool:
    """Whether a later gate could be decided against it. An empty response is no answer."""
    summary = system.summary
    total, scored = summary.responses + system.unanswered, summary.with_score - summary.empty
    return can_decide(Counts(total, scored, total - scored, 0))


def _as_answer(record: Graded, question: str, system: str, outcome: ItemOutcome) -> Graded:
    id_ = item_id(question, system)
    return replace(record, id=id_, system=system, row_hash=outcome.judged_hash)


def _under_our_ids(labels: Labels[float]) -> Labels[float]:
    def renamed(by_id: Mapping[str, T]) -> dict[str, T]:
        return {item_id(id_, _OURS): value for id_, value in by_id.items()}

    return replace(
        labels,
        random=renamed(labels.random),
        picked=renamed(labels.picked),
        votes=renamed(labels.votes),
        regraded=renamed(labels.regraded),
        marks=renamed(labels.marks),
    )
