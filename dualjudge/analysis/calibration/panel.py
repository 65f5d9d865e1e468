"""A weighted sum of judges' margins, fitted to labels and read as the log-odds that A is better."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, FiniteFloat
from scipy.special import expit

from dualjudge.analysis.calibration.panelists import Panelist
from dualjudge.errors import InputError

Floats = NDArray[np.float64]

# Of the normal prior on each weight. A judge's typical margin is worth about half a unit of
# log-odds until the labels say otherwise.
_PRIOR_VARIANCE = 0.3


@dataclass(frozen=True)
class Member:
    name: str
    key: Mapping[str, str]
    weight: FiniteFloat
    """The log-odds that a margin of one `spread` adds."""
    spread: Annotated[FiniteFloat, Field(gt=0)]


@dataclass(frozen=True, kw_only=True)
class Panel:
    """It has no intercept, so swapping A and B gives the opposite verdict."""

    format: Literal[1] = 1
    judges: tuple[Member, ...]
    fitted_on: tuple[str, ...]
    """The text hashes of the pairs whose labels it has seen."""

    def probabilities(self, leans: Floats) -> Floats:
        """From a row for each pair and a column for each of `judges`."""
        return odds_to_probability(leans @ [judge.weight / judge.spread for judge in self.judges])

    def seating(self, judges: Sequence[Panelist]) -> "Panel":
        """The same panel with its members in the order of `judges`, and under their names."""
        free, seated = list(self.judges), []
        for judge in judges:
            member = next((member for member in free if member.key == judge.key), None)
            if member is None:
                raise InputError(_no_seat(judge, self.judges))
            free.remove(member)
            seated.append(Member(judge.name, member.key, member.weight, member.spread))
        if free:
            raise InputError(f"calibrate.panel also needs the judge that was {free[0].name}.")
        return Panel(judges=tuple(seated), fitted_on=self.fitted_on)


def _no_seat(judge: Panelist, members: Sequence[Member]) -> str:
    def differing(member: Member) -> list[str]:
        return [k for k in {**member.key, **judge.key} if member.key.get(k) != judge.key.get(k)]

    nearest = min(members, key=lambda member: len(differing(member)))
    how = f"in {', '.join(differing(nearest))}" if differing(nearest) else "only in data or seed"
    return (
        f"calibrate.panel: {judge.name} is none of its judges. The nearest is {nearest.name}, "
        f"which differs {how}."
    )


def spreads(leans: Floats) -> Floats:
    """Each judge's root mean square margin, which puts judges on one scale with no label."""
    spread = np.sqrt(np.mean(leans**2, axis=0))
    return np.where(spread > 0, spread, 1.0)


def fit_weights(toward_label: Floats) -> Floats:
    """Logistic regression on scaled margins that are positive where the judge was right."""
    from sklearn.linear_model import LogisticRegression  # Its import takes a second.

    # Each pair is there both ways round, and so counts twice against the prior.
    model = LogisticRegression(C=_PRIOR_VARIANCE / 2, fit_intercept=False, solver="newton-cholesky")
    model.fit(np.vstack([toward_label, -toward_label]), np.repeat([1, 0], len(toward_label)))
    return np.asarray(model.coef_[0], dtype=np.float64)


def odds_to_probability(log_odds: Floats) -> Floats:
    return np.asarray(expit(log_odds), dtype=np.float64)
