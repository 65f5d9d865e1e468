"""Which two systems meet on which question."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

from dualjudge.data import LazyList, Pair
from dualjudge.systems.questions import Question
from dualjudge.text import digest


@dataclass(frozen=True, kw_only=True)
class Matchup(Pair):
    """Two systems on one question. A response that doesn't exist yet has a placeholder."""

    source: Question = field(repr=False)
    systems: tuple[str, str]

    @classmethod
    def of(cls, question: Question, a: str, b: str) -> "Matchup":
        id_, answers = f"{question.id}/{a}/{b}", question.answers
        texts = [
            (name in answers and answers[name].response) or f"({name} has not answered.)"
            for name in (a, b)
        ]
        cells = {"id": id_, "question_id": question.id, "question": question.text}
        cells |= {"system_a": a, "system_b": b, "response_a": texts[0], "response_b": texts[1]}
        return cls(
            question.text,
            texts[0],
            texts[1],
            id_,
            question.category,
            reference=question.reference,
            row=cells | {name: cell for name, cell in question.row.items() if name not in cells},
            system_a=a,
            system_b=b,
            source=question,
            systems=(a, b),
        )

    @property
    def unanswered(self) -> tuple[str, ...]:
        """The systems whose file or column has no answer, so that there is nothing to judge."""
        answers = self.source.answers
        return tuple(n for n in self.systems if n in answers and answers[n].status != "ok")

    def with_responses(self, a: str, b: str) -> "Matchup":
        responses = {"response_a": a, "response_b": b}
        return replace(self, response_a=a, response_b=b, row={**self.row, **responses})


def matchups(
    questions: Sequence[Question],
    systems: Sequence[str],
    baseline: str,
    every_pair: bool = False,
    sides_by_seed: int | None = None,
) -> Sequence[Matchup]:
    """In the questions' order. The baseline is A, unless the sides are drawn by a seed."""
    others = [name for name in systems if name != baseline]
    meetings = [(baseline, other) for other in others]
    if every_pair:
        meetings += combinations(others, 2)

    def at(index: int) -> Matchup:
        question, (a, b) = questions[index // len(meetings)], meetings[index % len(meetings)]
        if sides_by_seed is not None and int(digest(sides_by_seed, question.id, a, b), 16) % 2:
            a, b = b, a
        return Matchup.of(question, a, b)

    return LazyList(range(len(questions) * len(meetings)), at)
