"""How often A truly wins, by prediction-powered inference.

Angelopoulos et al., arXiv 2301.09633, with the tuning of 2311.01453 (PPI++).
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from dualjudge.analysis.calibration.panel import Floats
from dualjudge.analysis.intervals import Interval, Rate, interval, rate_of

# A few labels can show no error where there are some, so the variance allows for this many more.
_UNSEEN_ERRORS = 2


@dataclass(frozen=True)
class WinRate:
    """It holds only if the labelled pairs were chosen at random."""

    estimate: float
    interval: Interval
    labels_alone: Rate
    worth_labels: float
    """How many labels alone would give an interval as narrow."""


def corrected_win_rate(probabilities: Floats, a_wins: Mapping[int, bool]) -> WinRate:
    """From a prediction for every pair, and the truth at the places of a random few.

    The labels' rate is moved by as much as the predictions find their pairs untypical, times how
    far the predictions have earned trust. Poor predictions thus cost nothing.
    """
    alone = rate_of(a_wins.values())
    if alone is None or alone.total < 3:
        raise ValueError("A corrected win rate needs at least three labels.")
    labels, pairs = alone.total, len(probabilities)
    truth, predicted = np.array([*a_wins.values()], float), probabilities[list(a_wins)]
    varied = float(np.var(predicted, ddof=1))
    slope = float(np.cov(truth, predicted)[0, 1]) / varied if varied > 1e-12 else 0.0
    # Above 1, a few extreme predictions that no label has checked would swing the estimate.
    trust = min(1.0, max(0.0, slope))
    estimate = float(np.clip(alone.rate + trust * (probabilities.mean() - predicted.mean()), 0, 1))

    own = float(np.var(truth, ddof=1))
    left = (labels * float(np.var(truth - trust * predicted)) + _UNSEEN_ERRORS) / (labels - 2)
    variance = own / pairs + (1 / labels - 1 / pairs) * min(left, own)
    worth = own / variance if own else labels
    # The exact interval for that many labels keeps within 0 and 1, where a normal one does not.
    bounds = interval(estimate * worth, worth) or alone.interval
    return WinRate(estimate, bounds, alone, worth)
