"""The panel: a logistic regression from judges' margins to the probability that A is better."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, FiniteFloat
from scipy.special import expit

from dualjudge.analysis.calibration.panelists import Panelist
from dualjudge.analysis.intervals import Floats
from dualjudge.errors import InputError
from dualjudge.judging.records import TIE_WIDTH

# The variance of the normal prior on each weight. Before any label is seen, a judge's typical
# margin is expected to move the log-odds by about 0.5.
_PRIOR_VARIANCE = 0.3


@dataclass(frozen=True)
class Member:
    """One judge's term in the regression."""

    name: str
    key: Mapping[str, str]
    weight: FiniteFloat
    """The log-odds that a margin of one `spread` adds."""
    spread: Annotated[FiniteFloat, Field(gt=0)]


@dataclass(frozen=True, kw_only=True)
class Panel:
    """A fitted regression. It has no intercept, so swapping A and B gives the opposite verdict."""

    format: Literal[1] = 1
    judges: tuple[Member, ...]
    fitted_on: tuple[str, ...]
    """The text hashes of the pairs whose labels were used to fit the panel."""

    def probabilities(self, leans: Floats) -> Floats:
        """`leans` holds margins: a row for each pair, and a column for each of `judges`."""
        return odds_to_probability(leans @ [judge.weight / judge.spread for judge in self.judges])

    def matched_to(self, judges: Sequence[Panelist]) -> "Panel":
        """The same panel with its members in the order of `judges`, and under their names."""
        unmatched, matched = list(self.judges), []
        for judge in judges:
            member = next((member for member in unmatched if member.key == judge.key), None)
            if member is None:
                raise InputError(_unknown_judge_message(judge, self.judges))
            unmatched.remove(member)
            matched.append(Member(judge.name, member.key, member.weight, member.spread))
        if unmatched:
            raise InputError(
                f"calibrate.panel also needs the judge that was {unmatched[0].name} when the "
                "panel was fitted. Add it to calibrate.judges."
            )
        return Panel(judges=tuple(matched), fitted_on=self.fitted_on)


def _unknown_judge_message(judge: Panelist, members: Sequence[Member]) -> str:
    def differing(member: Member) -> list[str]:
        return [k for k in {**member.key, **judge.key} if member.key.get(k) != judge.key.get(k)]

    nearest = min(members, key=lambda member: len(differing(member)))
    how = f"in {', '.join(differing(nearest))}" if differing(nearest) else "only in data or seed"
    return (
        f"calibrate.panel: {judge.name} is not one of the saved panel's judges. The nearest is "
        f"{nearest.name}, which differs {how}. Give the same judges, or fit a new panel."
    )


def spreads(margins: Floats) -> Floats:
    """Each judge's root mean square margin. Dividing by it puts all judges on one scale."""
    spread = np.sqrt(np.mean(margins**2, axis=0))
    return np.where(spread > 0, spread, 1.0)


def signs(margins: Floats) -> Floats:
    """Each margin as a vote: 1 for A, -1 for B and 0 for a tie."""
    return np.where(abs(margins) <= TIE_WIDTH, 0.0, np.sign(margins))


def vote_margins(margins: Floats) -> Floats:
    """For each pair, the judges' majority as a margin. Their scaled margins only break a tie."""
    tie_break = np.tanh(np.mean(margins / spreads(margins), axis=1)) / 2  # Under one vote.
    return np.asarray((signs(margins).sum(axis=1) + tie_break) / (margins.shape[1] + 0.5))


def fit_weights(toward_label: Floats) -> Floats:
    """Logistic regression on scaled margins that are positive where the judge was right."""
    from sklearn.linear_model import LogisticRegression  # Its import takes a second.

    # Each pair is given twice, once with A and B swapped, so the prior's variance is halved.
    model = LogisticRegression(C=_PRIOR_VARIANCE / 2, fit_intercept=False, solver="newton-cholesky")
    model.fit(np.vstack([toward_label, -toward_label]), np.repeat([1, 0], len(toward_label)))
    return np.asarray(model.coef_[0], dtype=np.float64)


def odds_to_probability(log_odds: Floats) -> Floats:
    return np.asarray(expit(log_odds), dtype=np.float64)
