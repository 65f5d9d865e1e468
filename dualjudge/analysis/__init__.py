"""Figures from records. Pure functions: nothing here calls a judge or touches a file."""

from dualjudge.analysis.consistency import Consistency, consistency_of
from dualjudge.analysis.intervals import Interval, interval
from dualjudge.analysis.metrics import Arm, Counts, Figures, FuzzyAgainstCrisp, Summary, summarise

__all__ = [
    "Arm",
    "Consistency",
    "Counts",
    "Figures",
    "FuzzyAgainstCrisp",
    "Interval",
    "Summary",
    "consistency_of",
    "interval",
    "summarise",
]
