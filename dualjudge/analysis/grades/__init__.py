"""The figures of a grading run: its mean, its criteria, and how far people agree with its judge."""

from dualjudge.analysis.grades.human import MIN_TO_CORRECT, HumanAgreement, HumanScores
from dualjudge.analysis.grades.summary import CriterionFigures, GradeSummary, summarise_grades

__all__ = [
    "MIN_TO_CORRECT",
    "CriterionFigures",
    "GradeSummary",
    "HumanAgreement",
    "HumanScores",
    "summarise_grades",
]
