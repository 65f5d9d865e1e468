"""Where judges of the same pairs disagree. It needs no labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from dualjudge.analysis.calibration.panel import signs
from dualjudge.analysis.calibration.panel_fit import PanelFit

_MOST_LISTED = 5


@dataclass(frozen=True)
class Split:
    """A pair on which the judges differ, with the names of those on each side."""

    id: str
    for_a: Sequence[str]
    for_b: Sequence[str]


@dataclass(frozen=True)
class Disagreement:
    pairs: int
    """The pairs on which some judge says A and another says B."""
    most_split: Sequence[Split]
    agreement: Mapping[str, Mapping[str, float]]
    """For each two judges, the share of the pairs that both scored on which they agree."""


def disagreement_of(fit: PanelFit) -> Disagreement | None:
    names, votes = [judge.name for judge in fit.judges], signs(fit.margins)
    if len(names) < 2:
        return None
    scored = np.array(
        [[j.opinions[p.id].margin is not None for j in fit.judges] for p in fit.pairs]
    )
    agreement: dict[str, dict[str, float]] = {name: {} for name in names}
    for one, other in combinations(range(len(names)), 2):
        if (both := scored[:, one] & scored[:, other]).any():
            share = float(np.mean(votes[both, one] == votes[both, other]))
            agreement[names[one]][names[other]] = agreement[names[other]][names[one]] = share
    minority = np.minimum((votes > 0).sum(axis=1), (votes < 0).sum(axis=1))
    ranked = np.lexsort((abs(fit.probabilities - 0.5), -minority))[:_MOST_LISTED]

    def voters(row: int, sign: int) -> list[str]:
        return [name for name, vote in zip(names, votes[row], strict=True) if vote == sign]

    splits = [Split(fit.pairs[i].id, voters(i, 1), voters(i, -1)) for i in ranked if minority[i]]
    return Disagreement(int(np.count_nonzero(minority)), splits, agreement)
