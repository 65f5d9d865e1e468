"""Which labels teach and which test, and whether what the judge learnt made it better."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from dualjudge.analysis.agreement import agreement_of
from dualjudge.analysis.intervals import Finding, Interval, Question
from dualjudge.analysis.standing import observed_difference, paired_accuracy, standing_by_wins
from dualjudge.data import shuffled
from dualjudge.grading.scoring import ROUNDING

USUAL_GAIN, QUESTIONS_FOR_USUAL_GAIN = 0.08, 160
"""A candidate that fixes 10% of the verdicts and breaks 2% passes four in five tests this large."""


@dataclass(frozen=True)
class Trial:
    """One test item. A judge that gave no verdict has None."""

    id: str
    question: Question
    people: str
    before: str | None
    after: str | None


@dataclass(frozen=True)
class AlignmentTest:
    """The old judge and the candidate, on the test items where both gave a verdict."""

    before: float
    after: float
    constant: float
    """The agreement of always giving people's commonest verdict."""
    constant_guess: str
    before_interval: Interval
    after_interval: Interval
    tested: int
    standing: Finding
    """The candidate's. It holds however the missing verdicts had gone."""
    gain_interval: Interval
    p_value: float
    fixed: Sequence[str]
    broken: Sequence[str]
    unjudged: int
    labels_needed: int | None
    """About how many random labels in all would settle it, with half of them for the test."""

    @property
    def advised(self) -> bool:
        """A candidate can beat a poor judge by passing everything, and has then learnt nothing."""
        return self.standing == "better" and self.after > self.constant


def held_out(questions: Iterable[str], seed: int, taught: Collection[str]) -> set[str]:
    """Half of the questions, and none that has `taught` the old judge.

    More questions move few of the others to the other half.
    """
    order = shuffled(questions, seed)
    unseen = [question for question in order if question not in taught]
    return set(unseen[: math.ceil(len(order) / 2)])


def pass_mark(cases: Sequence[tuple[Question, float, bool]], now: float) -> float:
    """The mark that agrees best, from each case's question, score and whether people passed it.

    It stays as it is `now` unless the gain is significant. It never passes or fails every case.
    """
    scores, passes = (np.array([case[i] for case in cases]) for i in (1, 2))
    gaps = pairwise(np.unique(scores.round(6)).tolist())
    marks = [_short_number_between(low, high) for low, high in gaps]
    best = max(marks, key=lambda m: (((scores >= m) == passes).sum(), -abs(m - now)), default=now)
    gain = observed_difference(
        (question, (score >= best) == passed, (score >= now - ROUNDING) == passed)
        for question, score, passed in cases
    )
    return best if gain and gain.standing == "better" else now


def _short_number_between(low: float, high: float) -> float:
    middle = (low + high) / 2
    return next((n for digits in range(2, 7) if low < (n := round(middle, digits)) < high), middle)


def alignment_test(trials: Sequence[Trial]) -> AlignmentTest | None:
    """None where no item has both verdicts."""
    both = [t for t in trials if t.before and t.after]
    before = agreement_of((t.question, t.before or "", t.people) for t in both)
    after = agreement_of((t.question, t.after or "", t.people) for t in both)
    gain = paired_accuracy(
        [(t.question, _agrees(t, t.after), _agrees(t, t.before)) for t in trials]
    )
    if not (before and after and gain):
        return None
    leads: Mapping[str, int] = {t.id: (t.after == t.people) - (t.before == t.people) for t in both}
    needed = None
    if gain.standing == "can't tell" and before.agreement < 1:
        wins = (1 + np.array(list(leads.values()))) / 2
        standing = standing_by_wins(wins, np.array([t.question or t.id for t in both]))
        needed = standing.questions_needed if standing and standing.lead > 0 else None
        needed = needed or max(QUESTIONS_FOR_USUAL_GAIN, gain.questions)
    return AlignmentTest(
        before=before.agreement,
        after=after.agreement,
        constant=after.constant,
        constant_guess=after.constant_guess,
        before_interval=before.interval,
        after_interval=after.interval,
        tested=len(both),
        standing=gain.standing,
        gain_interval=gain.interval,
        p_value=gain.p_value,
        fixed=[id_ for id_, lead in leads.items() if lead > 0],
        broken=[id_ for id_, lead in leads.items() if lead < 0],
        unjudged=len(trials) - len(both),
        labels_needed=needed and _rounded_up(2 * needed * len(both) / gain.questions),
    )


def _agrees(trial: Trial, verdict: str | None) -> bool | None:
    return verdict == trial.people if verdict else None


def _rounded_up(count: float) -> int:
    return 10 * math.ceil(count / 10)
