"""Scores as words."""

from dualjudge.analysis import Interval
from dualjudge.report.wording import MISSING

SCORE = ".2f"
DIFFERENCE = "+.2f"
TICKS = ("0", "0.25", "0.5", "0.75", "1")
FAILING = (
    "A response fails a criterion that it does not meet, or a fault that it has. With levels, it "
    "fails in their worse half, or at all but the best if the criterion must pass."
)

GLOSSARY = {
    "mean score": "A response's score is the sum of weight × value over the sum of the positive "
    "weights. This is their mean, clipped to 0 to 1.",
    "pass rate": "The share of responses that reach grade.threshold and fail no criterion that "
    "must pass.",
    "fault": "A criterion with a negative weight. A response fails it by having the fault.",
    "n/a": "The criterion does not apply to this response, and is left out of its score.",
    "offset": "The judge's score less people's, on average. It is positive for a generous judge.",
    "rank correlation": "Spearman's. It is 1 where the judge puts responses in the same order as "
    "people do, and 0 where the two orders are unrelated.",
    "corrected mean": "An estimate of the mean that people would give to all the responses, from "
    "their scores for a random few and the judge's for all.",
    "CR": "The consistency ratio of the judge's comparisons between criteria. 0 is fully "
    "consistent, and over 0.15 is not.",
}


def shown(value: float | None, bounds: Interval | None = None, number_format: str = SCORE) -> str:
    """'0.72', or '0.72 (0.61 to 0.81)'."""
    if value is None:
        return MISSING
    if bounds is None:
        return format(value, number_format)
    return f"{value:{number_format}} ({bounds[0]:{number_format}} to {bounds[1]:{number_format}})"
