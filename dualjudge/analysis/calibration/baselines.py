"""Ways to combine judges that need no fit. A panel is worth its labels only if it beats them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dualjudge.analysis.calibration.panel import Floats, spreads
from dualjudge.analysis.intervals import Interval, rate_of
from dualjudge.analysis.paired import Difference, difference_of
from dualjudge.judging.records import SIGNS, TIE_WIDTH


@dataclass(frozen=True)
class Baseline:
    accuracy: float
    interval: Interval
    panel_lead: Difference


def baselines_of(
    names: Sequence[str], leans: Floats, panel: Floats, labels: Sequence[str | None]
) -> dict[str, Baseline]:
    """From each judge's and the panel's margin on every pair. The most accurate comes first."""
    labelled = np.array([label is not None for label in labels], bool)
    if len(names) < 2 or not labelled.any():
        return {}
    truth = np.array([SIGNS[label] for label in labels if label])
    votes = _sides(leans)[labelled]
    margins = {
        "the average": (leans / spreads(leans)).sum(axis=1)[labelled],
        "the majority": votes.sum(axis=1),
    }
    # With a tie as half right, since a tie-break can mend it.
    lead = int(np.argmax(truth @ votes))
    if not votes[:, lead].all():
        margins |= {
            f"{names[lead]}, ties broken by {name}": 2 * votes[:, lead] + votes[:, other]
            for other, name in enumerate(names)
            if other != lead
        }
    panel_right = _sides(panel)[labelled] == truth
    found = {}
    for name, margin in margins.items():
        right = _sides(margin) == truth
        rate = rate_of(right.tolist())
        panel_lead = difference_of((panel_right.astype(int) - right).tolist())
        if rate and panel_lead:
            found[name] = Baseline(rate.rate, rate.interval, panel_lead)
    return dict(sorted(found.items(), key=lambda item: -item[1].accuracy))


def _sides(margins: Floats) -> Floats:
    return np.where(abs(margins) <= TIE_WIDTH, 0.0, np.sign(margins))
