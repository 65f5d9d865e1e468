"""How well flags, and the scores behind them, agree with labels."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from dualjudge.analysis.intervals import Interval, interval, share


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
    """What flagging every response would get: the figure to beat."""
    best_threshold: float | None
    """With the highest F1 on these same labels, so `best_f1` flatters it."""
    best_f1: float | None


def agreement_of(
    judged: Iterable[tuple[bool, float, int]], threshold: float | None
) -> Agreement | None:
    """From each response's flag, score and label. With no `threshold`, none is looked for."""
    rows = Counter(judged)
    if not rows:
        return None
    cells = Counter[tuple[bool, int]]()
    for (flagged, _, label), count in rows.items():
        cells[flagged, label] += count
    caught, missed, false_alarms = cells[True, 1], cells[False, 1], cells[True, 0]
    bad, flags, either = caught + missed, caught + false_alarms, caught + missed + false_alarms
    # F1 is 2J / (1 + J), where J is a share like any other: those caught, of the bad or flagged.
    overlap = interval(caught, either)
    best = _best_threshold(rows, bad, threshold) if threshold and 0 < bad < rows.total() else None
    return Agreement(
        labelled=rows.total(),
        caught=caught,
        missed=missed,
        false_alarms=false_alarms,
        precision=share(caught, flags),
        precision_interval=interval(caught, flags),
        recall=share(caught, bad),
        recall_interval=interval(caught, bad),
        f1=_f1(caught, flags, bad) if either else None,
        f1_interval=overlap and (_from_overlap(overlap[0]), _from_overlap(overlap[1])),
        f1_flagging_all=_f1(bad, rows.total(), bad) if bad else None,
        best_threshold=best and best[0],
        best_f1=best and best[1],
    )


def _f1(caught: int, flags: int, bad: int) -> float:
    return 2 * caught / (flags + bad)


def _from_overlap(overlap: float) -> float:
    return 2 * overlap / (1 + overlap)


def _best_threshold(
    rows: Counter[tuple[bool, float, int]], bad: int, current: float
) -> tuple[float, float] | None:
    """The threshold and its F1. Of equally good ones, it is the nearest to `current`."""
    at, bad_at = Counter[float](), Counter[float]()
    for (_, score, label), count in rows.items():
        at[score] += count
        bad_at[score] += count * label
    scores = sorted({*at, 0.0}, reverse=True)
    options, caught, flags = [], 0, 0
    for score, below in pairwise(scores):
        caught, flags = caught + bad_at[score], flags + at[score]
        threshold = current if below < current <= score else _roundest(below, score)
        options.append((threshold, _f1(caught, flags, bad)))
    return max(options, key=lambda option: (option[1], -abs(option[0] - current)), default=None)


def _roundest(below: float, score: float) -> float:
    """A short number about halfway between two scores, which flags the higher and not the lower."""
    places = math.ceil(-math.log10(score - below))
    for rounded in (round((below + score) / 2, n) for n in range(1, places + 3)):
        if below < rounded <= score:
            return rounded
    return score
