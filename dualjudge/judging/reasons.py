"""Chooses the main reason for a verdict from the judge's own words."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from math import isclose
from typing import TYPE_CHECKING

from dualjudge import ahp

if TYPE_CHECKING:
    from dualjudge.judging.records import Order, Record

SWAPPED = "(Shown swapped: the judge's A is B, and its B is A.) "

_NAMED_SIDE = re.compile(r"(?<![A-Za-z])((?i:response)[ _]?)([AB]|(?<=_)[ab])(?![A-Za-z0-9])")
_MAY_BE_A_SIDE = re.compile(
    r"(?<![A-Za-z0-9])(?:[AB]|(?i:first|second|former|latter|response [ab12]))(?![A-Za-z0-9])"
)
_OTHER_SIDE = {"A": "B", "B": "A", "a": "b", "b": "a"}
_SIGNS = {"A": 1, "B": -1, "tie": 0}
_WIDE, _NARROW = ahp.Scale(1, 9), ahp.Scale(1, 5)


@dataclass(frozen=True)
class Reason:
    text: str
    criterion: str | None = None
    """None where the reason is for the direct scores."""
    swapped: bool = False
    """True where `text` still names the responses as they were shown with B first."""

    @classmethod
    def of(cls, said: str, first: str, criterion: str | None = None) -> Reason:
        """What the judge `said` with the response `first` shown first.

        With B first, its "Response A" and "Response B" are exchanged, to read as the pair's own.
        That is done only if nothing else in the text, such as a bare "A", may name a response.
        """
        said = said.strip()
        if first == "A" or not said:
            return cls(said, criterion)
        rest, mentions = _NAMED_SIDE.subn("", said)
        if not mentions or _MAY_BE_A_SIDE.search(rest):
            return cls(said, criterion, swapped=True)
        return cls(_NAMED_SIDE.sub(lambda m: m[1] + _OTHER_SIDE[m[2]], said), criterion)

    def __str__(self) -> str:
        subject = f"{self.criterion}: " if self.criterion else ""
        return f"{SWAPPED if self.swapped else ''}{subject}{self.text}"


def main_reason(record: Record) -> Reason:
    """A reason from an answer that favours the winner, or for a tie from one that is even.

    Its text is empty where the pair failed, or the judge gave no such reason.
    """
    if record.identical:
        return Reason("The responses are identical.")
    if not record.verdicts:
        return Reason("")
    *_, main = record.verdicts
    toward = _SIGNS[record.verdicts[main].winner]
    if not toward and {_sign(order.margins.get(main, 0)) for order in record.orders} == {1, -1}:
        return Reason("The judge's preference changed with the order of the responses.")
    ranked = [found for order in record.orders for found in _fitting(record, order, main, toward)]
    if ranked:
        return Reason.of(*max(ranked, key=lambda found: found[0])[1])
    if record.decided_by:
        return Reason(
            "The winner is clearly better on this must-pass criterion.", record.decided_by
        )
    return Reason("")


def _fitting(
    record: Record, order: Order, main: str, toward: int
) -> Iterator[tuple[tuple[float, ...], tuple[str, str, str | None]]]:
    """The rank of each of the order's reasons that fit the verdict, and the reason's parts."""
    wanted, a_first = toward * _SIGNS[order.first], order.first == "A"

    def agrees(arm: str) -> bool:
        return _sign(order.margins.get(arm, order.margins.get(main, 0))) == toward

    if record.rubric and order.comparisons:
        middle = _comparison_scale(record, order).middle
        for weight, said in zip(record.rubric.weights, order.comparisons, strict=True):
            fits = _sign(said.score - middle) == wanted and (toward or agrees("fuzzy"))
            if record.decided_by:
                fits = said.criterion == record.decided_by
            if fits and said.reason.strip():
                yield (agrees("fuzzy"), a_first, weight), (said.reason, order.first, said.criterion)
    direct = None if record.decided_by else order.direct
    if direct and direct.reason.strip() and _sign(direct.first - direct.second) == wanted:
        yield (True, a_first, -1), (direct.reason, order.first, None)


def _comparison_scale(record: Record, order: Order) -> ahp.Scale:
    """A record does not name its scale. It is 1-5 if that reproduces the order's margin."""
    rubric, said = record.rubric, order.comparisons
    scores = [c.score for each in record.orders for c in each.comparisons]
    if rubric is None or max(scores) > _NARROW.top:
        return _WIDE
    ratios = [_NARROW.ratio(c.score) for c in said]
    if "crisp" in order.margins:
        stored, margin = order.margins["crisp"], ahp.crisp_margin(rubric.weights, ratios)
    elif "fuzzy" in order.margins:
        confidences = [c.confidence for c in said]
        stored = order.margins["fuzzy"]
        margin = ahp.fuzzy_margin(rubric.fuzzy_weights, ratios, confidences)
    else:  # On 1-9, one of two orders nearly always has a score above 5.
        return _NARROW if len(record.orders) == 2 and min(scores) < _WIDE.middle else _WIDE
    return _NARROW if isclose(_SIGNS[order.first] * stored, margin, abs_tol=1e-9) else _WIDE


def _sign(value: float) -> int:
    return 0 if abs(value) <= 1e-9 else 1 if value > 0 else -1
