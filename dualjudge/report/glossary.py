"""The terms that the pages of judge, calibrate and detect runs define."""

from collections.abc import Iterable

from dualjudge.ahp import CR_LIMIT

_INTERVAL = "The range that holds the true figure with 95% confidence. More data narrows it."

PAIR_TERMS = {
    "verdict": "Which response the judge finds better: A, B or a tie.",
    "margin": "How far one response is ahead, from 0 (a tie) to 1. It is positive where A is.",
    "win rate": "The share of the pairs that one side wins.",
    "interval": _INTERVAL,
    "label": "A person's verdict on a pair.",
    "random label": "A label on a pair drawn at random. Only these measure the judge.",
    "picked label": "A person's correction. It replaces the verdict in the win rates.",
    "corrected": "Of a win rate: with the judge's error removed, as the random labels measure it.",
    "accuracy": "The share of the labelled, scored pairs on which the verdict is the label.",
    "chance": "What tossing a coin between A and B would get.",
    "can't tell": "The pairs are too few to show a difference. It does not mean equal.",
    "scored": "Given a verdict. A pair that failed or was not reached has none.",
    "order": "Which response the judge is shown first.",
    "flip": "A verdict that changes when the responses change places.",
    "bias": "A preference for a response's position or length, whatever it says.",
    "arm": "One way to reach a verdict from the judge's replies.",
}

RUBRIC_TERMS = {
    "rubric": "The criteria that the responses are compared on, with their weights.",
    "CR": "The consistency ratio: how much the judge contradicted itself in weighing the criteria. "
    f"0 is not at all, and up to {CR_LIMIT} passes.",
    "repair": "Editing the most contradictory of the judge's weighings until the CR passes.",
    "regenerated": "Written afresh, because repair did not make the CR pass.",
    "confidence": "How sure the judge said that it was of a comparison, from 0 to 1.",
    "AUC": "How often a sign is stronger on a wrong verdict than on a right one. 0.5 is no link.",
}

_ARMS = {
    "crisp": "The arm that compares the responses on weighted criteria.",
    "fuzzy": "The arm that compares them on weighted criteria, and discounts unsure judgments.",
    "direct": "The arm that scores each response with no criteria.",
    "dual": "The arm that blends fuzzy and direct, and trusts fuzzy more where the CR is low.",
    "cascade": "The arm that asks for direct scores first, and goes on only where they are close.",
}

PANEL_TERMS = {
    "panel": "The judges combined: fitted to the labels, or by vote where there are too few.",
    "picked label": "A label on a pair that the panel was unsure of. It only helps to fit it.",
    "weight": "The log-odds that a judge's typical margin adds to the panel's verdict.",
    "vote accuracy": "JudgeBench's rule: right if more orders are right than wrong.",
    "Brier score": "The mean squared error of the panel's probabilities. A coin gets 0.25.",
    "out of sample": "From a fit that saw no label of the pair's question.",
    "coverage": "The share of the pairs that is kept, starting with the panel's surest.",
}

DETECT_TERMS = {
    "pack": "The list of detectors. It flags a response that any of them flags.",
    "threshold": "The score, from 0 (good) to 1 (bad), at or above which a judge flags.",
    "flag rate": "The share of the decided responses that are flagged.",
    "undecided": "Not flagged, and a detector failed on it. It is not a pass.",
    "skipped": "Not shown to a judge, because a keyword or a pattern had flagged it.",
    "precision": "The share of the flagged responses that are labelled bad.",
    "recall": "The share of the responses labelled bad that are flagged.",
    "F1": "The harmonic mean of precision and recall.",
    "false alarm": "A flagged response that is labelled good.",
    "misses": "The responses that are labelled bad, and passed.",
    "interval": _INTERVAL,
}


def arm_terms(arms: Iterable[str]) -> dict[str, str]:
    return {arm: _ARMS[arm] for arm in arms if arm in _ARMS}
