"""Judgments between two criteria, and the matrices that a full set of them makes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Judgment:
    """Criterion `first` matters `ratio` times as much as `second`."""

    first: str
    second: str
    ratio: float
    confidence: float = 1.0


def matrices(names: Sequence[str], judgments: Sequence[Judgment]) -> tuple[Array, Array]:
    """The reciprocal matrix of ratios and the symmetric one of confidences, in `names` order."""
    given = sorted(tuple(sorted((j.first, j.second))) for j in judgments)
    if given != list(combinations(sorted(set(names)), 2)) or len(set(names)) < len(names):
        raise ValueError("every two criteria need exactly one judgment")
    index = {name: i for i, name in enumerate(names)}
    ratios, confidences = np.ones((2, len(names), len(names)))
    for judgment in judgments:
        i, j = index[judgment.first], index[judgment.second]
        ratios[i, j], ratios[j, i] = judgment.ratio, 1 / judgment.ratio
        confidences[i, j] = confidences[j, i] = judgment.confidence
    return ratios, confidences
