"""What each system's answers were like: how many, how long, how slow and how costly."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean, median

import numpy as np

from dualjudge.systems import Answer


@dataclass(frozen=True)
class AnswerFigures:
    answered: int
    missing: int
    failed: int
    cut_off: int
    """Among those answered."""
    length: float | None
    """The mean, in characters."""
    latency: float | None
    """The median, in seconds, of the answers that were timed."""
    latency_p95: float | None
    cost: float | None
    """US dollars for all of its answers, cached or not. None unless each one's is known."""
    errors: dict[str, int]
    """How many answers failed with each error, the commonest first."""


def answer_figures(answers: Iterable[Answer]) -> AnswerFigures:
    statuses, errors, cut_off = Counter[str](), Counter[str](), 0
    lengths, seconds, costs = list[int](), list[float](), list[float | None]()
    for answer in answers:
        statuses[answer.status] += 1
        if answer.status == "failed":
            errors[answer.error or ""] += 1
        if answer.status == "ok" or answer.cost is not None:
            costs.append(answer.cost)
        if answer.status == "ok":
            cut_off += answer.cut_off
            lengths.append(len(answer.response))
            if answer.seconds is not None:
                seconds.append(answer.seconds)
    return AnswerFigures(
        statuses["ok"],
        statuses["missing"],
        statuses["failed"],
        cut_off,
        fmean(lengths) if lengths else None,
        median(seconds) if seconds else None,
        float(np.quantile(seconds, 0.95)) if seconds else None,
        sum(filter(None, costs)) if costs and None not in costs else None,
        dict(errors.most_common()),
    )
