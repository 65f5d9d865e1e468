"""Precision, recall and F1 of flags against labels, and the threshold with the best F1."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from dualjudge.analysis.intervals import Interval, Question, Tally


@dataclass(frozen=True)
class Agreement:
    """Bad responses are the positives. A rate is None where there is nothing to count."""

    labelled: int
    caught: int
    missed: int
    false_alarms: int
    precision: float | None
    precision_interval: Interval | None
    recall: float | None
    recall_interval: Interval | None
    f1: float | None
    f1_interval: Interval | None
    f1_flagging_all: float | None
    """The F1 of flagging every response, which a useful detector must beat."""
    best_threshold: float | None
    """The threshold with the highest F1 on these same labels, so `best_f1` is optimistic."""
    best_f1: float | None
    questions: int = 0
    """How many different prompts the `labelled` responses have."""
    undecided: int = 0
    """The labelled responses that an error left with no verdict. `labelled` leaves them out."""
    precision_range: Interval | None = None
    """The least and the most that it could be once those are decided. None if there are none."""
    recall_range: Interval | None = None
    f1_range: Interval | None = None


@dataclass(frozen=True)
class ErrorsAt:
    """The mistakes on the labelled responses, if every judge had this threshold."""

    threshold: float
    false_alarms: int
    missed: int


Scores = Counter[tuple[float, int, bool]]
"""How many responses have each score and label, and whether every detector answered on them."""


class AgreementCounter:
    """Running counts of labelled responses."""

    def __init__(self) -> None:
        self._scores, self._undecided = Scores(), Counter[int]()
        self._labels, self._precision, self._recall = Tally(), Tally(), Tally()
        # F1 is 2J / (1 + J). J, the Jaccard index, is a plain rate, so it has a plain interval.
        self._jaccard = Tally()

    def add(
        self, question: Question, flagged: bool, score: float, label: int, complete: bool = True
    ) -> None:
        """`complete` is False where a detector failed. Unflagged, that response is undecided."""
        self._scores[score, label, complete] += 1
        if not (flagged or complete):
            self._undecided[label] += 1
            return
        self._labels.add(question, label)
        if flagged:
            self._precision.add(question, label)
        if label:
            self._recall.add(question, flagged)
        if flagged or label:
            self._jaccard.add(question, flagged and label)

    def errors_at(self, threshold: float) -> ErrorsAt:
        false_alarms = missed = 0
        for (score, label, complete), count in self._scores.items():
            false_alarms += count * (score >= threshold and not label)
            missed += count * (score < threshold and bool(label) and complete)
        return ErrorsAt(threshold, false_alarms, missed)

    def figures(self, threshold: float | None) -> Agreement | None:
        """With no current `threshold`, as for a keyword detector, no best one is looked for."""
        labels = self._labels.rate()
        if labels is None:
            return None
        precision, recall, jaccard = (
            self._precision.rate(),
            self._recall.rate(),
            self._jaccard.rate(),
        )
        bad, flags = labels.count, len(self._precision.values)
        caught = jaccard.count if jaccard else 0
        best = None
        if threshold and 0 < bad < labels.total:
            best = _best_threshold(self._scores, threshold)
        ranges = _ranges(caught, flags, bad, self._undecided[1], self._undecided[0])
        return Agreement(
            labelled=labels.total,
            caught=caught,
            missed=bad - caught,
            false_alarms=flags - caught,
            precision=precision and precision.rate,
            precision_interval=precision and precision.interval,
            recall=recall and recall.rate,
            recall_interval=recall and recall.interval,
            f1=jaccard and _f1(caught, flags, bad),
            f1_interval=jaccard and _f1_interval(jaccard.interval),
            f1_flagging_all=_f1(bad, labels.total, bad) if bad else None,
            best_threshold=best and best[0],
            best_f1=best and best[1],
            questions=labels.questions,
            undecided=self._undecided.total(),
            precision_range=ranges.get("precision"),
            recall_range=ranges.get("recall"),
            f1_range=ranges.get("f1"),
        )


def agreement_of(
    judged: Iterable[tuple[bool, float, int]], threshold: float | None
) -> Agreement | None:
    """From the flag, score and label of each of some independent responses."""
    counter = AgreementCounter()
    for flagged, score, label in judged:
        counter.add(None, flagged, score, label)
    return counter.figures(threshold)


def _f1(caught: int, flags: int, bad: int) -> float:
    return 2 * caught / (flags + bad)


def _f1_interval(jaccard: Interval) -> Interval:
    low, high = jaccard
    return 2 * low / (1 + low), 2 * high / (1 + high)


def _ranges(
    caught: int, flags: int, bad: int, undecided_bad: int, undecided_good: int
) -> dict[str, Interval]:
    """Each rate with every undecided response decided wrongly, and then with each one rightly."""
    if not (undecided_bad or undecided_good):
        return {}
    bad += undecided_bad
    ends = (caught, flags + undecided_good), (caught + undecided_bad, flags + undecided_bad)
    rates = {
        "precision": [hits / flagged for hits, flagged in ends if flagged],
        "recall": [hits / bad for hits, _ in ends if bad],
        "f1": [_f1(hits, flagged, bad) for hits, flagged in ends if flagged + bad],
    }
    return {name: (min(found), max(found)) for name, found in rates.items() if found}


def _best_threshold(rows: Scores, current: float) -> tuple[float, float] | None:
    """The threshold with the highest F1, and that F1. A tie goes to the nearest to `current`."""
    at, bad_at, incomplete_bad_at = Counter[float](), Counter[float](), Counter[float]()
    for (score, label, complete), count in rows.items():
        at[score] += count
        bad_at[score] += count * label
        incomplete_bad_at[score] += count * label * (not complete)
    scores = sorted({*at, 0.0}, reverse=True)
    options, caught, flags, bad = [], 0, 0, bad_at.total() - incomplete_bad_at.total()
    for score, below in pairwise(scores):
        caught, flags = caught + bad_at[score], flags + at[score]
        bad += incomplete_bad_at[score]  # Such a response counts only once it is flagged.
        threshold = current if below < current <= score else _round_number_between(below, score)
        options.append((threshold, _f1(caught, flags, bad)))
    return max(options, key=lambda option: (option[1], -abs(option[0] - current)), default=None)


def _round_number_between(below: float, score: float) -> float:
    """A short number about halfway between two scores, which flags the higher and not the lower."""
    places = math.ceil(-math.log10(score - below))
    for rounded in (round((below + score) / 2, n) for n in range(1, places + 3)):
        if below < rounded <= score:
            return rounded
    return score
