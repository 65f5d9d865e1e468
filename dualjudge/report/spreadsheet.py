"""`verdicts.csv`: the user's own rows, each with its verdict."""

import codecs
import csv
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean

from dualjudge.data import Pair
from dualjudge.data.cells import is_null
from dualjudge.data.verdict_file import escaped, pieces, unused_name
from dualjudge.judging import Record
from dualjudge.judging.records import Order

_PAIR_FIELDS = ("id", "category", "question", "response_a", "response_b", "label")
_SWAPPED = "(Shown swapped: the judge's A is B, and its B is A.) "


def verdicts_csv(pairs: Sequence[Pair], records: Mapping[str, Record]) -> Iterator[bytes]:
    """A line for each pair, in order. `records` are by id, and lack the pairs not yet reached."""
    own = list(dict.fromkeys(name for pair in pairs for name in _input(pair)))
    sides = ["side_a"] if any(pair.side_a for pair in pairs) else []
    ours = ["winner", "margin", "reason", "status", "error", *sides, "record_id"]
    names = {column: unused_name(column, own) for column in ours}

    def cells(pair: Pair) -> dict[str, str]:
        added = {**_outcome(records.get(pair.id)), "side_a": pair.side_a, "record_id": pair.id}
        row = {**_input(pair), **{name: added.get(column) for column, name in names.items()}}
        return {k: v for name, value in row.items() for k, v in pieces(name, _text(value)).items()}

    header = dict.fromkeys([*own, *names.values()])
    header.update((name, None) for pair in pairs for name in cells(pair))
    yield codecs.BOM_UTF8 + _line(header)  # Without the mark, Excel assumes a legacy encoding.
    for row in map(cells, pairs):
        yield _line(row.get(name, "") for name in header)


def _input(pair: Pair) -> Mapping[str, object]:
    return pair.row or {name: getattr(pair, name) for name in _PAIR_FIELDS}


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
    toward = {"A": 1, "B": -1, "tie": 0}[record.verdict.winner]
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


def _text(value: object) -> str:
    if isinstance(value, Mapping | list | bool):
        return json.dumps(value, ensure_ascii=False, default=_text)
    if isinstance(value, bytes):
        return f"<{len(value):,} bytes>"
    return "" if is_null(value) else str(value)


def _line(cells: Iterable[str]) -> bytes:
    line = io.StringIO()
    csv.writer(line).writerow(map(escaped, cells))
    return line.getvalue().encode()
