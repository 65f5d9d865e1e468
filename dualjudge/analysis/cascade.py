"""Where a cascade's pairs stopped, and how often its audit agreed with the whole method."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import get_args

from dualjudge.analysis.intervals import Question, Rate, rate_by_question
from dualjudge.data import Winner
from dualjudge.judging import Record, Verdict, main_arm
from dualjudge.judging.cascade import stage_at
from dualjudge.judging.records import Stage

TARGET_AGREEMENT = 0.96
_WIDER_MARGINS = (0.25, 0.35, 0.5)  # Past these, a cascade saves too little to be worth its risk.


@dataclass(frozen=True)
class Audited:
    """A pair that got the whole method whatever its direct scores were."""

    id: str
    question: Question
    winner: Winner
    direct: Sequence[float] | None
    """Its direct margins in the order asked. None if it was close, and a stronger judge's."""

    def stage(self, margin: float) -> Stage | None:
        return stage_at(self.direct, margin) if self.direct else "full"

    def agrees(self, margin: float) -> bool:
        """Whether a cascade with this margin gives the whole method's winner."""
        stage = self.stage(margin)
        if not self.direct or stage == "full":
            return True
        asked = self.direct[:1] if stage == "one_order" else self.direct
        return Verdict.of(fmean(asked)).winner == self.winner


@dataclass(frozen=True)
class CascadeFigures:
    margin: float
    stages: Mapping[Stage, int]
    """How many scored pairs stopped at each. Audited pairs are among those at `full`."""
    escalated: int
    calls_per_pair: float | None
    """Cached or not, with the audit and without any category's rubric."""
    agreement: Rate | None
    """On the audited pairs, how often the cascade alone gives the whole method's winner."""
    would_stop_early: int
    """The audited pairs that direct scores would have decided. Only these can disagree."""
    disagreements: Sequence[str]
    """The ids of the audited pairs with another winner."""
    better_margin: float | None
    """Where the agreement misses its target, the nearest wider margin that meets it."""

    @property
    def misses_target(self) -> bool:
        return bool(self.agreement and self.agreement.rate < TARGET_AGREEMENT)


def cascade_figures(records: Iterable[Record], margin: float) -> CascadeFigures:
    stages, audited, calls, escalated = Counter[Stage](), list[Audited](), 0, 0
    for record in records:
        if not (record.stage and record.verdicts):
            continue
        stages[record.stage] += 1
        calls += record.usage.calls
        escalated += bool(record.escalated_to)
        if record.audited:
            direct = None if record.escalated_to else [o.margins["direct"] for o in record.orders]
            winner = record.verdicts[main_arm(record.verdicts)].winner
            audited.append(Audited(record.id, record.question_hash, winner, direct))

    def meets_target(tried: float) -> bool:
        return sum(pair.agrees(tried) for pair in audited) / len(audited) >= TARGET_AGREEMENT

    wider = [m for m in _WIDER_MARGINS if m > margin and audited and not meets_target(margin)]
    return CascadeFigures(
        margin=margin,
        stages={stage: stages[stage] for stage in get_args(Stage)},
        escalated=escalated,
        calls_per_pair=calls / stages.total() if stages else None,
        agreement=rate_by_question((pair.question, pair.agrees(margin)) for pair in audited),
        would_stop_early=sum(pair.stage(margin) != "full" for pair in audited),
        disagreements=[pair.id for pair in audited if not pair.agrees(margin)],
        better_margin=next(filter(meets_target, wider), None),
    )
