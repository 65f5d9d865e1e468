"""Means of scores and their 95% intervals. Responses that share a prompt count as one cluster."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from dualjudge.analysis.intervals import TAIL, Clusters, Floats, Interval, Tally
from dualjudge.grading.scoring import ROUNDING

# A few labels can show no error where some exist, so the variance assumes one of this size more.
_UNSEEN_ERROR = 0.5


@dataclass(frozen=True)
class Mean:
    mean: float
    interval: Interval
    count: int
    questions: int


def mean_of(tally: Tally, lowest: float = 0.0, highest: float = 1.0) -> Mean | None:
    """The mean of values that usually lie between these two. The range grows to hold them all.

    The interval is that of a rate, so it stays wide where a few values all happen to agree.
    """
    if not tally.values:
        return None
    lowest, highest = min(lowest, min(tally.values)), max(highest, max(tally.values))
    clusters, width = tally.clusters(), highest - lowest
    rescaled = Clusters(clusters.sizes, (clusters.sums - lowest * clusters.sizes) / width, False)
    low, high = (lowest + width * end for end in rescaled.interval() or (0, 1))
    count = len(tally.values)
    mean = math.fsum(tally.values) / count
    return Mean(mean, (min(low, mean), max(high, mean)), count, len(clusters))


def mean_difference(differences: Tally) -> Mean | None:
    """The interval allows for one more difference as large as any seen, in either direction.

    Where all differences have one size, it excludes zero about where the sign test does.
    """
    largest = max(map(abs, differences.values), default=0)
    reach = largest if largest > ROUNDING else 1
    if not (found := mean_of(differences, -reach, reach)):
        return None
    # The largest difference seen is no true limit, so the end away from zero reaches as far.
    (low, high), limit = found.interval, max(1, largest)
    if found.mean > 0:
        return replace(found, interval=(low, min(limit, max(high, 2 * found.mean - low))))
    return replace(found, interval=(max(-limit, min(low, 2 * found.mean - high)), high))


def clipped_to_unit(value: float) -> float:
    return min(1.0, max(0.0, value))


def corrected_mean(
    scores: Floats, questions: NDArray[np.int64], rows: list[int], human: Floats
) -> Mean | None:
    """The mean that people would give, from their scores for a random few `rows` of the judge's.

    This is prediction-powered inference, as in `calibration.win_rate`, for scores. People's own
    mean is shifted by how much higher the judge scores all responses than those few, times a
    weight that says how well the judge follows them. A useless judge gets no weight.
    """
    _, cluster = np.unique(questions, return_inverse=True)
    if (labelled := len(set(cluster[rows]))) < 3:
        return None
    predicted = scores[rows]
    spread = float(np.var(predicted, ddof=1))
    slope = float(np.cov(human, predicted)[0, 1]) / spread if spread > 1e-12 else 0.0
    weight = clipped_to_unit(slope)
    estimate = float(human.mean() + weight * (scores.mean() - predicted.mean()))

    # Each response's influence is its term in the estimate's error.
    errors = human - weight * predicted
    influence = weight * (scores - scores.mean()) / len(scores)
    influence[rows] += (errors - errors.mean()) / len(rows)
    variance = math.fsum(np.bincount(cluster, influence) ** 2) + (_UNSEEN_ERROR / labelled) ** 2
    freedom = labelled - 2  # The mean and the weight were both fitted.
    reach = float(stdtrit(freedom, 1 - TAIL)) * math.sqrt(variance * labelled / freedom)
    bounds = clipped_to_unit(estimate - reach), clipped_to_unit(estimate + reach)
    return Mean(clipped_to_unit(estimate), bounds, len(scores), int(cluster.max()) + 1)
