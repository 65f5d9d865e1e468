"""The fields of a record that metrics need, small enough to keep in memory for a long run."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from statistics import fmean

from dualjudge.analysis.consistency import Weighing
from dualjudge.analysis.intervals import Question
from dualjudge.data import Pair, Winner
from dualjudge.judging import Record, Side, Verdict

Winners = Mapping[str, Winner]
"""The winner according to each arm."""


@dataclass(frozen=True, slots=True)
class RecordSummary:
    category: str
    label: Winner | None
    error: str | None
    winners: Winners
    """Empty where the pair failed or was not reached."""
    a_first: Winners
    """The winners in the order that showed A first."""
    b_first: Winners
    audited: bool
    """Judged in both orders regardless of the first verdict, so it can measure position bias."""
    longer: Side | None
    weighing: Weighing | None
    doubt: float | None
    """1 less the comparisons' confidence, averaged by the criteria's weights and over orders."""
    question: Question = None
    identical: bool = False
    """The two responses are the same text."""
    correction: Winner | None = None
    """A picked label. It replaces every arm's winner in the win rates, and nowhere else."""

    @classmethod
    def of(cls, record: Record) -> "RecordSummary":
        margins = {order.first: order.margins for order in record.orders}
        rubric = record.rubric if record.verdicts else None
        return cls(
            category=sys.intern(record.category),
            label=record.label,
            error=record.error,
            winners=_interned(tuple((arm, v.winner) for arm, v in record.verdicts.items())),
            a_first=winners_of(margins.get("A", {})),
            b_first=winners_of(margins.get("B", {})),
            audited=record.audited,
            longer=longer_side(record.lengths),
            weighing=Weighing.of(rubric) if rubric else None,
            doubt=_doubt(record) if rubric else None,
            question=record.question_hash,
            identical=record.identical,
        )

    @classmethod
    def not_reached(cls, pair: Pair) -> "RecordSummary":
        """Stands for a pair that has no record, because the run stopped before it."""
        category, none = sys.intern(pair.category), _interned(())
        return cls(
            category,
            pair.label,
            None,
            none,
            none,
            none,
            False,
            None,
            None,
            None,
            pair.question_hash,
        )

    def counted_winner(self, arm: str) -> Winner | None:
        """The winner that the win rates count."""
        return self.correction or self.winners.get(arm)

    def is_right(self, arm: str) -> bool | None:
        """Whether the arm's winner is the label. None where the arm has no verdict."""
        return self.winners[arm] == self.label if arm in self.winners else None


def winners_of(margins: Mapping[str, float]) -> Winners:
    return _interned(tuple((arm, Verdict.of(margin).winner) for arm, margin in margins.items()))


def longer_side(lengths: tuple[int, int] | None) -> Side | None:
    a, b = lengths or (0, 0)
    return None if a == b else "A" if a > b else "B"


def has_identical_responses(pair: Pair) -> bool:
    """False for a pair with no text, which calibration makes for an id that the data lacks."""
    return pair.identical and bool(pair.question or pair.response_a)


@lru_cache(maxsize=4096)
def _interned(winners: tuple[tuple[str, Winner], ...]) -> Winners:
    """A run has few distinct combinations of winners, so records share one dict for each."""
    return dict(winners)


def _doubt(record: Record) -> float | None:
    if not (record.rubric and record.orders and record.orders[0].comparisons):
        return None
    weights = record.rubric.weights
    return 1 - fmean(
        sum(w * c.confidence for w, c in zip(weights, order.comparisons, strict=True))
        for order in record.orders
    )
