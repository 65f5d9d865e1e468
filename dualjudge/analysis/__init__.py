"""Figures from records. Pure functions: nothing here calls a judge or touches a file."""

from dualjudge.analysis.classification import Agreement
from dualjudge.analysis.consistency import Consistency, consistency_of
from dualjudge.analysis.estimate import Estimate, estimate_of
from dualjudge.analysis.flags import DetectorFigures, Flags, FlagSummary, Saved, summarise_checks
from dualjudge.analysis.intervals import Interval, interval
from dualjudge.analysis.metrics import Arm, Counts, Figures, FuzzyAgainstCrisp, Summary, summarise

__all__ = [
    "Agreement",
    "Arm",
    "Consistency",
    "Counts",
    "DetectorFigures",
    "Estimate",
    "Figures",
    "FlagSummary",
    "Flags",
    "FuzzyAgainstCrisp",
    "Interval",
    "Saved",
    "Summary",
    "consistency_of",
    "estimate_of",
    "interval",
    "summarise",
    "summarise_checks",
]
