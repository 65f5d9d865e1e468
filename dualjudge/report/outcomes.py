"""The columns that `verdicts.csv` adds to the user's own, for pairs and for single responses."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from dualjudge.data import Pair, Response
from dualjudge.detectors import Check, LLMJudge, Pack
from dualjudge.judging import Record
from dualjudge.judging.records import SIGNS, Order
from dualjudge.report.spreadsheet import csv_lines

_PAIR_FIELDS = ("id", "category", "question", "response_a", "response_b", "label")
_SWAPPED = "(Shown swapped: the judge's A is B, and its B is A.) "


def verdicts_csv(pairs: Sequence[Pair], records: Mapping[str, Record]) -> Iterator[bytes]:
    """A line for each pair, in order. `records` are by id, and lack the pairs not yet reached."""
    sides = ["side_a"] if any(pair.side_a for pair in pairs) else []
    return csv_lines(
        pairs,
        lambda pair: pair.row or {name: getattr(pair, name) for name in _PAIR_FIELDS},
        ["winner", "margin", "reason", "status", "error", *sides],
        lambda pair: {**_outcome(records.get(pair.id)), "side_a": pair.side_a},
    )


def labels_csv(pairs: Sequence[Pair]) -> Iterator[bytes]:
    """For a person to label, so it shows no verdict."""
    names = _PAIR_FIELDS[1:]
    return csv_lines(pairs, lambda pair: {n: getattr(pair, n) for n in names}, [], lambda pair: {})


def flags_csv(
    responses: Sequence[Response], checks: Mapping[str, Check], pack: Pack
) -> Iterator[bytes]:
    """The same for single responses, with a column for each judge's score."""

    def own(r: Response) -> Mapping[str, object]:
        texts = {"prompt": r.prompt, "response": r.text}
        return r.row or {"id": r.id, "category": r.category, **texts, "label": r.label}

    scores = [f"score_{d.name}" for d in pack.detectors if isinstance(d, LLMJudge)]
    return csv_lines(
        responses,
        own,
        ["flagged", "flagged_by", "reason", "status", "error", *scores],
        lambda response: _findings(checks.get(response.id)),
    )


def _findings(check: Check | None) -> dict[str, object]:
    """`flagged` is empty where an error leaves it open, so that no filter takes it for a pass."""
    if check is None:
        return {"status": "not reached"}
    return {
        "flagged": 1 if check.flagged else 0 if check.passed else None,
        "flagged_by": ", ".join(d.name for d in check.flags),
        "reason": "\n".join(f"{d.name}: {d.reason}" for d in check.flags if d.reason),
        "status": check.status,
        "error": "\n".join(f"{d.name}: {d.error}" for d in check.errors),
        **{f"score_{d.name}": d.score for d in check.detections if d.scores},
    }


def _outcome(record: Record | None) -> dict[str, str | None]:
    if record is None:
        return {"status": "not reached"}
    if record.status != "ok":
        return {"status": record.status, "error": record.error}
    return {
        "winner": record.verdict.winner,
        "margin": "0" if record.verdict.winner == "tie" else f"{record.verdict.margin:.4g}",
        "reason": _main_reason(record),
        "status": record.status,
    }


def _main_reason(record: Record) -> str:
    """The judge's own words, from an answer that agrees with the verdict where there is one."""
    toward = SIGNS[record.verdict.winner]
    main = list(record.verdicts)[-1]
    reasons = []
    for order in record.orders:
        lead = _SWAPPED if order.first == "B" else ""
        for arm, reason in (
            ("fuzzy", _criterion_reason(record, order, toward)),
            ("direct", order.direct.reason.strip() if order.direct else ""),
        ):
            if reason:
                agrees = toward * order.margins.get(arm, order.margins.get(main, 0)) > 0
                reasons.append(((agrees, order.first == "A"), lead + reason))
    return max(reasons, key=lambda ranked: ranked[0])[1] if reasons else ""


def _criterion_reason(record: Record, order: Order, toward: int) -> str:
    """The heaviest of the criteria on which the winner did at least as well as on average."""
    if record.rubric is None or not order.comparisons:
        return ""
    sign = toward if order.first == "A" else -toward
    average = fmean(sign * comparison.score for comparison in order.comparisons)
    strong = [
        (weight, f"{comparison.criterion}: {comparison.reason.strip()}")
        for weight, comparison in zip(record.rubric.weights, order.comparisons, strict=True)
        if comparison.reason.strip() and sign * comparison.score >= average - 1e-9
    ]
    return max(strong, key=lambda weighed: weighed[0])[1] if strong else ""
