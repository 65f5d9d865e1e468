"""Figures from records. Pure functions: nothing here calls a judge or touches a file."""

from dualjudge.analysis.consistency import Consistency, consistency_of
from dualjudge.analysis.estimate import Estimate, estimate_of
from dualjudge.analysis.intervals import Interval, interval
from dualjudge.analysis.metrics import Arm, Counts, Figures, FuzzyAgainstCrisp, Summary, summarise

__all__ = [
    "Arm",
    "Consistency",
    "Counts",
    "Estimate",
    "Figures",
    "FuzzyAgainstCrisp",
    "Interval",
    "Summary",
    "consistency_of",
    "estimate_of",
    "interval",
    "summarise",
]
